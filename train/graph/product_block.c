#include "train/graph/product_block.h"

#include "base/memory.h"
#include "base/numbers.h"
#include "train/comm/comm.h"

typedef struct {
    const Shard *shard;
    const RowOrder *order;
    const RowEdges *edges;
    const Halo *halo;
    int64_t relations;
    int32_t *degrees; /* [relations] of the row at work, and zeros between rows */
    Sparse local, apply;
} Walk;

static int32_t relation_of(const RowEdges *edges, int64_t edge) {
    return edges->types != NULL ? edges->types[edge] : 0;
}

static void walk_edges(Walk *walk) {
    const RowEdges *edges = walk->edges;
    for (int32_t row = 0; row < edges->rows; row++) {
        const int64_t *range = row_range(edges, row);
        for (int64_t at = range[0]; at < range[1]; at++)
            walk->degrees[relation_of(edges, at)]++;
        for (int64_t at = range[0]; at < range[1]; at++) {
            int32_t node = shard_node(walk->shard, edges->sources[at]),
                    relation = relation_of(edges, at);
            int64_t source =
                node >= 0 ? walk->order->row[node] : halo_index(walk->halo, edges->sources[at]);
            sparse_put(node >= 0 ? &walk->local : &walk->apply, row,
                       source * walk->relations + relation, 1 / (float)walk->degrees[relation]);
        }
        for (int64_t at = range[0]; at < range[1]; at++)
            walk->degrees[relation_of(edges, at)] = 0;
    }
}

static Sparse pick_sent_rows(const Walk *walk) {
    int64_t relations = walk->relations;
    Sparse send = sparse_without_entries(
        narrow_i32(walk->halo->send_starts[comm_size()] * relations), walk->local.columns);
    for (int32_t row = 0; row < send.rows; row++)
        send.offsets[row + 1] = 1;
    sparse_allocate_entries(&send, false);
    for (int32_t row = 0; row < send.rows; row++)
        send.indices[row] =
            (int32_t)(walk->order->row[walk->halo->requested[row / relations]] * relations +
                      row % relations);
    return send;
}

static int64_t *multiplied_starts(const int64_t *starts, int64_t factor) {
    int64_t *multiplied = NEW_ARRAY(int64_t, comm_size() + 1);
    for (int rank = 0; rank <= comm_size(); rank++)
        multiplied[rank] = starts[rank] * factor;
    return multiplied;
}

void product_block_fill(Block *block, const Shard *shard, const RowOrder *order,
                        const RowEdges *edges, const Halo *halo, BlockShape shape) {
    int64_t relations = shape.relations;
    block->send_starts = multiplied_starts(halo->send_starts, relations);
    block->receive_starts = multiplied_starts(halo->receive_starts, relations);
    Walk walk = {shard,
                 order,
                 edges,
                 halo,
                 relations,
                 NEW_ZEROED(int32_t, relations),
                 sparse_without_entries(edges->rows, shape.sources * relations),
                 sparse_without_entries(edges->rows, block->receive_starts[comm_size()])};
    walk_edges(&walk);
    sparse_start_filling(&walk.local, true);
    sparse_start_filling(&walk.apply, true);
    walk_edges(&walk);
    free(walk.degrees);
    block->send = sparse_pair_make(pick_sent_rows(&walk), shape.with_backward);
    block->local = sparse_pair_make(walk.local, shape.with_backward);
    block->apply = sparse_pair_make(walk.apply, shape.with_backward);
}
