/* A model's edge features: read from the parts, put in its order, filled and scaled. Attention
 * takes them from Shard.edge_attr. For other layers they become each node's mean over its in-edges,
 * which follows its own features or its embedding. Calls that return a status are collective, and
 * it is the same on every rank. */
#ifndef TRAIN_INPUT_EDGE_INPUT_H
#define TRAIN_INPUT_EDGE_INPUT_H

#include "train/input/edge_scaling.h"

/* The columns that the means add, for a model of such data. */
static inline int32_t edge_mean_width(const Schema *data, bool takes_edge_features) {
    return takes_edge_features || data->holds_edge_means ? 0 : data->edge_features;
}

/* Each is [the shard's nodes][the model's edge features], or NULL. */
typedef struct {
    float *of_all, *of_seen; /* the second over the edges that an inductive step sees */
} EdgeMeans;

/* Gives a graph whose edges are still those of its files the raw features that have these names, as
 * its edge_attr and in its schema's count. It then owns its edges, unless there are no names. The
 * last two arguments are for messages. */
MUST_CHECK Status edge_input_read(RankGraph *graph, const StringList *names, const char *data_name,
                                  const char *model_path);
/* Which edges touch no validation or test node. The caller frees *seen whatever the result. */
MUST_CHECK Status edge_input_mark_seen(const RankGraph *graph, bool **seen);
/* Replaces the graph's scaled edge features by the means, with `of_seen` unless `seen` is NULL. A
 * node without such edges gets zeros. `type` is that of the model's rows. Free the means whatever
 * the result. */
MUST_CHECK Status edge_input_average(RankGraph *graph, const bool *seen, ElementType type,
                                     EdgeMeans *means);
void edge_means_free(EdgeMeans *means);

/* For a counted graph: the memory of all this, for a model that is trained on it. Local. */
void edge_input_count(RankGraph *graph, bool takes_edge_features, bool inductive);

#endif
