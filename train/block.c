#include "train/block.h"

#include <math.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "train/comm.h"
#include "train/crossing.h"

typedef struct {
    const Shard *shard;
    const RowOrder *order;
    const Halo *halo;
    bool replaces_loops;  /* gives each node exactly one */
    const float *weights; /* the shard's, or NULL */
    /* [sources] each, or NULL */
    const float *row_scale, *column_scale;
} Builder;

/* Every node has one loop: its own where it has one, else one of weight 1. */
static float loop_weight(const Shard *shard, int32_t node) {
    if (shard->weights != NULL)
        for (int64_t at = shard->offsets[node]; at < shard->offsets[node + 1]; at++)
            if (shard_node(shard, shard->sources[at]) == node)
                return shard->weights[at];
    return 1;
}

/* A node's in-edges are all with its owner, so this degree is the global one. */
static float inverse_root_degree(const Shard *shard, int32_t node) {
    double degree = loop_weight(shard, node);
    for (int64_t at = shard->offsets[node]; at < shard->offsets[node + 1]; at++)
        if (shard_node(shard, shard->sources[at]) != node)
            degree += shard->weights != NULL ? shard->weights[at] : 1;
    return degree > 0 ? (float)(1 / sqrt(degree)) : 0;
}

static float inverse_degree(const Shard *shard, int32_t node) {
    int64_t degree = shard->offsets[node + 1] - shard->offsets[node];
    return degree > 0 ? (float)(1 / (double)degree) : 0;
}

static void set_entry(Sparse *matrix, int64_t place, int32_t column, float value) {
    matrix->indices[place] = column;
    if (matrix->values != NULL)
        matrix->values[place] = value;
}

static void count_row(const Builder *builder, int32_t row, Sparse *local, Sparse *apply) {
    const Shard *shard = builder->shard;
    int32_t node = builder->order->node[row];
    int64_t inside = builder->replaces_loops, outside = 0;
    for (int64_t at = shard->offsets[node]; at < shard->offsets[node + 1]; at++) {
        int32_t source = shard_node(shard, shard->sources[at]);
        outside += source < 0;
        inside += source >= 0 && (source != node || !builder->replaces_loops);
    }
    local->offsets[row + 1] = inside;
    apply->offsets[row + 1] = outside;
}

static void fill_row(const Builder *builder, int32_t row, Sparse *local, Sparse *apply) {
    const Shard *shard = builder->shard;
    int32_t node = builder->order->node[row];
    int64_t inside = local->offsets[row], outside = apply->offsets[row];
    if (builder->replaces_loops)
        set_entry(local, inside++, row, loop_weight(shard, node));
    for (int64_t at = shard->offsets[node]; at < shard->offsets[node + 1]; at++) {
        int32_t source = shard_node(shard, shard->sources[at]);
        float weight = builder->weights != NULL ? builder->weights[at] : 1;
        if (source < 0)
            set_entry(apply, outside++, halo_index(builder->halo, shard->sources[at]), weight);
        else if (source != node || !builder->replaces_loops)
            set_entry(local, inside++, builder->order->row[source], weight);
    }
}

static float *first_scales(const float *scales, int32_t count) {
    return scales != NULL ? memory_copy(scales, count, sizeof(float)) : NULL;
}

static float *node_scales(const Shard *shard, const RowOrder *order, BlockShape shape) {
    if (shape.kind == LAYER_GAT)
        return NULL;
    float *scales = NEW_ARRAY(float, shape.sources);
#pragma omp parallel for schedule(dynamic, 1024)
    for (int32_t row = 0; row < shape.sources; row++)
        scales[row] = shape.kind == LAYER_GCN ? inverse_root_degree(shard, order->node[row])
                                              : inverse_degree(shard, order->node[row]);
    return scales;
}

Block *block_build(const Device *device, const RankGraph *graph, const RowOrder *order,
                   BlockShape shape) {
    const Shard *shard = &graph->shard;
    int ranks = comm_size();
    Halo halo = halo_find(graph, order, shape.targets);
    float *scales = node_scales(shard, order, shape);
    bool gcn = shape.kind == LAYER_GCN;
    Builder builder = {.shard = shard,
                       .order = order,
                       .halo = &halo,
                       .replaces_loops = shape.kind != LAYER_SAGE,
                       .weights = gcn ? shard->weights : NULL,
                       .row_scale = scales,
                       .column_scale = gcn ? scales : NULL};

    Sparse local = sparse_without_entries(shape.targets, shape.sources);
    Sparse apply = sparse_without_entries(shape.targets, halo.receive_starts[ranks]);
#pragma omp parallel for schedule(dynamic, 1024)
    for (int32_t row = 0; row < shape.targets; row++)
        count_row(&builder, row, &local, &apply);
    sparse_allocate_entries(&local, builder.weights != NULL);
    sparse_allocate_entries(&apply, builder.weights != NULL);
#pragma omp parallel for schedule(dynamic, 1024)
    for (int32_t row = 0; row < shape.targets; row++)
        fill_row(&builder, row, &local, &apply);
    local.row_scale = first_scales(builder.row_scale, shape.targets);
    local.column_scale = first_scales(builder.column_scale, shape.sources);

    bool by_cover = !shape.plain_halo && shape.kind != LAYER_GAT && ranks > 1;
    Crossing crossing =
        (by_cover ? crossing_by_cover : crossing_plain)(apply, &halo, order, shape.sources);
    /* Rows leave already scaled by their own degree, so no rank needs a remote node's. */
    crossing.send.column_scale = first_scales(builder.column_scale, shape.sources);
    crossing.apply.row_scale = first_scales(builder.row_scale, shape.targets);

    Block *block = NEW_ARRAY(Block, 1);
    *block = (Block){
        .local = sparse_pair_make(local, shape.with_backward),
        .send = sparse_pair_make(crossing.send, shape.with_backward),
        .apply = sparse_pair_make(crossing.apply, shape.with_backward),
        .send_starts = crossing.send_starts,
        .receive_starts = crossing.receive_starts,
    };
    /* Pruning splits each cluster's rows into groups, which the caches want together again. */
    sparse_order_strips(&block->local.forward, order->node);
    sparse_order_strips(&block->local.backward, order->node);
    sparse_order_strips(&block->apply.forward, order->node);
    if (shape.kind == LAYER_GAT && shape.with_backward)
        block->halo_nodes = halo_fetch(&halo, shard->dataset_index, sizeof(Node));
    device_place(device, &block->local);
    device_place(device, &block->send);
    device_place(device, &block->apply);
    free(scales);
    halo_free(&halo);
    return block;
}

void block_free(Block *block, const Device *device) {
    if (block == NULL)
        return;
    SparsePair *pairs[] = {&block->local, &block->send, &block->apply};
    for (int i = 0; i < COUNT_OF(pairs); i++) {
        device_unplace(device, pairs[i]);
        sparse_pair_free(pairs[i]);
    }
    free(block->send_starts);
    free(block->receive_starts);
    free(block->halo_nodes);
    free(block);
}
