/* What --class-weight and --pos-weight come to. */
#ifndef TRAIN_TASK_LOSS_WEIGHTS_H
#define TRAIN_TASK_LOSS_WEIGHTS_H

#include "train/graph/targets.h"
#include "train/step/settings.h"

typedef struct {
    float *values;  /* [classes], or NULL where neither option is given; the caller frees it */
    double divisor; /* of the sum of the train nodes' losses, over all ranks */
} LossWeights;

/* Collective, with the same status on every rank. */
MUST_CHECK Status loss_weights_find(LossWeights *weights, const TrainOptions *options,
                                    const RankGraph *graph, const Targets *targets);

#endif
