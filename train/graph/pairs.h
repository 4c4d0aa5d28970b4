/* The pairs of a target and a relation: the rows of R-GCN's means. Local, on any thread. */
#ifndef TRAIN_GRAPH_PAIRS_H
#define TRAIN_GRAPH_PAIRS_H

#include "train/graph/type_segments.h"

/* The caller takes over all of it. */
typedef struct {
    TypeSegments *segments;
    /* A row for each pair, with the set ids of its sources in the place of columns. A row's scale
     * also counts the edges that are spread or constant. */
    Sparse sources;
} Pairs;

Pairs pairs_find(const Shard *shard, const RowOrder *order, const RowEdges *edges,
                 const TypeSegmentRequest *request);

#endif
