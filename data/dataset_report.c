#include "data/dataset_report.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "data/dataset_edges.h"

typedef struct {
    int64_t self_loops, one_way_edges;
    int64_t isolated_nodes; /* with no edge to or from another node */
    int64_t max_in_degree;
    int64_t labelled_nodes;
    int64_t split_nodes[SPLIT_COUNT];
} Counts;

static Counts count_dataset(const Dataset *dataset) {
    Counts counts = {.one_way_edges = edges_count_one_way(dataset)};
    bool *linked = NEW_ZEROED(bool, dataset->nodes);
    for (int64_t node = 0; node < dataset->nodes; node++) {
        int64_t end = dataset->offsets[node + 1];
        for (int64_t edge = dataset->offsets[node]; edge < end; edge++) {
            if (dataset->sources[edge] == node)
                counts.self_loops++;
            else
                linked[node] = linked[dataset->sources[edge]] = true;
        }
        counts.max_in_degree = max_i64(counts.max_in_degree, end - dataset->offsets[node]);
        counts.labelled_nodes += dataset_has_label(dataset, node);
        counts.split_nodes[dataset->split[node]]++;
    }
    for (int64_t node = 0; node < dataset->nodes; node++)
        counts.isolated_nodes += !linked[node];
    free(linked);
    return counts;
}

void dataset_report(const Dataset *dataset) {
    const Schema *schema = &dataset->schema;
    Counts counts = count_dataset(dataset);
    log_result("nodes        %s (%s isolated)", text_count(dataset->nodes).text,
               text_count(counts.isolated_nodes).text);
    log_result("edges        %s%s (%s one-way, %s self loops)", text_count(dataset->edges).text,
               dataset->weights ? ", weighted" : "", text_count(counts.one_way_edges).text,
               text_count(counts.self_loops).text);
    log_result("in-degree    mean %.1f, largest %s",
               (double)dataset->edges / (double)dataset->nodes,
               text_count(counts.max_in_degree).text);
    log_result("features     %s", schema->features ? text_count(schema->features).text : "none");
    if (schema->labels == LABELS_NONE)
        log_result("labels       none");
    else
        log_result("labels       %s %s, known for %s nodes", text_count(schema->classes).text,
                   schema->labels == LABELS_MULTI ? "labels (multilabel)" : "classes",
                   text_count(counts.labelled_nodes).text);
    log_result("split        %s train, %s val, %s test",
               text_count(counts.split_nodes[SPLIT_TRAIN]).text,
               text_count(counts.split_nodes[SPLIT_VAL]).text,
               text_count(counts.split_nodes[SPLIT_TEST]).text);
    log_result("fingerprint  %s", dataset->fingerprint.text);
}

void dataset_report_json(const Dataset *dataset, Json *json) {
    static const char *const LABEL_KINDS[] = {
        [LABELS_NONE] = "none", [LABELS_SINGLE] = "single", [LABELS_MULTI] = "multi"};
    Counts counts = count_dataset(dataset);
    json_integer(json, "nodes", dataset->nodes);
    json_integer(json, "edges", dataset->edges);
    json_bool(json, "weighted", dataset->weights != NULL);
    json_bool(json, "mirrored", dataset->schema.mirrored);
    json_integer(json, "self_loops", counts.self_loops);
    json_integer(json, "one_way_edges", counts.one_way_edges);
    json_integer(json, "isolated_nodes", counts.isolated_nodes);
    json_integer(json, "max_in_degree", counts.max_in_degree);
    json_integer(json, "features", dataset->schema.features);
    json_string(json, "labels", LABEL_KINDS[dataset->schema.labels]);
    json_integer(json, "classes", dataset->schema.classes);
    json_integer(json, "labelled_nodes", counts.labelled_nodes);
    json_integer(json, "train_nodes", counts.split_nodes[SPLIT_TRAIN]);
    json_integer(json, "val_nodes", counts.split_nodes[SPLIT_VAL]);
    json_integer(json, "test_nodes", counts.split_nodes[SPLIT_TEST]);
    json_string(json, "fingerprint", dataset->fingerprint.text);
}
