/* Which nodes have features of one kind: all of them, or those of each type. Calls are local unless
 * they say otherwise.
 */
#ifndef TRAIN_INPUT_FEATURE_GROUPS_H
#define TRAIN_INPUT_FEATURE_GROUPS_H

#include "train/graph/rank_graph.h"

enum { ALL_TYPES = -1, MOST_KEPT_VALUES = 1 << 26 };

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

/* A view of the data in which every node has `width` more features. It borrows all but its
 * type_features, which the caller frees. */
Schema schema_widened(const Schema *schema, int32_t width);
/* Widens a view's schema like that, until features_narrow. The caller then sets added.rows. */
void features_widen(RankGraph *view, int32_t width);
/* Accepts a graph that was not widened. */
void features_narrow(RankGraph *view);
/* A borrowed view without the added features. */
RankGraph features_stored(const RankGraph *graph);

/* For a graph that many models will read: keeps its features in memory, unless they are large or go
 * by type. Collective. */
MUST_CHECK Status features_keep(RankGraph *graph);
/* Hands `visit` the stored features of the group's nodes in the shard. The graph has no added
 * ones. */
MUST_CHECK Status feature_group_scan(const RankGraph *graph, FeatureGroup group,
                                     FeatureVisitor *visit, void *context);

#endif
