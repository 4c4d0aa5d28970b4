/* The weights of some nodes' edges, summed by the group at their other end. Its size follows the
 * groups met, not the graph, so each thread can have one. */
#ifndef PARTITION_TIES_H
#define PARTITION_TIES_H

#include "partition/graph.h"

typedef struct {
    int32_t group;
    float weight;
} Tie;

/* A zeroed one is empty. */
typedef struct {
    Tie *slots;     /* [1 << bits] open addressing; a free slot has the weight 0 */
    uint32_t *used; /* [count] slots, in the order met */
    int64_t count;
    int bits;
} Ties;

void ties_add_edges(Ties *ties, const Graph *graph, Node node, const int32_t *group_of);
void ties_add(Ties *ties, int32_t group, float weight);
/* 0 where there is no edge to the group. */
float ties_weight(const Ties *ties, int32_t group);
void ties_clear(Ties *ties);
void ties_free(Ties *ties);

/* For a loop that jumps between rows: asks the cache for the groups of the
 * neighbours of `next`, for the row of `soon`, and for where that of `later` is. */
void ties_prefetch(const Graph *graph, const int32_t *group_of, Node next, Node soon, Node later);

static inline Tie ties_at(const Ties *ties, int64_t index) {
    return ties->slots[ties->used[index]];
}

#endif
