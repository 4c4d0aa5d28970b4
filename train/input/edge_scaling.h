/* What a model keeps of its edge features, so that they mean the same on another graph. */
#ifndef TRAIN_INPUT_EDGE_SCALING_H
#define TRAIN_INPUT_EDGE_SCALING_H

#include "train/input/scaling.h"

/* Zeroed for a model without edge features. */
typedef struct {
    StringList names;
    float *fills; /* [names.count] what stands for a missing value */
    Scaling scaling;
} EdgeScaling;

/* For the raw edge_attr of a graph, whose names are set already. The statistics are those of the
 * edges that `counts` marks, or of all where no rank has such an edge. `kind` is a ScalingKind, and
 * row stands for auto here. Collective, with the same status on every rank. */
MUST_CHECK Status edge_scaling_fit(EdgeScaling *edges, int kind, const RankGraph *graph,
                                   const bool *counts);
/* The most that this takes on a rank with so many edges. */
int64_t edge_scaling_fit_bytes(int64_t edges, int64_t width);
/* Fills and scales rows[count][names.count] in place. */
void edge_scaling_apply(const EdgeScaling *edges, float *rows, int64_t count);
void edge_scaling_free(EdgeScaling *edges);

#endif
