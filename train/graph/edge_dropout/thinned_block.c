#include "train/graph/edge_dropout/thinned_block.h"

#include "base/memory.h"
#include "kernels/cpu/scratch.h"
#include "kernels/ops.h"
#include "train/comm/comm.h"
#include "train/graph/edge_dropout/other_edges.h"

/* What the rows of some matrices are scaled by, which follows from their kept edges. */
typedef struct Scales {
    Tensor values; /* F32 [1, at least the rows] */
    DegreePower power;
    SparsePair others, kept_others;
    Tensor row_nodes;
    struct Scales *next;
} Scales;

typedef struct {
    const SparsePair *full;
    SparsePair *kept;
    Tensor row_nodes, column_nodes;
    const Scales *counts_in; /* or NULL */
    Tensor values;           /* as in a Thinning */
} Matrix;

struct ThinnedBlock {
    Block block;
    int32_t relations;
    Tensor node_scales;  /* where those serve all rows and columns; perhaps the lender's */
    Tensor feature_sums; /* where added loops have the mean of their edges' features */
    Scales *scales;
    Matrix *matrices;
    Tensor *tensors; /* all that it owns */
    int64_t matrix_count, matrix_capacity, tensor_count, tensor_capacity;
};

typedef struct {
    ThinnedBlock *made;
    const Device *device;
    ThinnedBlockRequest request;
} Builder;

static Tensor own(const Builder *builder, Tensor tensor) {
    ThinnedBlock *made = builder->made;
    made->tensors = memory_reserve(made->tensors, &made->tensor_capacity, made->tensor_count + 1,
                                   sizeof tensor);
    return made->tensors[made->tensor_count++] = tensor;
}

static Tensor upload(const Builder *builder, ElementType type, const void *values, int64_t count) {
    return own(builder, device_tensor_from(builder->device, tensor_packed(type, count, 1), values));
}

/* Takes over the list. */
static const Scales *add_scales(const Builder *builder, Degree *degrees, int32_t count) {
    const Device *device = builder->device;
    const DatasetSources *sources = builder->request.sources;
    Aggregation aggregation = builder->request.shape.aggregation;
    Node *nodes = NEW_ARRAY(Node, count);
    for (int32_t i = 0; i < count; i++)
        nodes[i] = sources->shard->dataset_index[degrees[i].node];
    Scales *scales = NEW_ARRAY(Scales, 1);
    *scales =
        (Scales){.values = own(
                     builder, device_tensor(device, tensor_packed(TYPE_F32, 1, max_i64(count, 1)))),
                 .power = aggregation.norm == EDGE_NORM_MEAN ? DEGREE_INVERSE : DEGREE_INVERSE_ROOT,
                 .others.forward = other_edges_find(sources, degrees, count, aggregation),
                 .row_nodes = upload(builder, TYPE_I32, nodes, count),
                 .next = builder->made->scales};
    scales->kept_others = thinned_pair_make(&scales->others, false, device_is_host(device));
    device_place(device, &scales->others);
    device_place(device, &scales->kept_others);
    free(nodes);
    free(degrees);
    return builder->made->scales = scales;
}

/* The scales are the device's, or absent. */
static void add_matrix(const Builder *builder, Matrix matrix, Tensor row_scale,
                       Tensor column_scale) {
    ThinnedBlock *made = builder->made;
    SparsePair *kept = matrix.kept;
    *kept = thinned_pair_make(matrix.full, matrix.row_nodes.data == matrix.column_nodes.data,
                              device_is_host(builder->device));
    kept->forward.row_scale = kept->backward.column_scale = row_scale.data;
    kept->forward.column_scale = kept->backward.row_scale = column_scale.data;
    device_place(builder->device, kept);
    made->matrices = memory_reserve(made->matrices, &made->matrix_capacity, made->matrix_count + 1,
                                    sizeof matrix);
    made->matrices[made->matrix_count++] = matrix;
}

/* The dataset's index of a column of `local`. */
static Node source_node(const Builder *builder, int32_t column) {
    const ThinnedBlockRequest *request = &builder->request;
    int32_t row = request->shape.reads_products ? column / request->shape.relations : column;
    return request->sources->shard->dataset_index[request->order->node[row]];
}

/* For each row received, its target if it may be a partial sum, else -1. A source's own row that
 * has one target passes for such a sum, since its one edge is then decided alike. */
static Node *find_summed_targets(const Builder *builder, const Degree *pairs) {
    const ThinnedBlockRequest *request = &builder->request;
    const Sparse *apply = &request->full->apply.forward;
    Node *targets = memory_unset_indices(apply->columns);
    bool *is_met = NEW_ZEROED(bool, apply->columns);
    for (int32_t row = 0; block_covers(request->shape, comm_size()) && row < apply->rows; row++) {
        int32_t node = pairs != NULL ? pairs[row].node : request->order->node[row];
        for (int64_t at = apply->offsets[row]; at < apply->offsets[row + 1]; at++) {
            int32_t column = apply->indices[at];
            targets[column] = is_met[column] ? -1 : request->sources->shard->dataset_index[node];
            is_met[column] = true;
        }
    }
    free(is_met);
    return targets;
}

typedef struct {
    Tensor sent, received;
} HaloNodes;

/* Collective. `pairs` has the rows of a block by relation, and is else NULL. */
static HaloNodes name_halo_rows(const Builder *builder, const Degree *pairs) {
    const Block *full = builder->request.full;
    const Sparse *send = &full->send.forward;
    int64_t *starts = NEW_ARRAY(int64_t, comm_size() + 1);
    Node *targets = find_summed_targets(builder, pairs);
    Node *sent = comm_deal_rows(targets, full->receive_starts, sizeof(Node), starts);
    for (int32_t row = 0; row < send->rows; row++)
        if (sent[row] < 0)
            sent[row] = source_node(builder, send->indices[send->offsets[row]]);
    Node *received = comm_deal_rows(sent, full->send_starts, sizeof(Node), starts);
    HaloNodes nodes = {.sent = upload(builder, TYPE_I32, sent, send->rows)};
    nodes.received = upload(builder, TYPE_I32, received, full->apply.forward.columns);
    free(starts);
    free(targets);
    free(sent);
    free(received);
    return nodes;
}

static Tensor upload_scale(const Builder *builder, const float *scale, int32_t count) {
    return scale != NULL ? upload(builder, TYPE_F32, scale, count) : NO_TENSOR;
}

/* `local` lacks its two matrices. The scales that keep a partial sum in range stay as they are. */
static void add_block(const Builder *builder, Matrix local, HaloNodes halo, Tensor target_scale,
                      Tensor source_scale) {
    const Block *full = builder->request.full;
    Block *block = &builder->made->block;
    const Sparse *send = &full->send.forward, *apply = &full->apply.forward;
    local.full = &full->local;
    local.kept = &block->local;
    add_matrix(builder, local, target_scale, source_scale);
    add_matrix(builder,
               (Matrix){&full->send, &block->send, halo.sent, local.column_nodes, NULL, NO_TENSOR},
               upload_scale(builder, send->row_scale, send->rows), source_scale);
    add_matrix(
        builder,
        (Matrix){&full->apply, &block->apply, local.row_nodes, halo.received, NULL, local.values},
        target_scale, upload_scale(builder, apply->column_scale, apply->columns));
}

static Tensor feature_sums_shape(const Block *block) {
    const Sparse *local = &block->local.forward;
    return tensor_packed(TYPE_F32, local->rows, local->feature_count + 1);
}

static void add_plain_block(const Builder *builder) {
    const ThinnedBlockRequest *request = &builder->request;
    EdgeNorm norm = request->shape.aggregation.norm;
    Matrix local = {.row_nodes = request->nodes, .column_nodes = request->nodes};
    Tensor *scales = &builder->made->node_scales;
    if (request->lender != NULL) {
        *scales = request->lender->node_scales;
    } else if (norm != EDGE_NORM_NONE) {
        int32_t targets = request->full->local.forward.rows;
        int32_t rows = norm == EDGE_NORM_SYMMETRIC ? request->shape.sources : targets;
        local.counts_in = add_scales(builder, degrees_of_rows(request->order, rows, targets), rows);
        *scales = local.counts_in->values;
    }
    if (request->shape.aggregation.edge_features > 0 && request->shape.aggregation.adds_loops)
        builder->made->feature_sums =
            own(builder, device_tensor(builder->device, feature_sums_shape(request->full)));
    add_block(builder, local, name_halo_rows(builder, NULL), *scales,
              norm == EDGE_NORM_SYMMETRIC ? *scales : NO_TENSOR);
}

/* Its values are the inverse degrees. */
static void add_product_block(const Builder *builder) {
    const ThinnedBlockRequest *request = &builder->request;
    const Sparse *full = &request->full->local.forward;
    int32_t relations = request->shape.relations;
    Node *nodes = NEW_ARRAY(Node, full->columns);
    for (int32_t column = 0; column < full->columns; column++)
        nodes[column] = source_node(builder, column);
    Matrix local = {.row_nodes = request->nodes,
                    .column_nodes = upload(builder, TYPE_I32, nodes, full->columns)};
    free(nodes);
    local.values = add_scales(builder, degrees_of_relations(request->order, full->rows, relations),
                              narrow_i32((int64_t)full->rows * relations))
                       ->values;
    add_block(builder, local, name_halo_rows(builder, NULL), NO_TENSOR, NO_TENSOR);
}

/* All spreads of a relation have the same targets, and so share their scales. */
static void add_spreads(const Builder *builder) {
    const ThinnedBlockRequest *request = &builder->request;
    const TypeSegments *full = request->full->segments;
    TypeSegments *segments = builder->made->block.segments = memory_copy(full, 1, sizeof *full);
    segments->list = memory_copy(full->list, full->count, sizeof *full->list);
    const Scales **of_relation = NEW_ZEROED(const Scales *, full->relations);
    for (int b = 0; b < full->count; b++) {
        const TypeSegment *segment = &full->list[b];
        Spread *kept = segments->list[b].spreads =
            memory_copy(segment->spreads, segment->spread_count, sizeof *kept);
        for (int32_t i = 0; i < segment->spread_count; i++) {
            const Spread *spread = &segment->spreads[i];
            int32_t relation = segment->spread_relations[i];
            if (of_relation[relation] == NULL)
                of_relation[relation] =
                    add_scales(builder, degrees_of_spread(request->order, spread, relation),
                               spread->means.forward.rows);
            const Scales *scales = of_relation[relation];
            add_matrix(builder,
                       (Matrix){&spread->means, &kept[i].means, scales->row_nodes,
                                tensor_rows(request->nodes, segment->first, segment->rows), scales,
                                NO_TENSOR},
                       scales->values, NO_TENSOR);
        }
    }
    free((void *)of_relation);
}

static void add_typed_block(const Builder *builder) {
    const ThinnedBlockRequest *request = &builder->request;
    Degree *pairs = degrees_of_pairs(request->order, request->full);
    HaloNodes halo = name_halo_rows(builder, pairs);
    const Scales *scales = add_scales(builder, pairs, request->full->local.forward.rows);
    Matrix local = {
        .row_nodes = scales->row_nodes, .column_nodes = request->nodes, .counts_in = scales};
    add_block(builder, local, halo, scales->values, NO_TENSOR);
    add_spreads(builder);
}

ThinnedBlock *thinned_block_new(const Device *device, const ThinnedBlockRequest *request) {
    REQUIRE(!request->shape.keeps_means && !request->shape.reads_table);
    ThinnedBlock *made = NEW_ARRAY(ThinnedBlock, 1);
    *made = (ThinnedBlock){.block = *request->full, .relations = request->shape.relations};
    made->block.full = request->full;
    Builder builder = {made, device, *request};
    if (request->shape.reads_products)
        add_product_block(&builder);
    else if (request->shape.aggregation.by_relation)
        add_typed_block(&builder);
    else
        add_plain_block(&builder);
    return made;
}

Block *thinned_block_of(ThinnedBlock *thinned) {
    return &thinned->block;
}

static void thin_matrix(const ThinnedBlock *thinned, const Device *device, const Matrix *matrix,
                        EdgeDropout dropout) {
    const SparsePair *kept = matrix->kept;
    Thinning thinning = {.full = &matrix->full->forward,
                         .row_nodes = matrix->row_nodes,
                         .column_nodes = matrix->column_nodes,
                         .dropout = dropout,
                         .values = matrix->values,
                         .relations = thinned->relations};
    ops_thin(device, &kept->forward, &thinning);
    if (kept->backward.offsets == NULL || kept->backward.offsets == kept->forward.offsets)
        return;
    thinning.full = &matrix->full->backward;
    thinning.row_nodes = matrix->column_nodes;
    thinning.column_nodes = matrix->row_nodes;
    thinning.transposed = true;
    ops_thin(device, &kept->backward, &thinning);
}

/* The full block and its copy share their features, and so take turns with those of the loops. */
static void average_features(const ThinnedBlock *thinned, const Device *device,
                             const Block *block) {
    if (!tensor_present(thinned->feature_sums))
        return;
    ops_average_features(device, thinned->feature_sums, &block->apply.forward, false);
    ops_average_features(device, thinned->feature_sums, &block->local.forward, true);
}

void thinned_block_update(const ThinnedBlock *thinned, const Device *device, EdgeDropout dropout) {
    const Matrix *end = thinned->matrices + thinned->matrix_count;
    for (const Scales *scales = thinned->scales; scales != NULL; scales = scales->next)
        ops_zero(device, scales->values);
    for (const Matrix *matrix = thinned->matrices; matrix < end; matrix++) {
        if (matrix->counts_in == NULL)
            continue;
        thin_matrix(thinned, device, matrix, dropout);
        ops_add_degrees(device, matrix->counts_in->values, &matrix->kept->forward, DEGREE_ITSELF);
    }
    for (const Scales *scales = thinned->scales; scales != NULL; scales = scales->next) {
        ops_thin(device, &scales->kept_others.forward,
                 &(Thinning){.full = &scales->others.forward,
                             .row_nodes = scales->row_nodes,
                             .dropout = dropout});
        ops_add_degrees(device, scales->values, &scales->kept_others.forward, scales->power);
    }
    /* These may take their values from the scales. */
    for (const Matrix *matrix = thinned->matrices; matrix < end; matrix++)
        if (matrix->counts_in == NULL)
            thin_matrix(thinned, device, matrix, dropout);
    average_features(thinned, device, &thinned->block);
}

void thinned_block_restore(const ThinnedBlock *thinned, const Device *device) {
    average_features(thinned, device, thinned->block.full);
}

static void free_kept(SparsePair *kept, const Device *device) {
    device_unplace(device, kept);
    thinned_pair_free(kept, device_is_host(device));
}

void thinned_block_free(ThinnedBlock *thinned, const Device *device) {
    if (thinned == NULL)
        return;
    for (int64_t i = 0; i < thinned->matrix_count; i++)
        free_kept(thinned->matrices[i].kept, device);
    while (thinned->scales != NULL) {
        Scales *scales = thinned->scales;
        thinned->scales = scales->next;
        free_kept(&scales->kept_others, device);
        device_unplace(device, &scales->others);
        sparse_pair_free(&scales->others);
        free(scales);
    }
    for (int64_t i = 0; i < thinned->tensor_count; i++)
        device_free(device, &thinned->tensors[i]);
    TypeSegments *segments = thinned->block.segments;
    for (int b = 0; segments != NULL && b < segments->count; b++)
        free(segments->list[b].spreads);
    free(segments != NULL ? segments->list : NULL);
    free(segments);
    free(thinned->matrices);
    free(thinned->tensors);
    free(thinned);
}

void thinned_block_count(const RankGraph *graph, const Block *full, BlockShape shape,
                         int targets_level, int sources_level) {
    const RankCounts *counts = &graph->counts;
    MemoryCounter *memory = counts->memory;
    Aggregation aggregation = shape.aggregation;
    Share targets = counts_share(counts, targets_level);
    int64_t rows = full->local.forward.rows, entries = targets.of[REACH_CUT_EDGES];
    if (shape.reads_products) {
        rows *= shape.relations;
        entries = targets.of[REACH_EDGES];
    } else if (aggregation.by_relation) {
        rows += (int64_t)shape.relations * targets.of[REACH_NODES]; /* the spreads' */
        entries += counts->ranks > 1 ? targets.of[REACH_EDGES] + targets.of[REACH_CUT_EDGES] : 0;
    } else if (aggregation.norm == EDGE_NORM_NONE || shape.lender != NULL) {
        rows = entries = 0;
    } else if (aggregation.norm == EDGE_NORM_SYMMETRIC && !shape.whole) {
        rows = shape.sources;
        entries = counts_share(counts, sources_level).of[REACH_EDGES] + rows;
    }
    int64_t entry_bytes =
        INDEX_BYTES + (aggregation.uses_weights && graph->set.weighted ? FLOAT_BYTES : 0);
    for (int copy = 0; copy < 2; copy++) {
        counter_hold(memory, PLACE_HOST, rows * OFFSET_BYTES + entries * entry_bytes);
        counter_add_placed_matrix(memory, rows, entries, entry_bytes);
    }
    int64_t listed = 2 * (rows + full->send.forward.rows + full->apply.forward.columns) +
                     (shape.reads_products ? full->local.forward.columns : 0);
    counter_hold(memory, PLACE_DEVICE, listed * INDEX_BYTES);
    if (aggregation.edge_features > 0)
        counter_hold(memory, PLACE_DEVICE, tensor_bytes(feature_sums_shape(full)));
    counter_hold(
        memory, PLACE_HOST,
        memory->platform.gpu ? 0 : (int64_t)memory->platform.threads * THINNED_RUN * INDEX_BYTES);
    counter_hold_briefly(memory, PLACE_HOST, rows * (int64_t)sizeof(Degree) + listed * INDEX_BYTES);
}
