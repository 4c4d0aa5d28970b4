/* Node features on their way from the part files to the device. */
#ifndef TRAIN_FEATURES_H
#define TRAIN_FEATURES_H

#include "kernels/device.h"
#include "train/rows.h"

typedef enum { SCALING_NONE, SCALING_ROW, SCALING_STANDARD } ScalingKind;
extern const char *const SCALING_NAMES[]; /* ends with NULL */

typedef struct {
    int kind; /* ScalingKind */
    /* [features] for standard scaling, else NULL. A constant column has a deviation of 1. */
    double *mean, *deviation;
    int32_t *columns; /* [features] where the data has each; NULL where the order is the same */
} Scaling;

/* Takes the statistics, if any, from the train nodes of all ranks. Collective. */
MUST_CHECK Status scaling_fit(Scaling *scaling, int kind, const RankGraph *graph);
void scaling_free(Scaling *scaling);

/* Fills `out` with the scaled features of the order's first rows. Collective. */
MUST_CHECK Status features_load(const Device *device, Tensor out, const RankGraph *graph,
                                const RowOrder *order, const Scaling *scaling);

#endif
