#include "train/input/edge_scaling.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "base/random.h"
#include "train/comm/comm.h"

/* The scaling is that of a sample, which shrinks where there are many columns. */
enum { MOST_SAMPLED = 1 << 18, SAMPLED_VALUES = 1 << 23, THREADED_VALUES = 1 << 16 };

static int64_t sample_size(int64_t width) {
    return min_i64(MOST_SAMPLED, SAMPLED_VALUES / width);
}

int64_t edge_scaling_fit_bytes(int64_t edges, int64_t width) {
    /* The sample's size varies a little. A pass and the quantiles' sample copy some of it. */
    int64_t rows = min_i64(edges, sample_size(width) + sample_size(width) / 8);
    return 2 * rows * (width * FLOAT_BYTES + 2 * (int64_t)INDEX_BYTES) +
           2 * width * MOST_QUANTILES * FLOAT_BYTES;
}

/* A column without any value gets 0. */
static float *find_fills(const Shard *shard, int64_t width, const bool *counts) {
    double *sums = NEW_ZEROED(double, 2 * width), *known = sums + width;
    for (int64_t edge = 0; edge < shard->edges; edge++) {
        const float *row = shard->edge_attr + edge * width;
        for (int64_t column = 0; (counts == NULL || counts[edge]) && column < width; column++) {
            sums[column] += isnan(row[column]) ? 0 : row[column];
            known[column] += !isnan(row[column]);
        }
    }
    comm_sum_numbers(sums, 2 * width);
    comm_broadcast(sums, width * (int64_t)sizeof *sums);
    float *fills = NEW_ARRAY(float, width);
    for (int64_t column = 0; column < width; column++)
        fills[column] = (float)(sums[column] / fmax(known[column], 1));
    free(sums);
    return fills;
}

/* The sampled edges as the nodes of a graph, so that they are scaled as node features are. */
typedef struct {
    const Shard *from;
    const bool *counts;
    double share;
    RankGraph graph;
} EdgeSample;

/* Counts them, and copies them too once there is room. An edge is known by its target and its place
 * among that node's edges that count, which is the same on any ranks. */
static int32_t take_edges(EdgeSample *sample, const EdgeScaling *edges) {
    const Shard *from = sample->from;
    KeptFeatures *kept = &sample->graph.kept;
    int64_t width = edges->names.count;
    int32_t taken = 0;
    for (int32_t node = 0; node < from->nodes; node++) {
        uint64_t key = (uint64_t)from->dataset_index[node] << 32;
        for (int64_t at = from->offsets[node]; at < from->offsets[node + 1]; at++) {
            if (sample->counts != NULL && !sample->counts[at])
                continue;
            uint64_t draw = random_at(0, key++);
            if (random_unit(draw) >= sample->share)
                continue;
            if (kept->rows != NULL) {
                kept->nodes[taken] = taken;
                sample->graph.shard.dataset_index[taken] = (Node)(draw & INT32_MAX);
                memcpy(kept->rows + taken * width, from->edge_attr + at * width,
                       (size_t)width * sizeof(float));
            }
            taken++;
        }
    }
    return taken;
}

static Status draw_sample(EdgeSample *sample, const EdgeScaling *edges) {
    RankGraph *graph = &sample->graph;
    int32_t count = graph->shard.nodes = graph->kept.count = take_edges(sample, edges);
    TRY_ZEROED(graph->shard.split, count);
    TRY_ARRAY(graph->shard.dataset_index, count);
    TRY_ARRAY(graph->kept.nodes, count);
    TRY_ARRAY(graph->kept.rows, count * edges->names.count);
    take_edges(sample, edges);
    edge_scaling_apply(edges, graph->kept.rows, count);
    return STATUS_OK;
}

Status edge_scaling_fit(EdgeScaling *edges, int kind, const RankGraph *graph, const bool *counts) {
    const Shard *shard = &graph->shard;
    int64_t width = edges->names.count, counted[] = {0, shard->edges};
    for (int64_t edge = 0; edge < shard->edges; edge++)
        counted[0] += counts[edge];
    comm_sum_integers(counted, 2);
    counts = counted[0] > 0 ? counts : NULL;
    edges->fills = find_fills(shard, width, counts);
    if (kind == SCALING_NONE || counted[1] == 0)
        return STATUS_OK;
    EdgeSample sample = {
        shard, counts, (double)sample_size(width) / (double)counted[counts == NULL],
        .graph.set.schema = {.features = (int32_t)width, .feature_names = edges->names}};
    Status status = comm_agree(draw_sample(&sample, edges));
    if (status == STATUS_OK)
        status = scaling_fit_named(&edges->scaling, kind == SCALING_ROW ? SCALING_AUTO : kind,
                                   &sample.graph, "edge features");
    shard_free(&sample.graph.shard);
    free(sample.graph.kept.nodes);
    free(sample.graph.kept.rows);
    return status;
}

void edge_scaling_apply(const EdgeScaling *edges, float *rows, int64_t count) {
    int64_t width = edges->names.count;
#pragma omp parallel for if (count * width >= THREADED_VALUES)
    for (int64_t edge = 0; edge < count; edge++) {
        float *row = rows + edge * width;
        for (int64_t column = 0; column < width; column++)
            row[column] = isnan(row[column]) ? edges->fills[column] : row[column];
        scaling_apply(&edges->scaling, 0, row, width);
    }
}

void edge_scaling_free(EdgeScaling *edges) {
    strings_free(&edges->names);
    free(edges->fills);
    scaling_free(&edges->scaling);
    *edges = (EdgeScaling){0};
}
