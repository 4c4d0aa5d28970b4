/* Makes a smaller graph, with one node for each group of a larger one. */
#ifndef PARTITION_CONTRACT_H
#define PARTITION_CONTRACT_H

#include "partition/graph.h"

/* group_of[nodes] is below `groups`. Random edges and hubs join nearly every group to every other,
 * so the result has at most `max_entries`, and one more for each group. Where that is too few a
 * group keeps its heaviest edges, and the other end may not list them. */
Graph graph_contract(const Graph *graph, const int32_t *group_of, int32_t groups,
                     int64_t max_entries);

/* The entries that the first contraction of a plain graph may have. Each further one gets half. */
int64_t contract_allowance(int64_t entries);

/* As graph_contract, but an edge weighs the halo nodes that cutting it would make: the nodes of
 * either group with a neighbour in the other. The result is symmetric, with up to twice the
 * entries. */
Graph graph_contract_halos(const Graph *graph, const int32_t *group_of, int32_t groups,
                           int64_t max_entries);

#endif
