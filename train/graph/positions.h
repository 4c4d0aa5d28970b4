/* Numbers a subset of the nodes in the dataset's order, whatever the ranks. */
#ifndef TRAIN_GRAPH_POSITIONS_H
#define TRAIN_GRAPH_POSITIONS_H

#include "train/graph/rank_graph.h"

/* Each rank gives its members, nodes[count] of its shard, and gets positions[count]. Returns the
 * number of members on all ranks. Collective. */
int64_t positions_in_subset(const RankGraph *graph, const int32_t *nodes, int64_t count,
                            int32_t *positions);

#endif
