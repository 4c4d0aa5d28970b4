/* --normalize-features auto: which columns are far from a size of 1, and what to do about each. */
#ifndef TRAIN_INPUT_SCALING_AUTO_H
#define TRAIN_INPUT_SCALING_AUTO_H

#include "train/input/feature_groups.h"

/* A column becomes (x - centre) / divisor. */
typedef struct {
    double centre, divisor;
    bool standard; /* it is to be standardised instead, and `centre` is roughly its mean */
} ColumnScale;

/* Fills scales[group.width] in one pass over the features, alike on every rank. `split` marks the
 * train nodes, or is NULL where all count as such. Collective. */
MUST_CHECK Status scaling_auto_choose(const RankGraph *graph, FeatureGroup group,
                                      const uint8_t *split, ColumnScale *scales);

#endif
