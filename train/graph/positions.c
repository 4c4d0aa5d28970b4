#include "train/graph/positions.h"

#include "base/memory.h"
#include "train/comm/comm.h"

int64_t positions_in_subset(const RankGraph *graph, const int32_t *nodes, int64_t count,
                            int32_t *positions) {
    const Node *indices = graph->shard.dataset_index;
    int64_t words = graph->set.nodes / 32 + 1;
    /* No two ranks set the same bit, so a sum joins them. */
    int64_t *bits = NEW_ZEROED(int64_t, words);
    for (int64_t i = 0; i < count; i++)
        bits[indices[nodes[i]] / 32] |= INT64_C(1) << indices[nodes[i]] % 32;
    comm_sum_integers(bits, words);
    int32_t *before = NEW_ZEROED(int32_t, words + 1);
    for (int64_t word = 0; word < words; word++)
        before[word + 1] = before[word] + __builtin_popcountll(bits[word]);
    for (int64_t i = 0; i < count; i++) {
        Node index = indices[nodes[i]];
        positions[i] = before[index / 32] +
                       __builtin_popcountll(bits[index / 32] & ((INT64_C(1) << index % 32) - 1));
    }
    int64_t total = before[words];
    free(before);
    free(bits);
    return total;
}
