/* Improves a partition by moving single nodes. */
#ifndef PARTITION_REFINE_H
#define PARTITION_REFINE_H

#include "partition/graph.h"

/* Lowers a plain graph's halos, or with many parts its cut. No move takes a part out of balance, or
 * further out, in nodes, in those of a type or in the sum of loads[nodes]. */
void refine_partition(const Graph *graph, const int32_t *loads, int32_t parts, int32_t *part_of);

/* The sum of all parts' halos, with the edges taken as undirected. */
int64_t refine_count_halos(const Graph *graph, const int32_t *part_of);

/* The memory that refining takes. */
int64_t refine_bytes(int64_t nodes, int64_t entries, int32_t parts);

#endif
