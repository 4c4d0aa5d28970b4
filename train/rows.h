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

static inline void rows_add_node(RowOrder *order, int32_t node) {
    if (order->row[node] < 0) {
        order->row[node] = order->count;
        order->node[order->count++] = node;
    }
}

/* The in-edges of some rows: all that the shard has, or a sample. It borrows its arrays. */
typedef struct {
    int32_t rows;
    const int32_t *node;    /* [rows] the place of each in `offsets`; NULL where that is the row */
    const int64_t *offsets; /* ranges of the other three */
    const Node *sources;    /* set ids */
    const float *weights;   /* or NULL */
    const uint16_t *types;  /* or NULL */
} RowEdges;

RowEdges rows_edges(const RowOrder *order, const Shard *shard, int32_t rows);

/* Points to where a row's edges start, and next to where they end. */
static inline const int64_t *row_range(const RowEdges *edges, int32_t row) {
    return edges->offsets + (edges->node != NULL ? edges->node[row] : row);
}

/* The distinct remote sources of some rows, numbered by rising set id, and what others want. */
typedef struct {
    uint64_t *bits;          /* one per set id; NULL on one rank */
    int32_t *before;         /* per word of `bits`: the members in earlier words */
    Node *members;           /* their set ids, until they are requested */
    int64_t *receive_starts; /* [ranks + 1] ranges of members, by owner */
    int64_t *send_starts;    /* [ranks + 1] ranges of `requested`, by asker */
    int32_t *requested;      /* indices in the shard */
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
