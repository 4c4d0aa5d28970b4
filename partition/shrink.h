/* Partitions a graph that is too large for METIS: clusters it, and gives METIS the clusters. */
#ifndef PARTITION_SHRINK_H
#define PARTITION_SHRINK_H

#include "partition/cluster.h"

/* As kway_partition, for a plain graph of any size that is not trivial. The result still wants
 * balancing and refining, and is the same for any number of threads. *found gets the first level of
 * clusters, for order_nodes. */
MUST_CHECK Status shrink_partition(const Graph *graph, const int32_t *loads, int32_t parts,
                                   int64_t seed, int32_t *part_of, Clusters *found);

/* The most that METIS is given for a graph of this size. */
GraphSize shrunk_size(GraphSize size, int32_t parts);

#endif
