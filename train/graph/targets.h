/* The nodes that a run learns from and is scored on: those of a split with a known label. */
#ifndef TRAIN_GRAPH_TARGETS_H
#define TRAIN_GRAPH_TARGETS_H

#include "train/graph/rank_graph.h"

typedef struct {
    int64_t positive, negative;
} LabelCounts;

typedef struct {
    bool *trained, *evaluated; /* [the shard's nodes] */
    /* Over all ranks: such nodes, and their known labels, which a mean loss is divided by. */
    int64_t nodes[SPLIT_COUNT], labels[SPLIT_COUNT];
    LabelCounts *counts[SPLIT_COUNT]; /* [classes] each: the nodes that have it, and that lack it */
} Targets;

/* Refuses data with nothing to train on. left_out[the shard's nodes] count as outside the split.
 * Collective. Free the targets whatever the result. */
MUST_CHECK Status targets_find(Targets *targets, const RankGraph *graph, const bool *left_out,
                               const char *data_name);
void targets_free(Targets *targets);

#endif
