/* Puts another of the data's splits in use. The calls are collective, with the same status on every
 * rank. The set's counts stay those of its files. */
#ifndef TRAIN_GRAPH_SPLIT_CHOICE_H
#define TRAIN_GRAPH_SPLIT_CHOICE_H

#include "train/graph/rank_graph.h"

/* Fills the shard's split with one that the data has, and notes that in the set's schema. `name` is
 * the data's, for messages. */
MUST_CHECK Status split_choice_take(RankGraph *graph, int64_t index, const char *name);
/* For a prediction: takes the split that train --splits gave the model, where the data has it. With
 * `is_needed`, it tells which split that leaves in use. */
MUST_CHECK Status split_choice_follow(RankGraph *graph, const Splits *trained, bool is_needed,
                                      const char *name);

#endif
