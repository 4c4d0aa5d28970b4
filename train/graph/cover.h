/* A minimum vertex cover of a bipartite graph. Local. */
#ifndef TRAIN_GRAPH_COVER_H
#define TRAIN_GRAPH_COVER_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    int32_t lefts, rights;
    const int64_t *offsets;   /* [lefts + 1] ranges of `neighbors` */
    const int32_t *neighbors; /* each below `rights` */
} Bipartite;

/* Sets left_chosen[lefts] and right_chosen[rights]. Of all minimum covers, it is the one with the
 * most left vertices, so it does not depend on the order of the edges. */
void cover_find(const Bipartite *graph, bool *left_chosen, bool *right_chosen);

#endif
