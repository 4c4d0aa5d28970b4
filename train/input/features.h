/* Node features on their way from the part files to the device. */
#ifndef TRAIN_INPUT_FEATURES_H
#define TRAIN_INPUT_FEATURES_H

#include "kernels/device.h"
#include "train/input/scaling.h"
#include "train/plan/input_rows.h"

/* Fills `out` with the scaled features of a group: node i's go to row places[i], where there is
 * such a row. The graph's added features follow them, unscaled. The group's own width does not
 * count. Collective. */
MUST_CHECK Status features_load(const Device *device, Tensor out, const RankGraph *graph,
                                FeatureGroup group, const int32_t *places, const Scaling *scaling);

/* In these two, the group's width is the model's, with the added features. For a counted graph the
 * scaling has only a kind, which may be auto. */

/* Whether the scaled features are best held sparse, where that adds the work of so many further
 * entries. Alike on every rank, and on any number of them. Local. */
bool features_stay_sparse(const RankGraph *graph, FeatureGroup group, const Scaling *scaling,
                          int64_t further_entries);
/* As features_load, for all of the group's nodes in the shard, whose places it sets. Free the table
 * whatever the result. */
MUST_CHECK Status features_load_sparse(const Engine *engine, SparseTable *table,
                                       const RankGraph *graph, FeatureGroup group, int32_t *places,
                                       const Scaling *scaling);
/* For a counted graph: what a pass over the stored features takes. */
void features_count_scan(const RankGraph *graph);

#endif
