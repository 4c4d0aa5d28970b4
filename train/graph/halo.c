#include "train/graph/halo.h"

#include <string.h>

#include "base/memory.h"
#include "train/comm/comm.h"

static void mark_remote_sources(Halo *halo, const Shard *shard, const RowEdges *edges) {
    for (int32_t row = 0; row < edges->rows; row++) {
        const int64_t *range = row_range(edges, row);
        for (int64_t at = range[0]; at < range[1]; at++) {
            Node id = edges->sources[at];
            if (shard_node(shard, id) < 0) {
                halo->bits[id / 64] |= UINT64_C(1) << (id % 64);
                halo->cut_edges++;
            }
        }
    }
}

Halo halo_mark(const RankGraph *graph, const RowEdges *edges) {
    int ranks = comm_size();
    Halo halo = {.receive_starts = NEW_ZEROED(int64_t, ranks + 1),
                 .send_starts = NEW_ZEROED(int64_t, ranks + 1)};
    if (ranks == 1)
        return halo;
    int64_t words = graph->set.nodes / 64 + 1;
    halo.bits = NEW_ZEROED(uint64_t, words);
    halo.before = NEW_ARRAY(int32_t, words);
    mark_remote_sources(&halo, &graph->shard, edges);
    int32_t count = 0;
    for (int64_t word = 0; word < words; word++) {
        halo.before[word] = count;
        count += __builtin_popcountll(halo.bits[word]);
    }
    for (int rank = 0; rank <= ranks; rank++)
        halo.receive_starts[rank] = halo_index(&halo, (Node)graph->rank_starts[rank]);

    Node *next = halo.members = NEW_ARRAY(Node, count);
    for (int64_t word = 0; word < words; word++)
        for (uint64_t bits = halo.bits[word]; bits != 0; bits &= bits - 1)
            *next++ = (Node)(word * 64 + __builtin_ctzll(bits));
    return halo;
}

void halo_request(Halo *halo, const Shard *shard) {
    halo->requested =
        comm_deal_rows(halo->members, halo->receive_starts, sizeof(Node), halo->send_starts);
    free(halo->members);
    halo->members = NULL;
    for (int64_t i = 0; i < halo->send_starts[comm_size()]; i++) {
        halo->requested[i] = shard_node(shard, halo->requested[i]);
        REQUIRE(halo->requested[i] >= 0);
    }
}

Halo halo_find(const RankGraph *graph, const RowEdges *edges) {
    Halo halo = halo_mark(graph, edges);
    halo_request(&halo, &graph->shard);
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
    free(halo->members);
    free(halo->receive_starts);
    free(halo->send_starts);
    free(halo->requested);
    *halo = (Halo){0};
}
