/* The graph of one layer on one rank. Its aggregation is
 *     Y = local * X + apply * exchange(send * X)
 * where X has a row per source and Y a row per target. */
#ifndef TRAIN_BLOCK_H
#define TRAIN_BLOCK_H

#include "kernels/sparse.h"
#include "train/model.h"
#include "train/rows.h"

typedef struct {
    SparsePair local;        /* [targets, sources] */
    SparsePair send;         /* [rows sent, sources] */
    SparsePair apply;        /* [targets, rows received] */
    int64_t *send_starts;    /* [ranks + 1] */
    int64_t *receive_starts; /* [ranks + 1] */
    Node *halo_nodes;        /* [rows received] indices in the dataset, for training GAT */
} Block;

typedef struct {
    LayerKind kind;
    int32_t targets, sources; /* leading rows of the order; the sources include all that are used */
    bool with_backward;
    bool plain_halo; /* sends no partial sums, as GAT never does */
} BlockShape;

/* GCN: the normalised adjacency, with one self loop per node. SAGE: the mean over the in-edges.
 * GAT: the bare edges, with one self loop per node. Only GCN uses weights. Collective. */
Block *block_build(const Device *device, const RankGraph *graph, const RowOrder *order,
                   BlockShape shape);
/* Accepts NULL. */
void block_free(Block *block, const Device *device);

#endif
