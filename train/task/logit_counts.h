/* Counts the logits of one split's nodes into histograms. They come from the device a few rows at
 * a time, so that neither side holds a second copy. */
#ifndef TRAIN_TASK_LOGIT_COUNTS_H
#define TRAIN_TASK_LOGIT_COUNTS_H

#include "train/task/histogram.h"
#include "train/task/labels.h"

typedef struct {
    Engine *engine;
    const EvalLabels *true_labels;
    /* This rank's evaluated nodes, by split: their places in true_labels, and their rows. */
    int64_t starts[SPLIT_COUNT + 1];
    int64_t *nodes;
    Tensor rows;
    int64_t chunk_rows;
    float *chunk; /* [chunk_rows, classes] */
} LogitCounter;

/* The arguments outlive it. Local, as is the next. */
LogitCounter logit_counter_new(Engine *engine, const EvalLabels *true_labels);
void logit_counter_free(LogitCounter *counter);

/* The shape of the device's scratch that counting needs. */
Tensor logit_counter_scratch(const LogitCounter *counter);

/* Fills a histogram for each class from class_scores_first on, or one for them all. A score is a
 * label's logit, the log-odds of the second of two classes, or the logarithm of a class's
 * probability. Collective, and not for a trace. */
void logit_counter_fill(const LogitCounter *counter, Tensor logits, Tensor scratch, Split split,
                        Histograms *histograms);

#endif
