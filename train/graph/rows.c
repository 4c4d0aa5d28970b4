#include "train/graph/rows.h"

#include "base/memory.h"
#include "base/numbers.h"
#include "train/comm/comm.h"
#include "train/graph/halo.h"

RowOrder rows_empty(const Shard *shard) {
    return (RowOrder){.node = NEW_ARRAY(int32_t, shard->nodes),
                      .row = memory_unset_indices(shard->nodes)};
}

void rows_add(RowOrder *order, const Shard *shard, const bool *chosen) {
    for (int32_t node = 0; node < shard->nodes; node++)
        if (chosen == NULL || chosen[node])
            rows_add_node(order, node);
}

void rows_count(RowOrder *order, const RankCounts *counts, int level) {
    if (order->node != NULL)
        counts_hold_per_node(counts, sizeof *order->node + sizeof *order->row);
    rows_free(order);
    order->count = narrow_i32(counts_share(counts, level).of[REACH_NODES]);
    order->level = level;
}

RowEdges rows_edges(const RowOrder *order, const Shard *shard, int32_t rows) {
    return (RowEdges){.rows = rows,
                      .node = order->node,
                      .offsets = shard->offsets,
                      .sources = shard->sources,
                      .weights = shard->weights,
                      .types = shard->edge_types};
}

void rows_add_sources(RowOrder *order, const RankGraph *graph) {
    if (rank_graph_is_counted(graph)) {
        rows_count(order, &graph->counts, counts_next_level(&graph->counts, order->level));
        return;
    }
    const Shard *shard = &graph->shard;
    bool *needed = NEW_ZEROED(bool, shard->nodes);
    for (int32_t row = 0; row < order->count; row++) {
        int32_t node = order->node[row];
        for (int64_t at = shard->offsets[node]; at < shard->offsets[node + 1]; at++) {
            int32_t source = shard_node(shard, shard->sources[at]);
            if (source >= 0)
                needed[source] = true;
        }
    }
    RowEdges edges = rows_edges(order, shard, order->count);
    Halo halo = halo_find(graph, &edges);
    for (int64_t i = 0; i < halo.send_starts[comm_size()]; i++)
        needed[halo.requested[i]] = true;
    halo_free(&halo);
    rows_add(order, shard, needed);
    free(needed);
}

/* A radix sort. Its passes are even in number, so that the last one ends in the order itself. */
void rows_sort(RowOrder *order, int32_t first) {
    enum { DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS };
    int32_t count = order->count - first, *spare = NEW_ARRAY(int32_t, count);
    int32_t *from = order->node + first, *to = spare;
    for (int shift = 0; shift < 32; shift += DIGIT_BITS) {
        int32_t starts[DIGITS + 1] = {0};
        for (int32_t i = 0; i < count; i++)
            starts[(from[i] >> shift & (DIGITS - 1)) + 1]++;
        for (int digit = 0; digit < DIGITS; digit++)
            starts[digit + 1] += starts[digit];
        for (int32_t i = 0; i < count; i++)
            to[starts[from[i] >> shift & (DIGITS - 1)]++] = from[i];
        int32_t *sorted = to;
        to = from;
        from = sorted;
    }
    free(spare);
    for (int32_t row = first; row < order->count; row++)
        order->row[order->node[row]] = row;
}

void rows_free(RowOrder *order) {
    free(order->node);
    free(order->row);
    *order = (RowOrder){0};
}
