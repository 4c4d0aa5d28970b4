#include "train/input/edge_input.h"

#include <math.h>
#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "data/dataset/edge_features.h"
#include "data/feature_names.h"
#include "kernels/half.h"
#include "train/comm/comm.h"
#include "train/graph/inductive.h"
#include "train/input/feature_match.h"

enum { THREADED_VALUES = 1 << 16 };

/* Matching */

/* Where each of a model's features comes from. */
typedef struct {
    int32_t *columns; /* of the data, or ID_ABSENT for one that is 0 */
    bool *marks_gaps; /* it is 1 where that column is NaN, and else 0 */
} Origins;

/* Without the indicators that follow them, which for a model are made from the gaps. */
static FeatureSet given_features(const StringList *names) {
    int32_t count = (int32_t)names->count;
    while (count > 0 && edge_indicator_base(names, count - 1) >= 0)
        count--;
    return (FeatureSet){count, names, .all = {count, names, NULL, NULL}};
}

static Status match_given(FeatureSet wanted, FeatureSet present, const char *data_name,
                          const char *model_path, int32_t *columns) {
    bool by_position =
        edge_features_are_unnamed(wanted.names) != edge_features_are_unnamed(present.names) &&
        wanted.count == present.count;
    if (by_position)
        log_notice("%s does not name its edge features, so they go by position",
                   edge_features_are_unnamed(present.names) ? data_name : model_path);
    if (by_position || type_features_agree(wanted.all, present.all)) {
        for (int32_t i = 0; i < wanted.count; i++)
            columns[i] = i;
        return STATUS_OK;
    }
    if (edge_features_are_unnamed(wanted.names) && present.count > 0 &&
        !(edge_features_are_unnamed(present.names) && present.count == wanted.count))
        return FAIL_INPUT(
            "%s has %d edge features, but %s was trained on %d; give it the same ones", data_name,
            present.count, model_path, wanted.count);
    int32_t *used_by = NEW_ARRAY(int32_t, present.count);
    int32_t lacking = feature_match_names(wanted, present, columns, used_by), unused = 0;
    while (unused < present.count && used_by[unused] != ID_ABSENT)
        unused++;
    free(used_by);
    if (lacking >= 0)
        return FAIL_INPUT("%s has %s edge feature named '%s', which %s was trained on; give its "
                          "edges the same columns, each once, and if you import them yourself, "
                          "name those with --edge-feature-columns",
                          data_name, columns[lacking] == FEATURE_REPEATED ? "more than one" : "no",
                          strings_at(wanted.names, lacking), model_path);
    if (unused < present.count)
        log_notice("the model does not use all edge features of %s, first '%s'", data_name,
                   strings_at(present.names, unused));
    return STATUS_OK;
}

static Status find_origins(const StringList *names, const Schema *data, const char *data_name,
                           const char *model_path, const Origins *origins) {
    FeatureSet wanted = given_features(names);
    TRY(match_given(wanted, given_features(&data->edge_feature_names), data_name, model_path,
                    origins->columns));
    for (int32_t i = wanted.count; i < names->count; i++) {
        origins->columns[i] = origins->columns[edge_indicator_base(names, i)];
        origins->marks_gaps[i] = true;
    }
    return STATUS_OK;
}

/* In place, so rows move from the front where they shrink, and from the back where they grow. */
static Status arrange(Shard *shard, int64_t stored, int64_t width, const Origins *origins) {
    if (width > stored)
        TRY_RESIZE(shard->edge_attr, shard->edges * width);
    float *row = NEW_ARRAY(float, stored);
    for (int64_t i = 0; i < shard->edges; i++) {
        int64_t edge = width > stored ? shard->edges - 1 - i : i;
        memcpy(row, shard->edge_attr + edge * stored, (size_t)stored * sizeof *row);
        for (int64_t column = 0; column < width; column++) {
            float value = origins->columns[column] >= 0 ? row[origins->columns[column]] : 0;
            shard->edge_attr[edge * width + column] = !origins->marks_gaps[column] ? value
                                                      : isnan(value)               ? 1.0F
                                                                                   : 0.0F;
        }
    }
    free(row);
    TRY_RESIZE(shard->edge_attr, shard->edges * width);
    return STATUS_OK;
}

static Status read_matched(RankGraph *graph, const StringList *names, const char *data_name,
                           const char *model_path, const Origins *origins) {
    const Schema *data = &graph->set.schema;
    /* A table without rows may have lost its header too. */
    if (graph->set.edges == 0) {
        TRY_ARRAY(graph->shard.edge_attr, 0);
        return STATUS_OK;
    }
    bool is_same = strings_equal(names, &data->edge_feature_names);
    if (!is_same)
        TRY(find_origins(names, data, data_name, model_path, origins));
    TRY(shard_read_edge_attr(&graph->set, &graph->shard));
    return is_same ? STATUS_OK : arrange(&graph->shard, data->edge_features, names->count, origins);
}

Status edge_input_read(RankGraph *graph, const StringList *names, const char *data_name,
                       const char *model_path) {
    Status status = STATUS_OK;
    if (names->count > 0) {
        Origins origins = {memory_unset_indices(names->count), NEW_ZEROED(bool, names->count)};
        rank_graph_own_edges(graph);
        status = comm_agree(read_matched(graph, names, data_name, model_path, &origins));
        free(origins.columns);
        free(origins.marks_gaps);
    }
    graph->set.schema.edge_features = (int32_t)names->count;
    return status;
}

/* The edges of training */

/* A node's seen edges are some of its edges, in the same order. */
static void mark_kept(const Shard *all, const Shard *kept, bool *seen) {
    for (int32_t node = 0; node < all->nodes; node++) {
        int64_t next = kept->offsets[node];
        for (int64_t at = all->offsets[node]; at < all->offsets[node + 1]; at++) {
            seen[at] = next < kept->offsets[node + 1] && kept->sources[next] == all->sources[at];
            next += seen[at];
        }
    }
}

Status edge_input_mark_seen(const RankGraph *graph, bool **seen) {
    TRY(comm_agree(memory_try_alloc((void *)seen, graph->shard.edges, sizeof **seen)));
    RankGraph bare = *graph;
    bare.shard.weights = bare.shard.edge_attr = NULL;
    bare.shard.edge_types = NULL;
    InductiveGraph inductive;
    Status status = inductive_graph_make(&inductive, &bare);
    if (status == STATUS_OK)
        mark_kept(&graph->shard, &inductive.graph.shard, *seen);
    inductive_graph_free(&inductive);
    return status;
}

/* Means */

/* Returns the largest in size. */
static float take_means(const Shard *shard, int64_t width, const bool *seen, float *means) {
    float largest = 0;
#pragma omp parallel reduction(max : largest) if (shard->edges * width >= THREADED_VALUES)
    {
        double *sums = NEW_ARRAY(double, width);
#pragma omp for schedule(dynamic, 256)
        for (int32_t node = 0; node < shard->nodes; node++) {
            int64_t count = 0;
            memset(sums, 0, (size_t)width * sizeof *sums);
            for (int64_t at = shard->offsets[node]; at < shard->offsets[node + 1]; at++) {
                if (seen != NULL && !seen[at])
                    continue;
                for (int64_t column = 0; column < width; column++)
                    sums[column] += shard->edge_attr[at * width + column];
                count++;
            }
            for (int64_t column = 0; column < width; column++) {
                means[node * width + column] = (float)(sums[column] / (double)max_i64(count, 1));
                largest = fmaxf(largest, fabsf(means[node * width + column]));
            }
        }
        free(sums);
    }
    return largest;
}

static Status average(const RankGraph *graph, const bool *seen, ElementType type, float **means) {
    int64_t width = graph->set.schema.edge_features;
    TRY_ARRAY(*means, graph->shard.nodes * width);
    float largest = take_means(&graph->shard, width, seen, *means);
    if (type != TYPE_F16 || largest <= F16_LARGEST)
        return STATUS_OK;
    return FAIL_INPUT("a node's mean of an edge feature has the size %g, and fp16 ends at %g; use "
                      "--precision bf16, or train with --normalize-features standard",
                      largest, F16_LARGEST);
}

Status edge_input_average(RankGraph *graph, const bool *seen, ElementType type, EdgeMeans *means) {
    Status status = average(graph, NULL, type, &means->of_all);
    if (status == STATUS_OK && seen != NULL)
        status = average(graph, seen, type, &means->of_seen);
    free(graph->shard.edge_attr);
    graph->shard.edge_attr = NULL;
    graph->set.schema.edge_features = 0;
    return comm_agree(status);
}

void edge_means_free(EdgeMeans *means) {
    free(means->of_all);
    free(means->of_seen);
    *means = (EdgeMeans){0};
}

/* Counting */

void edge_input_count(RankGraph *graph, bool takes_edge_features, bool inductive) {
    Schema *schema = &graph->set.schema;
    RankCounts *counts = &graph->counts;
    int64_t means = edge_mean_width(schema, takes_edge_features);
    int64_t width = takes_edge_features ? schema->edge_features : means;
    schema->edge_features = (int32_t)(width - means);
    if (width == 0)
        return;
    Share all = counts_share(counts, LEVEL_ALL);
    int64_t edges = all.of[REACH_EDGES], row_bytes = width * FLOAT_BYTES;
    counter_hold(counts->memory, PLACE_HOST, edges * (row_bytes + 1));
    /* The seen edges, with their nodes and halo; then the sample. */
    int64_t rows = all.of[REACH_NODES] + all.of[REACH_HALO_NODES] + all.of[REACH_SENT_NODES];
    counter_hold_briefly(counts->memory, PLACE_HOST,
                         counts_edge_bytes(counts) + rows * 3 * INDEX_BYTES + graph->set.nodes / 4 +
                             edge_scaling_fit_bytes(edges, width));
    counts_hold_per_node(counts, means * FLOAT_BYTES * (1 + inductive));
    counter_hold(counts->memory, PLACE_HOST, -edges * (1 + (means > 0 ? row_bytes : 0)));
    counts->edge_features = schema->edge_features;
}
