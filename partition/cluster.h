/* Finds communities of bounded size, in time and memory that are linear in the edges. */
#ifndef PARTITION_CLUSTER_H
#define PARTITION_CLUSTER_H

#include "partition/graph.h"

/* What no cluster of several nodes exceeds. */
typedef struct {
    int64_t size, volume;
} ClusterLimits;

/* The limits under which a graph has at least this many clusters. */
ClusterLimits cluster_limits(const Graph *graph, int64_t shares);

/* Clusters that one stage finds and another uses. Zeroed where there are none. */
typedef struct {
    int32_t *cluster_of; /* [nodes] */
    int32_t count;
    int64_t max_size;
} Clusters;

/* Fills cluster_of[nodes] with clusters that are numbered by their first node, and returns their
 * count. The first graph that it contracts has about `max_entries` at most, and each further one
 * half. The result is the same for any number of threads. */
int32_t cluster_graph(const Graph *graph, ClusterLimits limits, int64_t max_entries,
                      int32_t *cluster_of);
/* Clusters the clusters of cluster_of[nodes] in the same way, and returns how many are left. */
int32_t cluster_merge(const Graph *graph, ClusterLimits limits, int64_t max_entries,
                      int32_t *cluster_of, int32_t clusters);

#endif
