/* The scores that a model gave to the nodes with and without one class, and what follows from their
 * order. Local. */
#ifndef TRAIN_TASK_RANKING_H
#define TRAIN_TASK_RANKING_H

#include <stdbool.h>
#include <stdint.h>

/* Of the negatives, then of the positives: scores as integers of the same order. */
typedef struct {
    uint32_t *keys[2];
    int64_t counts[2];
} Ranking;

Ranking ranking_new(int64_t negatives, int64_t positives);
/* No more than there is room for. */
void ranking_add(Ranking *ranking, float score, bool positive);
/* After the last score, and before the calls below. */
void ranking_sort(Ranking *ranking);
void ranking_free(Ranking *ranking);

/* Ties count half. NaN without positives or without negatives. */
double ranking_roc_auc(const Ranking *ranking);
/* As scikit-learn's, which is 0 without positives. NaN without any score. */
double ranking_average_precision(const Ranking *ranking);

#endif
