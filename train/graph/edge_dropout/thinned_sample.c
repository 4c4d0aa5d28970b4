#include "train/graph/edge_dropout/thinned_sample.h"

#include "base/memory.h"
#include "kernels/thinning.h"

void thin_sample(RowEdges *sample, const int32_t *nodes, const DatasetSources *sources,
                 EdgeDropout dropout) {
    int64_t *offsets = (int64_t *)sample->offsets;
    Node *ids = (Node *)sample->sources;
    float *weights = (float *)sample->weights;
    uint16_t *types = (uint16_t *)sample->types;
    int64_t *origins = (int64_t *)sample->origins;
    for (int64_t row = 0, at = 0, to = 0; row < sample->rows; offsets[++row] = to) {
        Node target = sources->shard->dataset_index[nodes[row]];
        /* Every edge is copied, so that no branch depends on the hash. */
        for (int64_t end = offsets[row + 1]; at < end; at++) {
            ids[to] = ids[at];
            if (weights != NULL)
                weights[to] = weights[at];
            if (types != NULL)
                types[to] = types[at];
            if (origins != NULL)
                origins[to] = origins[at];
            to += edge_dropout_keeps(dropout, target, dataset_source(sources, ids[at]));
        }
    }
}

KeptScales kept_scales_make(const RankGraph *graph) {
    counts_hold_per_node(&graph->counts, 2 * INDEX_BYTES + FLOAT_BYTES);
    return (KeptScales){rows_empty(&graph->shard), 0, NEW_ARRAY(float, graph->shard.nodes)};
}

static float kept_scale(const DatasetSources *sources, EdgeDropout dropout, int32_t node) {
    const Shard *shard = sources->shard;
    Node target = shard->dataset_index[node];
    double degree = 0;
    bool has_loop = false;
    for (int64_t at = shard->offsets[node]; at < shard->offsets[node + 1]; at++) {
        Node source = dataset_source(sources, shard->sources[at]);
        has_loop |= source == target;
        degree += (float)edge_dropout_keeps(dropout, target, source) *
                  (shard->weights != NULL ? shard->weights[at] : 1);
    }
    return degree_power(degree + !has_loop, DEGREE_INVERSE_ROOT);
}

void kept_scales_update(KeptScales *kept, const DatasetSources *sources, EdgeDropout dropout) {
    enum { THREADED_NODES = 1024 };
    const int32_t first = kept->scaled, end = kept->scaled = kept->met.count;
    rows_sort(&kept->met, first); /* the edges are then read in one sweep */
#pragma omp parallel for schedule(dynamic, 256) if (end - first > THREADED_NODES)
    for (int32_t i = first; i < end; i++)
        kept->scales[kept->met.node[i]] = kept_scale(sources, dropout, kept->met.node[i]);
}

void kept_scales_clear(KeptScales *kept) {
    for (int32_t i = 0; i < kept->met.count; i++)
        kept->met.row[kept->met.node[i]] = -1;
    kept->met.count = kept->scaled = 0;
}

void kept_scales_free(KeptScales *kept) {
    rows_free(&kept->met);
    free(kept->scales);
    *kept = (KeptScales){0};
}
