#include "train/graph/degrees.h"

#include "base/memory.h"
#include "train/comm/comm.h"
#include "train/graph/halo.h"

double *degrees_in(const Shard *shard, const float *weights) {
    double *degrees = NEW_ZEROED(double, shard->nodes);
    for (int32_t node = 0; node < shard->nodes; node++) {
        int64_t first = shard->offsets[node], end = shard->offsets[node + 1];
        if (weights == NULL)
            degrees[node] = (double)(end - first);
        for (int64_t at = first; weights != NULL && at < end; at++)
            degrees[node] += weights[at];
    }
    return degrees;
}

double *degrees_out(const RankGraph *graph, const float *weights) {
    const Shard *shard = &graph->shard;
    RowEdges edges = {.rows = shard->nodes, .offsets = shard->offsets, .sources = shard->sources};
    Halo halo = halo_find(graph, &edges);
    int ranks = comm_size();
    double *degrees = NEW_ZEROED(double, shard->nodes);
    double *remote = NEW_ZEROED(double, halo.receive_starts[ranks]);
    for (int64_t at = 0; at < shard->edges; at++) {
        int32_t node = shard_node(shard, shard->sources[at]);
        *(node >= 0 ? &degrees[node] : &remote[halo_index(&halo, shard->sources[at])]) +=
            weights != NULL ? weights[at] : 1;
    }
    double *told = comm_deal_rows(remote, halo.receive_starts, sizeof *remote, halo.send_starts);
    for (int64_t i = 0; i < halo.send_starts[ranks]; i++)
        degrees[halo.requested[i]] += told[i];
    free(told);
    free(remote);
    halo_free(&halo);
    return degrees;
}
