/* Which nodes have features of one kind: all of them, or those of each type. Calls are local unless
 * they say otherwise.
 */
#ifndef TRAIN_INPUT_FEATURE_GROUPS_H
#define TRAIN_INPUT_FEATURE_GROUPS_H

#include "train/graph/rank_graph.h"

enum { ALL_TYPES = EVERY_TYPE, MOST_KEPT_VALUES = 1 << 26 };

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
/* Widens a view's schema like that, until features_narrow. The caller then sets added.means and
 * added.rows. */
void features_widen(RankGraph *view, int32_t mean_width, int32_t structure_width);
/* Accepts a graph that was not widened. */
void features_narrow(RankGraph *view);
/* A borrowed view without the added features. */
RankGraph features_stored(const RankGraph *graph);

/* Counts the nonzero features of a graph that was just loaded, where its manifest has not.
 * Collective. */
MUST_CHECK Status features_count_entries(RankGraph *graph);
/* Whether rows of this width, with so many entries in all, are best held sparse. */
bool rows_suit_sparse(int64_t rows, int64_t width, int64_t entries);
/* The same of a group's stored features with further entries, and alike on every rank. False for a
 * counted graph whose manifest does not tell. */
bool feature_group_is_sparse(const PartSet *set, FeatureGroup group, int64_t further_entries);
int64_t feature_group_nodes(const PartSet *set, FeatureGroup group); /* on all ranks */

/* For a graph that many models will read: keeps its features in memory, unless they are large or go
 * by type. Collective. */
MUST_CHECK Status features_keep(RankGraph *graph);
/* Hands `visit` the stored features of the group's nodes in the shard. The graph has no added
 * ones. */
MUST_CHECK Status feature_group_scan(const RankGraph *graph, FeatureGroup group,
                                     FeatureVisitor *visit, void *context);
/* The same with sparse rows, which `visit` must not change. */
MUST_CHECK Status feature_group_scan_sparse(const RankGraph *graph, FeatureGroup group,
                                            SparseFeatureVisitor *visit, void *context);
/* Whether a sparse row has this indicator of a missing value, which may be -1 for none. */
bool row_marks_gap(const SparseRows *rows, int64_t row, int32_t indicator);

#endif
