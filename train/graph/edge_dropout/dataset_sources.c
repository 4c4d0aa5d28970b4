#include "train/graph/edge_dropout/dataset_sources.h"

#include <stdlib.h>

DatasetSources dataset_sources_find(const RankGraph *graph) {
    const Shard *shard = &graph->shard;
    if (rank_graph_is_counted(graph)) {
        Share all = counts_share(&graph->counts, LEVEL_ALL);
        counter_hold(graph->counts.memory, PLACE_HOST,
                     graph->set.nodes / 5 +
                         2 * (all.of[REACH_HALO_NODES] + all.of[REACH_SENT_NODES]) * INDEX_BYTES);
        return (DatasetSources){0};
    }
    RowEdges edges = {.rows = shard->nodes, .offsets = shard->offsets, .sources = shard->sources};
    Halo halo = halo_find(graph, &edges);
    return (DatasetSources){shard, halo, halo_fetch(&halo, shard->dataset_index, sizeof(Node))};
}

void dataset_sources_free(DatasetSources *sources) {
    halo_free(&sources->halo);
    free(sources->remote);
    *sources = (DatasetSources){0};
}
