/* The pairs of a target and a relation that have edges: R-GCN's rows. Local, on any thread. */
#ifndef TRAIN_PAIRS_H
#define TRAIN_PAIRS_H

#include "kernels/sparse.h"
#include "train/rows.h"

/* By relation, and then by target. The caller takes over all of it. */
typedef struct {
    int64_t *relation_starts; /* [relations + 1] */
    int64_t *offsets;         /* [pairs + 1] ranges of `sources` */
    Node *sources;
    Sparse combine; /* [targets, pairs] */
} Pairs;

/* Edges without types are all of relation 0. */
Pairs pairs_find(const RowEdges *edges, int32_t relations);

#endif
