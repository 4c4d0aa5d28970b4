/* The nodes that a run learns from and is scored on: those of a split with a known label. */
#ifndef TRAIN_GRAPH_TARGETS_H
#define TRAIN_GRAPH_TARGETS_H

#include "data/target_scale.h"
#include "train/graph/rank_graph.h"

typedef struct {
    int64_t positive, negative;
} LabelCounts;

typedef struct {
    bool *trained, *evaluated; /* [the shard's nodes] */
    /* Over all ranks: such nodes, and their known labels, which a mean loss is divided by. */
    int64_t nodes[SPLIT_COUNT], labels[SPLIT_COUNT];
    LabelCounts *counts[SPLIT_COUNT]; /* [classes] each: the nodes that have it, and that lack it */
    TargetScale scale; /* of a regression: by the train nodes, unless --init has replaced it */
} Targets;

/* Refuses data with nothing to train on. left_out[the shard's nodes] count as outside the split.
 * Collective. Free the targets whatever the result. */
MUST_CHECK Status targets_find(Targets *targets, const RankGraph *graph, const bool *left_out,
                               const char *data_name);
/* Of a regression's known values in one split: each target's mean, and the sum of the squared
 * distances from that. Both are [classes], and 0 without values. Collective. */
void targets_find_moments(const Targets *targets, const RankGraph *graph, Split split,
                          double *means, double *variations);
void targets_free(Targets *targets);

#endif
