/* Which of a rank's nodes have a row in a plan's tensors, and which rows come from other ranks. */
#ifndef TRAIN_ROWS_H
#define TRAIN_ROWS_H

#include "train/rank_graph.h"

/* Nodes only ever join at the end, so a layer's targets are the first rows of its sources. */
typedef struct {
    int32_t count;
    int32_t *node; /* [count] indices in the shard */
    int32_t *row;  /* [the shard's nodes]; -1 for a node without a row */
} RowOrder;

RowOrder rows_empty(const Shard *shard);
/* Appends the nodes marked in `chosen`, or all if that is NULL, keeping the shard's order. */
void rows_add(RowOrder *order, const Shard *shard, const bool *chosen);
/* Appends the sources of every rank's rows. Collective. */
void rows_add_sources(RowOrder *order, const RankGraph *graph);
void rows_free(RowOrder *order);

/* The distinct remote sources of some rows, numbered by rising set id, and what others want. */
typedef struct {
    uint64_t *bits;          /* one per set id */
    int32_t *before;         /* per word of `bits`: the members in earlier words */
    int64_t *receive_starts; /* [ranks + 1] ranges of members, by owner */
    int64_t *send_starts;    /* [ranks + 1] ranges of `requested`, by asker */
    int32_t *requested;      /* indices in the shard */
} Halo;

/* Of the first `targets` rows. Collective. */
Halo halo_find(const RankGraph *graph, const RowOrder *order, int32_t targets);
/* The members' entries of their owners' `values`, [the shard's nodes][size]. The caller frees the
 * result. Collective. */
void *halo_fetch(const Halo *halo, const void *values, int64_t size);
void halo_free(Halo *halo);

static inline int32_t halo_index(const Halo *halo, Node id) {
    uint64_t lower = halo->bits[id / 64] & ((UINT64_C(1) << (id % 64)) - 1);
    return halo->before[id / 64] + __builtin_popcountll(lower);
}

#endif
