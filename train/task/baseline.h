/* The best constant answer: the same class or labels for every node. Local. */
#ifndef TRAIN_TASK_BASELINE_H
#define TRAIN_TASK_BASELINE_H

#include "train/task/labels.h"

/* The test scores of the answer that does best by `select` on the train and validation nodes. Its
 * loss is that of their frequencies as probabilities. `metrics` are those to report. */
Scores baseline_scores(const EvalLabels *true_labels, Metric select, unsigned metrics);

#endif
