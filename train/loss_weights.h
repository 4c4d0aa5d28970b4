/* What --class-weight and --pos-weight come to. */
#ifndef TRAIN_LOSS_WEIGHTS_H
#define TRAIN_LOSS_WEIGHTS_H

#include "train/settings.h"
#include "train/targets.h"

typedef struct {
    float *values;  /* [classes], or NULL where neither option is given; the caller frees it */
    double divisor; /* of the sum of the train nodes' losses, over all ranks */
} LossWeights;

/* Collective, with the same status on every rank. */
MUST_CHECK Status loss_weights_find(LossWeights *weights, const TrainOptions *options,
                                    const RankGraph *graph, const Targets *targets);

#endif
