/* Which nodes of other ranks some rows need, and which of its own those ranks need. */
#ifndef TRAIN_GRAPH_HALO_H
#define TRAIN_GRAPH_HALO_H

#include "train/graph/rows.h"

/* The distinct remote sources of some rows, numbered by rising set id, and what others want. */
typedef struct {
    uint64_t *bits;          /* one per set id; NULL on one rank */
    int32_t *before;         /* per word of `bits`: the members in earlier words */
    Node *members;           /* their set ids, until they are requested */
    int64_t *receive_starts; /* [ranks + 1] ranges of members, by owner */
    int64_t *send_starts;    /* [ranks + 1] ranges of `requested`, by asker */
    int32_t *requested;      /* indices in the shard */
    int64_t cut_edges;       /* from the members to the rows */
} Halo;

/* Finds the members, on any thread. */
Halo halo_mark(const RankGraph *graph, const RowEdges *edges);
/* Then asks their owners for them. Collective. */
void halo_request(Halo *halo, const Shard *shard);
/* Does both. */
Halo halo_find(const RankGraph *graph, const RowEdges *edges);
/* The members' entries of their owners' `values`, [the shard's nodes][size]. The caller frees the
 * result. Collective. */
void *halo_fetch(const Halo *halo, const void *values, int64_t size);
void halo_free(Halo *halo);

static inline int32_t halo_index(const Halo *halo, Node id) {
    uint64_t lower = halo->bits[id / 64] & ((UINT64_C(1) << (id % 64)) - 1);
    return halo->before[id / 64] + __builtin_popcountll(lower);
}

#endif
