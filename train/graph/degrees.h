/* The degrees of a shard's nodes in the whole graph. */
#ifndef TRAIN_GRAPH_DEGREES_H
#define TRAIN_GRAPH_DEGREES_H

#include "train/graph/rank_graph.h"

/* Each gives [the shard's nodes] sums of weights, or counts of edges where `weights`, which is [the
 * shard's edges], is NULL. The caller frees the result. The first is local, the second collective.
 */
double *degrees_in(const Shard *shard, const float *weights);
double *degrees_out(const RankGraph *graph, const float *weights);

#endif
