/* Finds communities of bounded size, in time and memory that are linear in the edges. */
#ifndef PARTITION_CLUSTER_H
#define PARTITION_CLUSTER_H

#include "partition/graph.h"

/* Fills cluster_of[nodes] with clusters that are numbered by their first node, and returns their
 * count. No cluster of several nodes has a size above `max_size`. The result depends on the graph
 * alone. */
int32_t cluster_graph(const Graph *graph, int64_t max_size, int32_t *cluster_of);

#endif
