/* Which of a rank's nodes have a row in a plan's tensors, and the edges that lead to those rows. */
#ifndef TRAIN_GRAPH_ROWS_H
#define TRAIN_GRAPH_ROWS_H

#include "train/graph/rank_graph.h"

/* Nodes only ever join at the end, so a layer's targets are the first rows of its sources. */
typedef struct {
    int32_t count;
    int32_t *node; /* [count] indices in the shard; NULL where they are only counted */
    int32_t *row;  /* [the shard's nodes]; -1 for a node without a row */
    int level;     /* of counted rows */
} RowOrder;

RowOrder rows_empty(const Shard *shard);
/* Appends the nodes marked in `chosen`, or all if that is NULL, keeping the shard's order. */
void rows_add(RowOrder *order, const Shard *shard, const bool *chosen);
/* Appends the sources of every rank's rows. Collective. */
void rows_add_sources(RowOrder *order, const RankGraph *graph);
/* For a counted graph, in the place of rows_add: the rows are now those of the level. */
void rows_count(RowOrder *order, const RankCounts *counts, int level);
/* Puts the rows from `first` on into the shard's order, which keeps each cluster together. */
void rows_sort(RowOrder *order, int32_t first);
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
    const int64_t *offsets; /* ranges of the other four */
    const Node *sources;    /* set ids */
    const float *weights;   /* or NULL */
    const uint16_t *types;  /* or NULL */
    const int64_t *origins; /* a sample's places in the shard's edges, for features; else NULL */
} RowEdges;

RowEdges rows_edges(const RowOrder *order, const Shard *shard, int32_t rows);

/* Points to where a row's edges start, and next to where they end. */
static inline const int64_t *row_range(const RowEdges *edges, int32_t row) {
    return edges->offsets + (edges->node != NULL ? edges->node[row] : row);
}

#endif
