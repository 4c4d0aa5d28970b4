/* The project's one door to METIS. */
#ifndef PARTITION_KWAY_H
#define PARTITION_KWAY_H

#include "partition/graph.h"

/* Fills part_of[nodes] so that few edges of a plain graph are cut, and the parts are near equal
 * both in nodes and in the sum of loads[nodes]. Balance is an aim, not a promise: parts may even be
 * empty. Takes any number of parts, and refuses a graph too large for METIS's indices. */
MUST_CHECK Status kway_partition(const Graph *graph, const int32_t *loads, int32_t parts,
                                 int64_t seed, int32_t *part_of);

#endif
