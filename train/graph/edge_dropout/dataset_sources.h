/* The dataset's index of the source of any edge that a rank has, be it on another rank. */
#ifndef TRAIN_GRAPH_EDGE_DROPOUT_DATASET_SOURCES_H
#define TRAIN_GRAPH_EDGE_DROPOUT_DATASET_SOURCES_H

#include "train/graph/halo.h"

typedef struct {
    const Shard *shard;
    Halo halo;
    Node *remote; /* [the halo's members] */
} DatasetSources;

/* Collective. For a counted graph it only counts its memory. */
DatasetSources dataset_sources_find(const RankGraph *graph);
/* Accepts zeroed ones. */
void dataset_sources_free(DatasetSources *sources);

static inline Node dataset_source(const DatasetSources *sources, Node id) {
    int32_t node = shard_node(sources->shard, id);
    return node >= 0 ? sources->shard->dataset_index[node]
                     : sources->remote[halo_index(&sources->halo, id)];
}

#endif
