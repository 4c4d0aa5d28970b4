/* What needs the scores themselves, and not just predictions: ranking metrics. The
 * ranks all-gather a few classes at a time, and each sorts its share of those.
 *
 * `scores` is [rows, classes] on the host, of which true_labels->own_rows count. Unless local,
 * calls are collective, and give every rank the same result. */
#ifndef TRAIN_TASK_CLASS_SCORES_H
#define TRAIN_TASK_CLASS_SCORES_H

#include "train/task/labels.h"

/* Adds what ranking takes to the counter, which may be NULL. Local. */
void class_scores_count(const EvalLabels *true_labels, MemoryCounter *counter);

/* NaN where it is not defined. */
typedef struct {
    double roc_auc, average_precision;
} RankingScores;

/* Fills [classes] for each split. The logits become ClassRules' scores. */
void class_scores_rank(const EvalLabels *true_labels, float *scores,
                       RankingScores *const by_class[SPLIT_COUNT]);
/* The first class that counts in a mean. Local. */
int32_t class_scores_first(const Schema *schema);
/* The means over the classes where they are defined. Local. */
RankingScores class_scores_mean(const Schema *schema, const RankingScores *by_class);

#endif
