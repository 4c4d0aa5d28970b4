/* Upper bounds on the shapes and the memory of what block.c builds. */
#include "train/graph/block.h"

#include "base/memory.h"
#include "base/numbers.h"
#include "train/comm/comm.h"

typedef struct {
    MemoryCounter *memory;
    int64_t entry_bytes;
    bool with_backward;
    int32_t features; /* of an entry */
} Matrices;

/* A symmetric matrix shares its entries with its transpose. cuSPARSE's have the scales in them. */
typedef enum { ASYMMETRIC, SYMMETRIC_ENTRIES, SYMMETRIC } Symmetry;

static SparsePair count_pair(const Matrices *all, int64_t rows, int64_t columns, int64_t entries,
                             Symmetry symmetry) {
    counter_hold(all->memory, PLACE_HOST, rows * OFFSET_BYTES + entries * all->entry_bytes);
    counter_add_placed_matrix(all->memory, rows, entries, all->entry_bytes);
    if (all->with_backward && symmetry == ASYMMETRIC)
        counter_hold(all->memory, PLACE_HOST, columns * OFFSET_BYTES + entries * all->entry_bytes);
    if (all->with_backward && symmetry != SYMMETRIC &&
        (symmetry == ASYMMETRIC || all->memory->platform.cusparse))
        counter_add_placed_matrix(all->memory, columns, entries, all->entry_bytes);
    /* The features, and their rows for the transpose. */
    int64_t feature_bytes = entries * all->features * FLOAT_BYTES;
    feature_bytes += all->features > 0 && all->with_backward ? entries * OFFSET_BYTES : 0;
    counter_hold(all->memory, PLACE_HOST, feature_bytes);
    if (all->memory->platform.gpu)
        counter_hold(all->memory, PLACE_DEVICE, feature_bytes);
    Sparse forward = {
        .rows = narrow_i32(rows), .columns = narrow_i32(columns), .feature_count = all->features};
    return (SparsePair){
        forward,
        {.rows = forward.columns, .columns = forward.rows, .feature_count = all->features}};
}

/* Returns the most pairs, which are the rows of the means. */
static int64_t count_segments(Block *block, const PartSet *set, Matrices all, int32_t targets,
                              int64_t edges, BlockShape shape) {
    TypeSegmentRequest request = block_segment_request(shape);
    block->segments = type_segments_count(&request, set, targets, edges);
    int64_t pairs = block->segments->loose_starts[shape.relations];
    all.with_backward = shape.trains;
    block->segments->combine = count_pair(&all, targets, pairs, pairs, ASYMMETRIC);
    /* The spreads' offsets and scales, which worth_spreading bounds too. Their entries are some of
     * the block's. */
    int64_t rows = min_i64(shape.relations * ((int64_t)shape.sources + targets),
                           divide_up(shape.in, shape.out) * (edges + pairs));
    counter_hold(all.memory, PLACE_HOST,
                 request.may_spread ? rows * (OFFSET_BYTES + FLOAT_BYTES) : 0);
    counter_add_placed_matrix(all.memory, request.may_spread ? rows : 0, 0, 0);
    /* The same for the matrices of the constant means. */
    int64_t constant = block->segments->constants[0].targets;
    counter_hold(all.memory, PLACE_HOST, constant * (OFFSET_BYTES + FLOAT_BYTES));
    counter_add_placed_matrix(all.memory, constant, 0, 0);
    return pairs;
}

Block *block_count(const PartSet *set, const RankCounts *counts, Share share, BlockShape shape) {
    Aggregation aggregation = shape.aggregation;
    int64_t rows = share.of[REACH_NODES], sources = shape.sources, entries = share.of[REACH_EDGES],
            cut = share.of[REACH_CUT_EDGES], received = share.of[REACH_HALO_NODES],
            sent = share.of[REACH_SENT_NODES];
    if (shape.reads_products) {
        sources *= shape.relations;
        received *= shape.relations;
        sent *= shape.relations;
    }
    if (aggregation_has_diagonal(aggregation))
        entries += rows - share.of[REACH_LOOPS];
    bool covers = block_covers(shape, counts->ranks),
         by_both = aggregation.norm == EDGE_NORM_SYMMETRIC;
    int64_t sent_entries = covers ? share.of[REACH_SENT_EDGES] : sent;
    bool may_share =
        shape.whole && set->symmetric && !aggregation.by_relation && aggregation.edge_features == 0;
    Symmetry symmetry = !may_share ? ASYMMETRIC : by_both ? SYMMETRIC : SYMMETRIC_ENTRIES;
    /* A batch has weights wherever they are used. */
    bool weighted = shape.reads_products || aggregation.adds_own_row ||
                    (aggregation.uses_weights && (set->weighted || shape.is_sampled));
    Matrices all = {counts->memory, INDEX_BYTES + (weighted ? FLOAT_BYTES : 0), shape.with_backward,
                    aggregation.edge_features};
    int64_t held = all.memory->held[PLACE_HOST], on_device = all.memory->held[PLACE_DEVICE];

    Block *block = NEW_ZEROED(Block, 1);
    block->halo_size = block_halo_size(shape);
    block->takes_max = aggregation.takes_max;
    if (aggregation.by_relation && !shape.reads_products)
        rows = count_segments(block, set, all, narrow_i32(rows), entries, shape);
    /* An edge that counts as cut may be local, where it takes no more memory. */
    int64_t local_entries = entries - min_i64(cut, entries);
    block->local = count_pair(&all, rows, sources, local_entries, symmetry);
    /* Where all nodes count as train nodes the split is open, and the real layer may be pruned. */
    if (shape.whole && counts->statistics != NULL && counts_know(counts, LEVEL_ALL) &&
        counts->statistics->train_nodes < set->nodes)
        block->least_entries = max_i64(share.of[REACH_EDGES] - cut, 0);
    block->apply = count_pair(&all, rows, received, cut, ASYMMETRIC);
    all.features = 0;
    block->send = count_pair(&all, sent, sources, sent_entries, ASYMMETRIC);
    counter_add_panels(all.memory, max_i64(max_i64(rows, sources), max_i64(received, sent)),
                       max_i64(entries, sent_entries));
    sources = shape.reads_table ? sent : sources; /* no array has a table's length */
    int64_t scales = (aggregation.norm != EDGE_NORM_NONE ? 2 * rows : 0) +
                     (by_both ? 2 * sources : 0) + (covers ? received + sent : 0);
    int64_t indices = (rows + sources) / 16 + (aggregation.per_edge && shape.trains ? received : 0);
    counter_hold(all.memory, PLACE_HOST, scales * FLOAT_BYTES + indices * INDEX_BYTES);
    if (all.memory->platform.gpu) /* for each direction */
        counter_hold(all.memory, PLACE_DEVICE, 2 * scales * FLOAT_BYTES);

    /* While it is built: the halo, the pairs' sources, and a copy on its way to a GPU. */
    int64_t building = set->nodes / 5 + (sources + received + 2 * sent) * INDEX_BYTES;
    building += aggregation.by_relation ? rows * OFFSET_BYTES + entries * INDEX_BYTES : 0;
    building += all.memory->platform.gpu ? all.memory->held[PLACE_HOST] - held : 0;
    /* The cut edges by member and as wishes; a matching's arrays, and the cursors of two walks. */
    if (covers)
        building += 2 * cut * all.entry_bytes +
                    min_i64(cut, rows * (counts->ranks - 1)) * 4 * INDEX_BYTES +
                    received * 7 * OFFSET_BYTES + rows * (OFFSET_BYTES + INDEX_BYTES);
    /* Batches are built while all else is held. */
    (shape.is_sampled ? counter_hold : counter_hold_briefly)(all.memory, PLACE_HOST, building);
    /* The copy is as large at most. Beside cuSPARSE's form, the full matrices then need
     * that of the own kernels too. */
    if (shape.is_thinned) {
        on_device = all.memory->held[PLACE_DEVICE] - on_device;
        /* It has a row of the features for each entry, in the place of those. */
        int64_t spared = aggregation.edge_features > 0
                             ? (local_entries + cut) *
                                   ((int64_t)aggregation.edge_features * FLOAT_BYTES - OFFSET_BYTES)
                             : 0;
        counter_hold(all.memory, PLACE_HOST, all.memory->held[PLACE_HOST] - held - spared);
        if (all.memory->platform.gpu)
            counter_hold(all.memory, PLACE_DEVICE,
                         (1 + all.memory->platform.cusparse) * (on_device - spared));
    }
    if (shape.lender != NULL)
        counter_hold(all.memory, PLACE_HOST,
                     -(rows * OFFSET_BYTES +
                       local_entries *
                           (all.entry_bytes + (int64_t)aggregation.edge_features * FLOAT_BYTES)));
    return block;
}

void block_count_chunks(const RankCounts *counts, Share share, Aggregation aggregation,
                        int64_t chunks) {
    enum { BLOCK_BYTES = 2 << 10 }; /* with what its arrays cost the allocator */
    int64_t rows = share.of[REACH_NODES];
    int64_t entries = share.of[REACH_EDGES] + (aggregation_has_diagonal(aggregation) ? rows : 0);
    /* Each chunk may ask for a source anew. */
    counter_hold(
        counts->memory, PLACE_HOST,
        entries * (INDEX_BYTES +
                   (aggregation.uses_weights || aggregation.adds_own_row ? FLOAT_BYTES : 0)) +
            rows * 2 * (OFFSET_BYTES + FLOAT_BYTES) +
            share.of[REACH_SENT_EDGES] * (OFFSET_BYTES + INDEX_BYTES + FLOAT_BYTES) +
            chunks * (BLOCK_BYTES + (int64_t)counts->ranks * 2 * OFFSET_BYTES));
}

Status block_check_room(const RankGraph *graph, const RowEdges *edges, const Halo *halo,
                        BlockShape shape) {
    enum { SMALL_BYTES = 1 << 20 }; /* small batches would feel the system calls of a check */
    int ranks = comm_size();
    /* Only the other ranks know the edges that leave, which are about as many as arrive. */
    Share share = {{[REACH_NODES] = edges->rows,
                    [REACH_CUT_EDGES] = halo->cut_edges,
                    [REACH_HALO_NODES] = halo->receive_starts[ranks],
                    [REACH_SENT_EDGES] = halo->cut_edges,
                    [REACH_SENT_NODES] = halo->send_starts[ranks]}};
    for (int32_t row = 0; row < edges->rows; row++)
        share.of[REACH_EDGES] += row_range(edges, row)[1] - row_range(edges, row)[0];
    MemoryCounter memory = {0};
    Device device = device_that_counts(&memory);
    RankCounts counts = {.memory = &memory, .ranks = ranks};
    block_free(block_count(&graph->set, &counts, share, shape), &device);
    return memory.peak[PLACE_HOST] < SMALL_BYTES ? STATUS_OK
                                                 : memory_check_room(memory.peak[PLACE_HOST]);
}
