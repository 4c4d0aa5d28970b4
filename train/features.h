/* Node features on their way from the part files to the device. */
#ifndef TRAIN_FEATURES_H
#define TRAIN_FEATURES_H

#include "kernels/device.h"
#include "train/rows.h"

typedef enum { SCALING_NONE, SCALING_ROW, SCALING_STANDARD } ScalingKind;
extern const char *const SCALING_NAMES[]; /* ends with NULL */

enum { ALL_TYPES = -1 };

/* The nodes that have the same features: all, or those of one type. */
typedef struct {
    int32_t type; /* or ALL_TYPES */
    int32_t width;
    int64_t first_column; /* among those of all groups */
} FeatureGroup;

int feature_group_count(const Schema *schema);
FeatureGroup feature_group(const Schema *schema, int index);
int64_t feature_columns(const Schema *schema);
/* A borrowed view of the data, whose features fall into groups as those of `trained` do. */
static inline Schema schema_grouped_like(const Schema *data, const Schema *trained) {
    Schema view = *data;
    view.features = trained->features;
    return view;
}
/* Whether some nodes have none. */
bool schema_lacks_features(const Schema *schema);

typedef struct {
    int kind; /* ScalingKind */
    /* [feature_columns] for standard scaling, else NULL. A constant column has a deviation of 1. */
    double *mean, *deviation;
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
 * all its nodes. Collective. */
MUST_CHECK Status scaling_fit(Scaling *scaling, int kind, const RankGraph *graph);
/* Once the features are loaded: tells of a column so large that training will hardly work. */
void scaling_notice_large(const Scaling *scaling, const Schema *schema);
void scaling_free(Scaling *scaling);

/* Fills `out` with the scaled features of a group: node i's go to row places[i], where there is
 * such a row. The group's own width does not count. Collective. */
MUST_CHECK Status features_load(const Device *device, Tensor out, const RankGraph *graph,
                                FeatureGroup group, const int32_t *places, const Scaling *scaling);

#endif
