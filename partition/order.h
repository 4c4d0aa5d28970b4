/* Orders nodes so that those close in the order share neighbours. Aggregation then finds most
 * source rows in cache. */
#ifndef PARTITION_ORDER_H
#define PARTITION_ORDER_H

#include "partition/graph.h"

/* A permutation of a plain graph's nodes, which the caller frees. It depends on the graph alone. */
Node *order_nodes(const Graph *graph);

#endif
