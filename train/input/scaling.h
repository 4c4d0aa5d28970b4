/* --normalize-features: the statistics that a model keeps of its features, and their use. */
#ifndef TRAIN_INPUT_SCALING_H
#define TRAIN_INPUT_SCALING_H

#include "train/input/scaling_quantile.h"

typedef enum {
    SCALING_NONE,
    SCALING_ROW,
    SCALING_STANDARD,
    SCALING_QUANTILE,
    SCALING_AUTO
} ScalingKind;
extern const char *const SCALING_NAMES[]; /* ends with NULL */

static inline bool scaling_has_statistics(int kind) {
    return kind == SCALING_STANDARD || kind == SCALING_QUANTILE;
}

typedef struct {
    int kind; /* ScalingKind, never auto */
    /* [feature_columns] for standard scaling, else NULL. One that auto leaves alone has a mean of 0
     * and a deviation of 1. */
    double *mean, *deviation;
    Quantiles quantiles; /* of [feature_columns] for that kind, else zeroed */
    /* [column_maps] where the data has each of the model's features; NULL where the order is the
     * same. There is a map for each of the data's node types, or one where the data and the model
     * both have one set of features for all nodes. Training has none. */
    int32_t **columns;
    int32_t column_maps;
    /* [feature_columns] in training without scaling, else NULL: loading notes each column's mean
     * absolute value here. */
    double *sizes;
} Scaling;

/* Takes the statistics, if any, from the train nodes of all ranks; for a type that has none, from
 * all its nodes. Auto becomes none where it changes no column, and else standard. Collective. */
MUST_CHECK Status scaling_fit(Scaling *scaling, int kind, const RankGraph *graph);
/* The same, where messages call the columns `plural`. */
MUST_CHECK Status scaling_fit_named(Scaling *scaling, int kind, const RankGraph *graph,
                                    const char *plural);
/* Once the features are loaded: tells of a column so large that training will hardly work. */
void scaling_notice_large(const Scaling *scaling, const Schema *schema);
/* In place, for a row whose first feature is column `first` among those of all groups. */
void scaling_apply(const Scaling *scaling, int64_t first, float *row, int64_t features);
/* The same for some entries of such a row. The others are 0, and must be of columns that keep it.
 */
void scaling_apply_entries(const Scaling *scaling, int64_t first, const int32_t *columns,
                           float *values, int64_t count);
/* Of a column among those of all groups. */
bool scaling_keeps_zero(const Scaling *scaling, int64_t column);
void scaling_free(Scaling *scaling);

#endif
