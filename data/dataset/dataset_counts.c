#include "data/dataset/dataset_counts.h"

#include "base/memory.h"
#include "base/numbers.h"
#include "data/dataset/dataset_mirror.h"

static Spread find_spread(const int32_t *values, int64_t count) {
    if (count == 0)
        return (Spread){0};
    Spread spread = {.min = values[0]};
    int64_t sum = 0;
    for (int64_t i = 0; i < count; i++) {
        spread.min = min_i64(spread.min, values[i]);
        spread.max = max_i64(spread.max, values[i]);
        sum += values[i];
    }
    spread.mean = (double)sum / (double)count;

    int32_t *histogram = NEW_ZEROED(int32_t, spread.max + 1);
    for (int64_t i = 0; i < count; i++)
        histogram[values[i]]++;
    for (int64_t value = 0, below = 0; value <= spread.max; below += histogram[value++]) {
        if (below * 2 < count)
            spread.median = value;
        if (below * 100 < count * 99)
            spread.p99 = value;
    }
    free(histogram);
    return spread;
}

/* A node may have one in each relation. */
static int32_t count_self_loops(const Dataset *dataset, int64_t node) {
    int32_t loops = 0;
    for (int64_t edge = dataset->offsets[node];
         edge < dataset->offsets[node + 1] && dataset->sources[edge] <= node; edge++)
        loops += dataset->sources[edge] == node;
    return loops;
}

static void count_edges(const Dataset *dataset, DatasetCounts *counts) {
    int64_t nodes = dataset->nodes;
    counts->one_way_edges =
        dataset->one_way_counted ? dataset->one_way_edges : edges_count_one_way(dataset);
    int32_t *in = NEW_ARRAY(int32_t, nodes);
    for (int64_t node = 0; node < nodes; node++)
        in[node] = (int32_t)(dataset->offsets[node + 1] - dataset->offsets[node]);
    /* Where every edge has its reverse and no type, the two degrees are the same. */
    int32_t *out = in;
    if (counts->one_way_edges > 0 || dataset->edge_types) {
        out = NEW_ZEROED(int32_t, nodes);
        for (int64_t edge = 0; edge < dataset->edges; edge++)
            out[dataset->sources[edge]]++;
    }
    for (int64_t node = 0; node < nodes; node++) {
        int32_t loop = count_self_loops(dataset, node);
        counts->self_loops += loop;
        counts->isolated_nodes += in[node] == loop && out[node] == loop;
    }
    counts->in_degree = find_spread(in, nodes);
    counts->out_degree = find_spread(out, nodes);
    if (out != in)
        free(out);
    free(in);
}

static void count_labels(const Dataset *dataset, DatasetCounts *counts) {
    const Schema *schema = &dataset->schema;
    int32_t classes = schema->classes;
    int64_t *unknowns = NEW_ZEROED(int64_t, classes);
    counts->class_nodes = NEW_ZEROED(int64_t, classes);
    for (Split split = 0; split < SPLIT_COUNT; split++)
        counts->class_split_nodes[split] = NEW_ZEROED(int64_t, classes);
    int32_t *per_node = NEW_ARRAY(int32_t, dataset->nodes);
    for (int64_t node = 0; node < dataset->nodes; node++) {
        counts->split_nodes[dataset->split[node]]++;
        if (dataset_has_label(dataset, node))
            per_node[counts->labelled_nodes++] = schema_label_format(schema)->count_classes(
                schema_label_row(schema, dataset->labels, node), classes,
                counts->class_split_nodes[dataset->split[node]], unknowns);
    }
    counts->labels_per_node = find_spread(per_node, counts->labelled_nodes);
    free(per_node);
    free(unknowns);
    for (Split split = 0; split < SPLIT_COUNT; split++)
        for (int32_t c = 0; c < classes; c++)
            counts->class_nodes[c] += counts->class_split_nodes[split][c];
}

DatasetCounts dataset_count(const Dataset *dataset) {
    DatasetCounts counts = {0};
    count_edges(dataset, &counts);
    count_labels(dataset, &counts);
    return counts;
}

void dataset_counts_free(DatasetCounts *counts) {
    free(counts->class_nodes);
    for (Split split = 0; split < SPLIT_COUNT; split++)
        free(counts->class_split_nodes[split]);
}
