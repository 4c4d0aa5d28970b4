/* What --class-weight and --pos-weight come to. */
#ifndef TRAIN_TASK_LOSS_WEIGHTS_H
#define TRAIN_TASK_LOSS_WEIGHTS_H

#include "train/graph/targets.h"

/* How a task's loss takes weights. */
typedef struct {
    const char *option; /* without its dashes; NULL where it takes none */
    const char *weighed,
        *outputs; /* for messages: what has a weight, and what they are listed by */
    /* For a class with both positives and negatives, among `present` classes with positives. */
    double (*balanced)(double positives, double negatives, double present);
    bool one_for_all; /* a single number may stand for the list */
    bool is_mean;     /* the loss is a weighted mean over the nodes, so that only ratios count */
} LossWeighting;

typedef struct {
    float *values;  /* [classes], or NULL where none are given; the caller frees it */
    double divisor; /* of the sum of the train nodes' losses, over all ranks */
    bool is_mean;   /* a node adds the weight of its class to that, and not its known labels */
} LossWeights;

/* `text` is the option's value, or NULL. Local, with the same status on every rank. */
MUST_CHECK Status loss_weights_find(LossWeights *weights, const LossWeighting *weighting,
                                    const char *text, int32_t classes, const Targets *targets);

#endif
