/* Orders nodes so that those close in the order share neighbours. Aggregation then finds most
 * source rows in cache. */
#ifndef PARTITION_ORDER_H
#define PARTITION_ORDER_H

#include "partition/cluster.h"

/* The nodes whose rows fit an L2 cache, about. */
enum { ORDER_CLUSTER_SIZE = 1024 };

/* A permutation of a plain graph's nodes, which the caller frees. It is the same for any number of
 * threads. Starts from `found` if those clusters are large enough, and frees them. */
Node *order_nodes(const Graph *graph, Clusters found);

#endif
