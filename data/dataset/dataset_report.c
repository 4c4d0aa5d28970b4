#include "data/dataset/dataset_report.h"

#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "data/dataset/dataset.h"
#include "data/dataset/dataset_edges.h"
#include "data/dataset/dataset_mirror.h"
#include "data/dataset/dataset_types.h"
#include "data/types_report.h"

/* Counts */

/* Each is a value that occurs: a percentile is the least that so many of the values do not pass. */
typedef struct {
    int64_t min, median, p99, max;
    double mean;
} Spread;

struct DatasetCounts {
    int64_t self_loops, one_way_edges;
    int64_t isolated_nodes; /* with no edge to or from another node */
    Spread in_degree, out_degree;
    int64_t labelled_nodes;
    int64_t split_nodes[SPLIT_COUNT];
    /* [classes] the nodes of each class, or for which each label is 1. */
    int64_t *class_nodes, *class_split_nodes[SPLIT_COUNT];
    /* Of the labelled nodes of a multilabel dataset. */
    Spread labels_per_node;
};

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

/* In huge pages, and fetched ahead, since the counts are met at random. */
static int32_t *count_sources(const Dataset *dataset, int64_t first, int64_t end) {
    enum { AHEAD = 64 };
    int64_t bytes = dataset->nodes * (int64_t)sizeof(int32_t);
    int32_t *out = memset(memory_aligned(bytes), 0, (size_t)bytes);
    const Node *sources = dataset->sources;
    for (int64_t edge = first; edge < end; edge++) {
        __builtin_prefetch(out + sources[min_i64(edge + AHEAD, end - 1)]);
        out[sources[edge]]++;
    }
    return out;
}

/* In two halves only, since each takes an array. */
static int32_t *count_out_edges(const Dataset *dataset) {
    int32_t *out[2] = {0};
#pragma omp parallel for if (dataset->edges >= THREADED_EDGES)
    for (int half = 0; half < 2; half++)
        out[half] =
            count_sources(dataset, dataset->edges * half / 2, dataset->edges * (half + 1) / 2);
    for (int64_t node = 0; node < dataset->nodes; node++)
        out[0][node] += out[1][node];
    free(out[1]);
    return out[0];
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
    if (counts->one_way_edges > 0 || dataset->edge_types)
        out = count_out_edges(dataset);
    int64_t loops = 0, isolated = 0;
#pragma omp parallel for reduction(+ : loops, isolated) if (dataset->edges >= THREADED_EDGES)
    for (int64_t node = 0; node < nodes; node++) {
        int64_t loop = edges_directions_at(dataset, node).loops;
        loops += loop;
        isolated += in[node] == loop && out[node] == loop;
    }
    counts->self_loops = loops;
    counts->isolated_nodes = isolated;
    counts->in_degree = find_spread(in, nodes);
    counts->out_degree = out == in ? counts->in_degree : find_spread(out, nodes);
    if (out != in)
        free(out);
    free(in);
}

static void count_labels(const Dataset *dataset, DatasetCounts *counts) {
    int32_t classes = dataset->schema.classes;
    counts->class_nodes = NEW_ZEROED(int64_t, classes);
    for (Split split = 0; split < SPLIT_COUNT; split++)
        counts->class_split_nodes[split] = NEW_ZEROED(int64_t, classes);
    int32_t *per_node = NEW_ARRAY(int32_t, dataset->nodes);
    for (int64_t node = 0; node < dataset->nodes; node++) {
        counts->split_nodes[dataset->split[node]]++;
        if (dataset_has_label(dataset, node))
            per_node[counts->labelled_nodes++] = dataset_count_classes(
                dataset, node, counts->class_split_nodes[dataset->split[node]]);
    }
    counts->labels_per_node = find_spread(per_node, counts->labelled_nodes);
    free(per_node);
    for (Split split = 0; split < SPLIT_COUNT; split++)
        for (int32_t c = 0; c < classes; c++)
            counts->class_nodes[c] += counts->class_split_nodes[split][c];
}

/* Of the known values of a regression's target. NaN where there are none. */
typedef struct {
    double min, mean, deviation, max;
} TargetSpread;

/* [classes], which the caller frees. */
static TargetSpread *find_target_spreads(const Dataset *dataset, const DatasetCounts *counts) {
    int32_t targets = dataset->schema.classes;
    const float *values = dataset->labels;
    TargetSpread *spreads = NEW_ARRAY(TargetSpread, targets);
    for (int32_t c = 0; c < targets; c++)
        spreads[c] = (TargetSpread){NAN, 0, 0, NAN};
    for (int64_t at = 0; at < dataset->nodes * targets; at++) {
        TargetSpread *spread = &spreads[at % targets];
        spread->min = fmin(spread->min, values[at]);
        spread->max = fmax(spread->max, values[at]);
        spread->mean += isnan(values[at]) ? 0 : values[at];
    }
    for (int32_t c = 0; c < targets; c++)
        spreads[c].mean /= (double)counts->class_nodes[c];
    for (int64_t at = 0; at < dataset->nodes * targets; at++) {
        TargetSpread *spread = &spreads[at % targets];
        spread->deviation += isnan(values[at]) ? 0 : pow(values[at] - spread->mean, 2);
    }
    for (int32_t c = 0; c < targets; c++)
        spreads[c].deviation = sqrt(spreads[c].deviation / (double)counts->class_nodes[c]);
    return spreads;
}

static DatasetCounts *dataset_count(const Dataset *dataset) {
    DatasetCounts *counts = NEW_ZEROED(DatasetCounts, 1);
    count_edges(dataset, counts);
    count_labels(dataset, counts);
    return counts;
}

/* Finding the one-way edges takes memory by the edges, which may be lacking. */
static Status try_count(Dataset dataset, DatasetCounts **counts) {
    if (!dataset.one_way_counted)
        TRY(edges_try_count_one_way(&dataset, &dataset.one_way_edges));
    dataset.one_way_counted = true;
    *counts = dataset_count(&dataset);
    return STATUS_OK;
}

Status dataset_write_and_count(Dataset *dataset, const char *path, DatasetCounts **counts) {
    Status status = STATUS_OK;
    const Dataset counted = *dataset;
    bool is_counted = false;
    *counts = NULL;
    /* Each of the two has teams of its own, since either may take the longer. */
    int levels = omp_get_max_active_levels();
    omp_set_max_active_levels(2);
#pragma omp parallel num_threads(2) if (dataset->edges >= THREADED_EDGES &&                        \
                                        omp_get_max_threads() > 1)
    {
        if (omp_get_thread_num() == 0)
            status = dataset_write(dataset, path);
        else
            is_counted = try_count(counted, counts) == STATUS_OK;
    }
    omp_set_max_active_levels(levels);
    TRY(status);
    if (!is_counted)
        TRY(try_count(counted, counts));
    dataset->one_way_edges = (*counts)->one_way_edges;
    dataset->one_way_counted = true;
    return STATUS_OK;
}

void dataset_counts_free(DatasetCounts *counts) {
    if (!counts)
        return;
    free(counts->class_nodes);
    for (Split split = 0; split < SPLIT_COUNT; split++)
        free(counts->class_split_nodes[split]);
    free(counts);
}

/* Text */

typedef struct {
    char text[64];
} ClassName;

/* The log escapes what could steer the terminal; this keeps a long name from filling it. */
static ClassName class_name(const Schema *schema, int32_t class) {
    enum { LONGEST = 40 };
    ClassName name;
    if (schema->class_names.count == 0) {
        snprintf(name.text, sizeof name.text, "%s %d", schema_label_format(schema)->class_word,
                 class);
        return name;
    }
    const char *text = strings_at(&schema->class_names, class);
    int length = (int)strnlen(text, LONGEST);
    while (length > 0 && (text[length] & 0xc0) == 0x80)
        length--;
    snprintf(name.text, sizeof name.text, "'%.*s%s'", length, text, text[length] ? "..." : "");
    return name;
}

static double percent(int64_t part, int64_t whole) {
    return whole > 0 ? 100.0 * (double)part / (double)whole : 0;
}

static void print_spread(const char *title, Spread spread) {
    log_result("%-12s least %s, median %s, mean %.1f, 99th percentile %s, largest %s", title,
               text_count(spread.min).text, text_count(spread.median).text, spread.mean,
               text_count(spread.p99).text, text_count(spread.max).text);
}

static void print_edges(const Dataset *dataset, const DatasetCounts *counts) {
    log_result("edges        %s%s (%s one-way, %s self loops)", text_count(dataset->edges).text,
               dataset->weights ? ", weighted" : "", text_count(counts->one_way_edges).text,
               text_count(counts->self_loops).text);
    if (counts->one_way_edges > 0)
        log_result("direction    %.1f%% of the edges are one-way",
                   percent(counts->one_way_edges, dataset->edges));
    if (dataset->merged_edges > 0)
        log_result("repeats      %s merged by import", text_count(dataset->merged_edges).text);
    print_spread("in-degree", counts->in_degree);
    if (counts->one_way_edges > 0 || dataset->edge_types)
        print_spread("out-degree", counts->out_degree);
    else
        log_result("out-degree   the same");
}

static void print_balance(const Schema *schema, const DatasetCounts *counts) {
    const int64_t *sizes = counts->class_nodes;
    int32_t smallest = 0;
    int32_t largest = 0;
    for (int32_t c = 1; c < schema->classes; c++) {
        smallest = sizes[c] < sizes[smallest] ? c : smallest;
        largest = sizes[c] >= sizes[largest] ? c : largest;
    }
    log_result("%-12s from %s nodes (%.1f%%) for %s to %s (%.1f%%) for %s",
               schema_label_format(schema)->sizes_word, text_count(sizes[smallest]).text,
               percent(sizes[smallest], counts->labelled_nodes), class_name(schema, smallest).text,
               text_count(sizes[largest]).text, percent(sizes[largest], counts->labelled_nodes),
               class_name(schema, largest).text);
}

static void print_absent_from_train(const Schema *schema, const DatasetCounts *counts) {
    enum { MOST_NAMED = 5 };
    char names[MOST_NAMED * (sizeof(ClassName) + 2)];
    char *end = names;
    int64_t absent = 0;
    for (int32_t c = 0; c < schema->classes; c++)
        if (counts->class_split_nodes[SPLIT_TRAIN][c] == 0 && absent++ < MOST_NAMED)
            end = stpcpy(stpcpy(end, end == names ? "" : ", "), class_name(schema, c).text);
    if (absent > MOST_NAMED)
        log_result("not in train %s and %s more", names, text_count(absent - MOST_NAMED).text);
    else if (absent > 0)
        log_result("not in train %s", names);
}

static void print_targets(const Dataset *dataset, const DatasetCounts *counts) {
    enum { MOST_LISTED = 10 };
    const Schema *schema = &dataset->schema;
    TargetSpread *spreads = find_target_spreads(dataset, counts);
    for (int32_t c = 0; c < min_i64(schema->classes, MOST_LISTED); c++) {
        const char *title = c > 0 ? "" : schema->classes > 1 ? "targets" : "target";
        if (counts->class_nodes[c] == 0)
            log_result("%-12s %s: known for no node", title, class_name(schema, c).text);
        else
            log_result("%-12s %s: from %.7g to %.7g, mean %.7g, deviation %.4g, on %s nodes", title,
                       class_name(schema, c).text, spreads[c].min, spreads[c].max, spreads[c].mean,
                       spreads[c].deviation, text_count(counts->class_nodes[c]).text);
    }
    if (schema->classes > MOST_LISTED)
        log_result("%-12s and %s more", "", text_count(schema->classes - MOST_LISTED).text);
    free(spreads);
}

static void print_labels(const Dataset *dataset, const DatasetCounts *counts) {
    const Schema *schema = &dataset->schema;
    if (schema->labels == LABELS_NONE) {
        log_result("labels       none");
        return;
    }
    log_result("labels       %s %s, known for %s nodes", text_count(schema->classes).text,
               schema_label_format(schema)->classes_word, text_count(counts->labelled_nodes).text);
    if (schema_is_regression(schema))
        print_targets(dataset, counts);
    else
        print_balance(schema, counts);
    if (schema_label_format(schema)->multilabel)
        print_spread("labels/node", counts->labels_per_node);
    if (counts->split_nodes[SPLIT_TRAIN] > 0)
        print_absent_from_train(schema, counts);
}

static void print_features(const Dataset *dataset) {
    const Schema *schema = &dataset->schema;
    if (dataset->features.is_stored_sparse)
        log_result("features     %s, stored sparse with %s nonzero values",
                   text_count(schema->features).text, text_count(dataset->features.entries).text);
    else
        log_result("features     %s", schema->features ? text_count(schema->features).text
                                      : schema_has_features_by_type(schema) ? "by node type"
                                                                            : "none");
}

void dataset_report_counted(const Dataset *dataset, const DatasetCounts *counts) {
    const Schema *schema = &dataset->schema;
    log_result("nodes        %s (%s isolated)", text_count(dataset->nodes).text,
               text_count(counts->isolated_nodes).text);
    print_edges(dataset, counts);
    int64_t *type_edges = dataset_type_edges(dataset);
    types_report(schema, type_edges);
    free(type_edges);
    print_features(dataset);
    edge_features_report(schema);
    print_labels(dataset, counts);
    log_result("split        %s train, %s val, %s test",
               text_count(counts->split_nodes[SPLIT_TRAIN]).text,
               text_count(counts->split_nodes[SPLIT_VAL]).text,
               text_count(counts->split_nodes[SPLIT_TEST]).text);
    splits_report(&schema->splits);
    log_result("fingerprint  %s", dataset->fingerprint.text);
}

void dataset_report(const Dataset *dataset) {
    DatasetCounts *counts = dataset_count(dataset);
    dataset_report_counted(dataset, counts);
    dataset_counts_free(counts);
}

/* JSON */

static void add_spread(Json *json, const char *key, Spread spread) {
    json_begin_object(json, key);
    json_integer(json, "min", spread.min);
    json_integer(json, "median", spread.median);
    json_number(json, "mean", spread.mean);
    json_integer(json, "p99", spread.p99);
    json_integer(json, "max", spread.max);
    json_end_object(json);
}

static void add_classes(Json *json, const Dataset *dataset, const DatasetCounts *counts) {
    const Schema *schema = &dataset->schema;
    StringList names = schema_class_labels(schema);
    TargetSpread *spreads =
        schema_is_regression(schema) ? find_target_spreads(dataset, counts) : NULL;
    json_begin_array(json, spreads ? "targets" : "class_balance");
    for (int32_t c = 0; c < schema->classes; c++) {
        json_begin_object(json, NULL);
        json_string(json, "name", strings_at(&names, c));
        json_integer(json, "nodes", counts->class_nodes[c]);
        for (Split split = SPLIT_TRAIN; split <= SPLIT_TEST; split++)
            json_integer(json, split_name(split), counts->class_split_nodes[split][c]);
        if (spreads) {
            json_number(json, "min", spreads[c].min);
            json_number(json, "mean", spreads[c].mean);
            json_number(json, "deviation", spreads[c].deviation);
            json_number(json, "max", spreads[c].max);
        }
        json_end_object(json);
    }
    json_end_array(json);
    free(spreads);
    strings_free(&names);
}

void dataset_report_json(const Dataset *dataset, Json *json) {
    DatasetCounts *counts = dataset_count(dataset);
    json_integer(json, "nodes", dataset->nodes);
    json_integer(json, "edges", dataset->edges);
    json_bool(json, "weighted", dataset->weights != NULL);
    json_bool(json, "mirrored", dataset->schema.mirrored);
    json_integer(json, "self_loops", counts->self_loops);
    json_integer(json, "one_way_edges", counts->one_way_edges);
    json_number(json, "one_way_share",
                dataset->edges ? (double)counts->one_way_edges / (double)dataset->edges : 0);
    json_integer(json, "merged_edges", dataset->merged_edges);
    json_integer(json, "isolated_nodes", counts->isolated_nodes);
    json_integer(json, "max_in_degree", counts->in_degree.max);
    add_spread(json, "in_degree", counts->in_degree);
    add_spread(json, "out_degree", counts->out_degree);
    int64_t *type_edges = dataset_type_edges(dataset);
    types_report_json(&dataset->schema, type_edges, json);
    free(type_edges);
    json_integer(json, "features", dataset->schema.features);
    edge_features_report_json(&dataset->schema, json);
    json_string(json, "labels", schema_label_format(&dataset->schema)->name);
    json_integer(json, "classes", dataset->schema.classes);
    json_integer(json, "labelled_nodes", counts->labelled_nodes);
    add_classes(json, dataset, counts);
    if (schema_label_format(&dataset->schema)->multilabel)
        add_spread(json, "labels_per_node", counts->labels_per_node);
    json_integer(json, "train_nodes", counts->split_nodes[SPLIT_TRAIN]);
    json_integer(json, "val_nodes", counts->split_nodes[SPLIT_VAL]);
    json_integer(json, "test_nodes", counts->split_nodes[SPLIT_TEST]);
    splits_report_json(&dataset->schema.splits, json);
    json_string(json, "fingerprint", dataset->fingerprint.text);
    dataset_counts_free(counts);
}
