#include "train/graph/block.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "train/comm/comm.h"
#include "train/graph/exchange_plan.h"
#include "train/graph/pairs.h"
#include "train/graph/product_block.h"

typedef struct {
    const Shard *shard;
    const RowOrder *order;
    RowEdges edges; /* without weights where those do not count */
    const Halo *halo;
    bool replaces_loops; /* gives each node exactly one */
    bool adds_own_row;   /* and that weighs 2 where it stands for one of the edges too */
    float *row_scale;    /* the block takes it over */
    /* [the shard's nodes], or NULL. They go into the entries, since a table has many more rows than
     * the block reads. */
    const float *source_scales;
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

float *block_node_scales(const Shard *shard, Aggregation aggregation) {
    if (aggregation.norm != EDGE_NORM_SYMMETRIC)
        return NULL;
    float *scales = NEW_ARRAY(float, shard->nodes);
#pragma omp parallel for schedule(dynamic, 1024) if (shard->nodes > 1024)
    for (int32_t node = 0; node < shard->nodes; node++)
        scales[node] = inverse_root_degree(shard, node);
    return scales;
}

/* NULL where there are no scales. */
static float *scales_of(const float *node_scales, const int32_t *nodes, int32_t count) {
    float *scales = node_scales != NULL ? NEW_ARRAY(float, count) : NULL;
    for (int32_t i = 0; scales != NULL && i < count; i++)
        scales[i] = node_scales[nodes[i]];
    return scales;
}

static void set_entry(Sparse *matrix, int64_t place, int32_t column, float value) {
    matrix->indices[place] = column;
    if (matrix->values != NULL)
        matrix->values[place] = value;
}

/* The node whose own loop a row leaves out, or -1. */
static int32_t replaced_source(const Builder *builder, int32_t row) {
    return builder->replaces_loops ? builder->order->node[row] : -1;
}

static bool has_loop(const Builder *builder, int32_t row) {
    const int64_t *range = row_range(&builder->edges, row);
    Node own = builder->shard->first_node + builder->order->node[row];
    bool found = false;
    for (int64_t at = range[0]; at < range[1]; at++)
        found |= builder->edges.sources[at] == own;
    return found;
}

static bool needs_local_values(const Builder *builder) {
    for (int32_t row = 0; builder->adds_own_row && row < builder->edges.rows; row++)
        if (has_loop(builder, row))
            return true;
    return builder->edges.weights != NULL || builder->source_scales != NULL;
}

/* Whether each edge is an entry of `local`, and that has no others. */
static bool keeps_all_edges(const Builder *builder) {
    return builder->halo->cut_edges == 0 && !builder->replaces_loops;
}

static void count_row(const Builder *builder, int32_t row, Sparse *local, Sparse *apply) {
    const int64_t *range = row_range(&builder->edges, row);
    if (keeps_all_edges(builder)) {
        local->offsets[row + 1] = range[1] - range[0];
        return;
    }
    int32_t replaced = replaced_source(builder, row);
    int64_t inside = builder->replaces_loops, outside = 0;
    for (int64_t at = range[0]; at < range[1]; at++) {
        int32_t source = shard_node(builder->shard, builder->edges.sources[at]);
        outside += source < 0;
        inside += source >= 0 && source != replaced;
    }
    local->offsets[row + 1] = inside;
    apply->offsets[row + 1] = outside;
}

/* For a mean over a row's entries, with its loop if it gets one. */
static float *inverse_lengths(const Builder *builder) {
    const RowEdges *edges = &builder->edges;
    float *scales = NEW_ARRAY(float, edges->rows);
    for (int32_t row = 0; row < edges->rows; row++) {
        const int64_t *range = row_range(edges, row);
        int64_t length = range[1] - range[0] + builder->replaces_loops;
        for (int64_t at = range[0]; builder->replaces_loops && at < range[1]; at++)
            length -= shard_node(builder->shard, edges->sources[at]) == builder->order->node[row];
        scales[row] = length > 0 ? (float)(1 / (double)length) : 0;
    }
    return scales;
}

static void set_local_entry(const Builder *builder, Sparse *local, int64_t place, int32_t source,
                            float weight) {
    set_entry(local, place, builder->order->row[source],
              builder->source_scales != NULL ? weight * builder->source_scales[source] : weight);
}

static void fill_row(const Builder *builder, int32_t row, Sparse *local, Sparse *apply) {
    const RowEdges *edges = &builder->edges;
    const int64_t *range = row_range(edges, row);
    int32_t replaced = replaced_source(builder, row);
    int64_t inside = local->offsets[row], outside = apply->offsets[row];
    if (keeps_all_edges(builder) && local->values == NULL) {
        const int32_t *rows = builder->order->row;
        Node first = builder->shard->first_node;
        for (int64_t at = range[0]; at < range[1]; at++)
            local->indices[inside++] = rows[edges->sources[at] - first];
        return;
    }
    if (builder->adds_own_row)
        set_entry(local, inside++, builder->order->row[replaced],
                  local->values != NULL && has_loop(builder, row) ? 2 : 1);
    else if (builder->replaces_loops)
        set_local_entry(builder, local, inside++, replaced, loop_weight(builder->shard, replaced));
    for (int64_t at = range[0]; at < range[1]; at++) {
        int32_t source = shard_node(builder->shard, edges->sources[at]);
        float weight = edges->weights != NULL ? edges->weights[at] : 1;
        if (source < 0)
            set_entry(apply, outside++, halo_index(builder->halo, edges->sources[at]), weight);
        else if (source != replaced)
            set_local_entry(builder, local, inside++, source, weight);
    }
}

/* In the order of fill_row's entries. `sums` has room for an edge's features. */
static void fill_row_features(const Builder *builder, int32_t row, Sparse *local, Sparse *apply,
                              double *sums) {
    const RowEdges *edges = &builder->edges;
    const int64_t *range = row_range(edges, row);
    const int32_t count = local->feature_count, replaced = replaced_source(builder, row);
    float *loop = local->features + local->offsets[row] * count;
    float *inside = loop + (builder->replaces_loops ? count : 0);
    float *outside = apply->features + apply->offsets[row] * count;
    int64_t taken = 0;
    memset(sums, 0, (size_t)count * sizeof *sums);
    for (int64_t at = range[0]; at < range[1]; at++) {
        int32_t source = shard_node(builder->shard, edges->sources[at]);
        if (source >= 0 && source == replaced)
            continue;
        const float *from =
            builder->shard->edge_attr + (edges->origins != NULL ? edges->origins[at] : at) * count;
        float **next = source < 0 ? &outside : &inside, *to = *next;
        for (int32_t i = 0; i < count; i++)
            sums[i] += to[i] = from[i];
        *next += count;
        taken++;
    }
    for (int32_t i = 0; builder->replaces_loops && i < count; i++)
        loop[i] = (float)(sums[i] / (double)max_i64(taken, 1));
}

static void fill_features(const Builder *builder, Sparse *local, Sparse *apply, int32_t count) {
    sparse_allocate_features(local, count);
    sparse_allocate_features(apply, count);
#pragma omp parallel if (local->rows > 1024)
    {
        double *sums = NEW_ARRAY(double, count);
#pragma omp for schedule(dynamic, 1024)
        for (int32_t row = 0; row < local->rows; row++)
            fill_row_features(builder, row, local, apply, sums);
        free(sums);
    }
}

static void fill_block(Block *block, const Builder *builder, const float *node_scales,
                       BlockShape shape) {
    const RowEdges *edges = &builder->edges;
    const RowOrder *order = builder->order;
    Sparse local = sparse_without_entries(edges->rows, shape.sources);
    Sparse apply = sparse_without_entries(edges->rows, builder->halo->receive_starts[comm_size()]);
#pragma omp parallel for schedule(dynamic, 1024) if (edges->rows > 1024)
    for (int32_t row = 0; row < edges->rows; row++)
        count_row(builder, row, &local, &apply);
    sparse_allocate_entries(&local, needs_local_values(builder));
    sparse_allocate_entries(&apply, edges->weights != NULL);
#pragma omp parallel for schedule(dynamic, 1024) if (edges->rows > 1024)
    for (int32_t row = 0; row < edges->rows; row++)
        fill_row(builder, row, &local, &apply);
    if (shape.aggregation.edge_features > 0)
        fill_features(builder, &local, &apply, shape.aggregation.edge_features);

    bool by_cover = block_covers(shape, comm_size());
    ExchangePlan exchange_plan = (by_cover ? exchange_plan_by_cover : exchange_plan_plain)(
        apply, builder->halo, order, shape.sources);
    local.row_scale = builder->row_scale;
    if (local.row_scale != NULL)
        exchange_plan.apply.row_scale = memory_copy(local.row_scale, edges->rows, sizeof(float));
    /* Rows leave already scaled by their own degree, so no rank needs a remote node's. */
    if (shape.reads_table) {
        exchange_plan.send.row_scale =
            scales_of(node_scales, builder->halo->requested, exchange_plan.send.rows);
    } else {
        local.column_scale = scales_of(node_scales, order->node, shape.sources);
        exchange_plan.send.column_scale = scales_of(node_scales, order->node, shape.sources);
    }
    block->local = sparse_pair_make(local, shape.with_backward);
    block->send = sparse_pair_make(exchange_plan.send, shape.with_backward);
    block->apply = sparse_pair_make(exchange_plan.apply, shape.with_backward);
    block->send_starts = exchange_plan.send_starts;
    block->receive_starts = exchange_plan.receive_starts;
}

/* Takes the entries out of the transpose that lead to rows from which nothing learns. */
static void drop_fixed_gradients(SparsePair *local, const TypeSegments *segments) {
    Sparse *back = &local->backward;
    if (back->offsets == NULL || back->offsets == local->forward.offsets)
        return;
    int64_t kept = 0, at = 0;
    for (const TypeSegment *segment = segments->list; segment < segments->list + segments->count;
         segment++) {
        for (int32_t row = segment->first; row < segment->first + segment->rows; row++) {
            for (; at < back->offsets[row + 1]; at++)
                if (!segment->is_fixed)
                    back->indices[kept++] = back->indices[at];
            back->offsets[row + 1] = kept;
        }
    }
}

TypeSegmentRequest block_segment_request(BlockShape shape) {
    return (TypeSegmentRequest){.relations = shape.relations,
                                .sources = shape.sources,
                                .in = shape.in,
                                .out = shape.out,
                                .trains = shape.trains,
                                .may_spread = !shape.is_constant,
                                .fixed_types = shape.fixed_types,
                                .keeps_means = shape.keeps_means};
}

static void fill_typed_block(Block *block, Builder builder, BlockShape shape) {
    TypeSegmentRequest request = block_segment_request(shape);
    Pairs pairs = pairs_find(builder.shard, builder.order, &builder.edges, &request);
    builder.edges = (RowEdges){.rows = pairs.sources.rows,
                               .offsets = pairs.sources.offsets,
                               .sources = pairs.sources.indices};
    builder.row_scale = pairs.sources.row_scale;
    fill_block(block, &builder, NULL, shape);
    sparse_free_entries(&pairs.sources);
    block->segments = pairs.segments;
    drop_fixed_gradients(&block->local, block->segments);
}

Block *block_make(const Shard *shard, const RowOrder *order, const RowEdges *edges,
                  const Halo *halo, const float *node_scales, BlockShape shape) {
    Block *block = NEW_ZEROED(Block, 1);
    block->halo_size = block_halo_size(shape);
    block->takes_max = shape.aggregation.takes_max;
    if (shape.reads_products) {
        product_block_fill(block, shard, order, edges, halo, shape);
        return block;
    }
    Builder builder = {.shard = shard,
                       .order = order,
                       .edges = *edges,
                       .halo = halo,
                       .replaces_loops = aggregation_has_diagonal(shape.aggregation),
                       .adds_own_row = shape.aggregation.adds_own_row,
                       .source_scales = shape.reads_table ? node_scales : NULL};
    builder.edges.weights = shape.aggregation.uses_weights ? edges->weights : NULL;
    if (shape.aggregation.by_relation) {
        fill_typed_block(block, builder, shape);
        return block;
    }
    builder.row_scale = shape.aggregation.norm == EDGE_NORM_MEAN
                            ? inverse_lengths(&builder)
                            : scales_of(node_scales, order->node, edges->rows);
    fill_block(block, &builder, node_scales, shape);
    return block;
}

static void visit_matrices(Block *block, const Device *device,
                           void (*visit)(const Device *device, SparsePair *pair)) {
    visit(device, &block->local);
    visit(device, &block->send);
    visit(device, &block->apply);
    TypeSegments *segments = block->segments;
    if (segments == NULL)
        return;
    visit(device, &segments->combine);
    for (TypeSegment *segment = segments->list; segment < segments->list + segments->count;
         segment++)
        for (int32_t i = 0; i < segment->spread_count; i++)
            visit(device, &segment->spreads[i].means);
}

void block_place(Block *block, const Device *device) {
    visit_matrices(block, device, device_place);
}

static void borrow_entries(Block *block, const Block *lender) {
    Sparse *own = &block->local.forward;
    const Sparse *lent = &lender->local.forward;
    if (own->offsets == block->local.backward.offsets)
        return;
    REQUIRE(own->rows <= lent->rows && sparse_entries(own) == lent->offsets[own->rows]);
    sparse_free_entries(own);
    own->offsets = lent->offsets;
    own->indices = lent->indices;
    own->values = lent->values;
    free(own->features);
    own->features = block->local.backward.features = lent->features;
    block->borrows_entries = true;
}

Status block_build(const Device *device, const RankGraph *graph, const RowOrder *order,
                   int32_t targets, BlockShape shape, Block **made) {
    const Shard *shard = &graph->shard;
    RowEdges edges = rows_edges(order, shard, targets);
    Halo halo = halo_find(graph, &edges);
    Status status = comm_agree(block_check_room(graph, &edges, &halo, shape));
    if (status != STATUS_OK) {
        halo_free(&halo);
        return status;
    }
    float *scales = block_node_scales(shard, shape.aggregation);
    Block *block = *made = block_make(shard, order, &edges, &halo, scales, shape);
    if (shape.lender != NULL)
        borrow_entries(block, shape.lender);
    /* Pruning splits each cluster's rows into groups, which the caches want together again. */
    if (!shape.aggregation.by_relation) {
        sparse_order_strips(&block->local.backward, order->node);
        sparse_order_strips(&block->local.forward, order->node);
        sparse_order_strips(&block->apply.forward, order->node);
    }
    if (shape.aggregation.per_edge && shape.trains)
        block->halo_nodes = halo_fetch(&halo, shard->dataset_index, sizeof(Node));
    block_place(block, device);
    free(scales);
    halo_free(&halo);
    return STATUS_OK;
}

void block_free(Block *block, const Device *device) {
    if (block == NULL)
        return;
    visit_matrices(block, device, device_unplace);
    Sparse *local = &block->local.forward;
    if (block->borrows_entries)
        *local = (Sparse){.row_scale = local->row_scale,
                          .column_scale = local->column_scale,
                          .strip_order = local->strip_order};
    sparse_pair_free(&block->local);
    sparse_pair_free(&block->send);
    sparse_pair_free(&block->apply);
    type_segments_free(block->segments, device);
    free(block->send_starts);
    free(block->receive_starts);
    free(block->halo_nodes);
    free(block);
}
