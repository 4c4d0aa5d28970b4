/* Offers each node of a graph a move to another group. Threads choose the moves of a batch of nodes
 * while nothing changes, and one thread then makes them in order. The batches follow from the graph
 * alone, so the result is the same for any number of threads. */
#ifndef PARTITION_SWEEP_H
#define PARTITION_SWEEP_H

#include "partition/ties.h"

enum { STAY = -1 };

typedef struct {
    /* The group that the node wants, or STAY. Changes nothing but `ties`, which comes empty. */
    int32_t (*choose)(const void *state, Node node, Ties *ties);
    /* Makes the move if it is still good, and returns what that gained; else 0. */
    double (*move)(void *state, Node node, int32_t to);
    void *state;
    const int32_t *group_of; /* [nodes], which `choose` reads for the neighbours */
} Mover;

/* Sweeps until one gains less than `enough`, at most `max_sweeps` times. `label` is for progress.
 */
void sweep_until_settled(const Graph *graph, const Mover *mover, int max_sweeps, double enough,
                         const char *label);

#endif
