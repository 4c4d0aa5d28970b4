#include "partition/partition.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "data/parts_write.h"
#include "partition/balance.h"
#include "partition/kway.h"
#include "partition/order.h"

/* From here on a stage takes long enough to be announced. */
enum { LARGE_EDGES = 5000000 };

static void explain_imbalance(const Dataset *dataset, const int32_t *degrees, int32_t parts,
                              Balance balance) {
    double mean = (double)dataset->edges / parts;
    int64_t largest = 0;
    for (int64_t node = 0; node < dataset->nodes; node++)
        largest = max_i64(largest, degrees[node]);
    char *reason = (double)largest > mean / 2
                       ? text_format("one node alone has %s in-edges", text_count(largest).text)
                       : text_copy("the parts are too small for these degrees");
    log_notice("the parts' edges are not within %d%% of the mean, but %.2f to %.2f times it: %s; "
               "fewer parts would be more even",
               BALANCE_PERCENT, (double)balance.least_load / mean, (double)balance.most_load / mean,
               reason);
    free(reason);
}

static Status assign_parts(const Dataset *dataset, const Graph *graph, int32_t parts, int64_t seed,
                           int32_t *part_of) {
    /* A part stores and aggregates the in-edges of its nodes, so those are a node's load. */
    int32_t *degrees = NEW_ARRAY(int32_t, dataset->nodes);
    for (int64_t node = 0; node < dataset->nodes; node++)
        degrees[node] = narrow_i32(dataset->offsets[node + 1] - dataset->offsets[node]);
    if (parts > 1 && dataset->edges >= LARGE_EDGES)
        log_info("splitting %s edges into %d parts with METIS", text_count(dataset->edges).text,
                 parts);
    Status status = kway_partition(graph, degrees, parts, seed, part_of);
    if (status == STATUS_OK && parts > graph->nodes) {
        log_notice("there are more parts (%s) than nodes (%s), so some parts are empty",
                   text_count(parts).text, text_count(graph->nodes).text);
    } else if (status == STATUS_OK) {
        Balance balance = balance_repair(graph, degrees, parts, part_of);
        if (!balance.balanced)
            explain_imbalance(dataset, degrees, parts, balance);
    }
    free(degrees);
    return status;
}

/* Lists each part's nodes in the order that the whole graph's clusters give them. */
static Status number_nodes(const Dataset *dataset, int32_t parts, int64_t seed, Members *list) {
    Graph graph = graph_from_dataset(dataset);
    int32_t *part_of = NEW_ARRAY(int32_t, graph.nodes);
    Status status = assign_parts(dataset, &graph, parts, seed, part_of);
    if (status == STATUS_OK) {
        if (dataset->edges >= LARGE_EDGES)
            log_info("ordering %s nodes by cluster", text_count(graph.nodes).text);
        Node *order = order_nodes(&graph);
        *list = members_list(part_of, graph.nodes, parts, order);
        free(order);
    }
    free(part_of);
    graph_free(&graph);
    return status;
}

Status partition_write(Dataset *dataset, const PartitionOptions *options, const char *folder) {
    REQUIRE(options->parts >= 1 && options->parts <= MAX_PARTS);
    int32_t parts = narrow_i32(options->parts);
    Members list = {0};
    TRY(number_nodes(dataset, parts, options->seed, &list));
    PartNumbering numbering = {parts, list.starts, list.members};
    Status status = parts_write(dataset, &numbering, (PartFormat)options->format, folder);
    members_free(&list);
    return status;
}
