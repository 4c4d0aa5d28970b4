#include "train/rows.h"

#include <string.h>

#include "base/memory.h"
#include "train/comm.h"

RowOrder rows_empty(const Shard *shard) {
    RowOrder order = {.node = NEW_ARRAY(int32_t, shard->nodes),
                      .row = NEW_ARRAY(int32_t, shard->nodes)};
    for (int32_t node = 0; node < shard->nodes; node++)
        order.row[node] = -1;
    return order;
}

void rows_add(RowOrder *order, const Shard *shard, const bool *chosen) {
    for (int32_t node = 0; node < shard->nodes; node++) {
        if (order->row[node] < 0 && (chosen == NULL || chosen[node])) {
            order->row[node] = order->count;
            order->node[order->count++] = node;
        }
    }
}

void rows_add_sources(RowOrder *order, const RankGraph *graph) {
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
    Halo halo = halo_find(graph, order, order->count);
    for (int64_t i = 0; i < halo.send_starts[comm_size()]; i++)
        needed[halo.requested[i]] = true;
    halo_free(&halo);
    rows_add(order, shard, needed);
    free(needed);
}

void rows_free(RowOrder *order) {
    free(order->node);
    free(order->row);
    *order = (RowOrder){0};
}

static void mark_remote_sources(uint64_t *bits, const Shard *shard, const RowOrder *order,
                                int32_t targets) {
    for (int32_t row = 0; row < targets; row++) {
        int32_t node = order->node[row];
        for (int64_t at = shard->offsets[node]; at < shard->offsets[node + 1]; at++) {
            Node id = shard->sources[at];
            if (shard_node(shard, id) < 0)
                bits[id / 64] |= UINT64_C(1) << (id % 64);
        }
    }
}

Halo halo_find(const RankGraph *graph, const RowOrder *order, int32_t targets) {
    int ranks = comm_size();
    int64_t words = graph->set.nodes / 64 + 1;
    Halo halo = {.bits = NEW_ZEROED(uint64_t, words),
                 .before = NEW_ARRAY(int32_t, words),
                 .receive_starts = NEW_ARRAY(int64_t, ranks + 1),
                 .send_starts = NEW_ARRAY(int64_t, ranks + 1)};
    if (ranks > 1)
        mark_remote_sources(halo.bits, &graph->shard, order, targets);
    int32_t count = 0;
    for (int64_t word = 0; word < words; word++) {
        halo.before[word] = count;
        count += __builtin_popcountll(halo.bits[word]);
    }
    for (int rank = 0; rank <= ranks; rank++)
        halo.receive_starts[rank] = halo_index(&halo, (Node)graph->rank_starts[rank]);

    Node *wanted = NEW_ARRAY(Node, count), *next = wanted;
    for (int64_t word = 0; word < words; word++)
        for (uint64_t bits = halo.bits[word]; bits != 0; bits &= bits - 1)
            *next++ = (Node)(word * 64 + __builtin_ctzll(bits));
    halo.requested = comm_deal_rows(wanted, halo.receive_starts, sizeof(Node), halo.send_starts);
    free(wanted);
    for (int64_t i = 0; i < halo.send_starts[ranks]; i++) {
        halo.requested[i] = shard_node(&graph->shard, halo.requested[i]);
        REQUIRE(halo.requested[i] >= 0);
    }
    return halo;
}

void *halo_fetch(const Halo *halo, const void *values, int64_t size) {
    int64_t count = halo->send_starts[comm_size()];
    char *answers = memory_alloc(count, (size_t)size);
    for (int64_t i = 0; i < count; i++)
        memcpy(answers + i * size, (const char *)values + halo->requested[i] * size, (size_t)size);
    int64_t *starts = NEW_ARRAY(int64_t, comm_size() + 1);
    void *fetched = comm_deal_rows(answers, halo->send_starts, size, starts);
    free(starts);
    free(answers);
    return fetched;
}

void halo_free(Halo *halo) {
    free(halo->bits);
    free(halo->before);
    free(halo->receive_starts);
    free(halo->send_starts);
    free(halo->requested);
    *halo = (Halo){0};
}
