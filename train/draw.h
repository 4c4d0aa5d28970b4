/* Draws neighbours. A node's sample is a function of the key and its place in the dataset, so it is
 * the same on any number of ranks and threads. Local, on any thread. */
#ifndef TRAIN_DRAW_H
#define TRAIN_DRAW_H

#include "train/rows.h"

enum { ALL_NEIGHBOURS = -1 };

/* Fills chosen[count] with distinct numbers below `bound`, rising. All such sets are equally
 * likely. */
void draw_distinct(uint64_t key, int32_t bound, int32_t count, int32_t *chosen);

/* What all draws from one graph for one kind of layer share. */
typedef struct {
    const Shard *shard;
    LayerKind kind;
    /* [the shard's nodes] where layers add their own loops: the place of the graph's loop among the
     * node's in-edges, or their number. */
    int32_t *loop_places;
} Urn;

Urn urn_make(const Shard *shard, LayerKind kind);
void urn_free(Urn *urn);

/* Up to `fanout` in-edges for each of nodes[count], without replacement and in their own order. For
 * GCN they weigh as much more as they are fewer. Free the result with drawn_free. */
RowEdges urn_draw(const Urn *urn, uint64_t key, int32_t fanout, const int32_t *nodes,
                  int32_t count);
void drawn_free(RowEdges *edges);

#endif
