/* --normalize-features quantile: a piecewise linear map for each column, which gives the train
 * nodes' values a normal distribution as far as their ties allow. */
#ifndef TRAIN_INPUT_SCALING_QUANTILE_H
#define TRAIN_INPUT_SCALING_QUANTILE_H

#include "train/input/feature_groups.h"

enum { MOST_QUANTILES = 256 };

/* Each array is [columns][count], and no row falls. A value beyond the ends counts as the end. */
typedef struct {
    int64_t count;
    float *values, *scores;
} Quantiles;

/* With zeros. Free them whatever the result. Local. */
MUST_CHECK Status quantiles_open(Quantiles *quantiles, int64_t columns, int64_t count);
void quantiles_free(Quantiles *quantiles);
/* How many each of so many columns gets. */
int64_t quantiles_count(int64_t columns);
/* For a counted graph without added features: the most that fitting and keeping them takes. */
void quantiles_count_memory(const RankGraph *graph);

/* Fills the group's rows in one pass over the features, alike on every rank. `split` marks the
 * train nodes, or is NULL where all count as such. Collective. */
MUST_CHECK Status quantiles_fit(const Quantiles *quantiles, const RankGraph *graph,
                                FeatureGroup group, const uint8_t *split);
float quantiles_score(const Quantiles *quantiles, int64_t column, float value);

#endif
