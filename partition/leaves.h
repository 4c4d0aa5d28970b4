/* Packs the nodes that no edge tells apart: isolated nodes, and leaves, which here are nodes with
 * the same hubs as their only neighbours. Matching and clustering follow edges, so they would carry
 * each of these through every level. */
#ifndef PARTITION_LEAVES_H
#define PARTITION_LEAVES_H

#include "partition/cluster.h"

/* Fills pack_of[nodes] and returns the count of packs. A pack has nodes of one type, within the
 * limits, and any other node is a pack of its own. Where there are few such nodes, and in a
 * contracted graph, nothing is packed. The packs then have the nodes' numbers. */
int32_t leaves_pack(const Graph *graph, ClusterLimits limits, int32_t *pack_of);

#endif
