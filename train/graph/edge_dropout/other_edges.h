/* The edges that count in the degrees of a block's rows, and that its own matrices lack: above all
 * those from other ranks, which may arrive in sums. Nothing here is collective. */
#ifndef TRAIN_GRAPH_EDGE_DROPOUT_OTHER_EDGES_H
#define TRAIN_GRAPH_EDGE_DROPOUT_OTHER_EDGES_H

#include "train/graph/block.h"
#include "train/graph/edge_dropout/dataset_sources.h"

enum { EVERY_RELATION = -1 };

/* A sum over a node's in-edges. */
typedef struct {
    int32_t node;     /* in the shard */
    int32_t relation; /* or EVERY_RELATION */
    bool has_local;   /* a matrix of the block has those from this rank */
} Degree;

/* Each returns a list that the caller frees. */
Degree *degrees_of_rows(const RowOrder *order, int32_t rows, int32_t with_local);
/* Target i has relation r at i * relations + r, and the block has none of those edges. */
Degree *degrees_of_relations(const RowOrder *order, int32_t targets, int32_t relations);
Degree *degrees_of_spread(const RowOrder *order, const Spread *spread, int32_t relation);
/* For the rows of a block by relation. */
Degree *degrees_of_pairs(const RowOrder *order, const Block *block);

/* A row for each degree, whose columns are the sources' indices in the dataset. */
Sparse other_edges_find(const DatasetSources *sources, const Degree *degrees, int32_t count,
                        Aggregation aggregation);

#endif
