/* Chooses thresholds from histograms of scores. A class is predicted where its score is above its
 * threshold. Local. */
#ifndef TRAIN_TASK_THRESHOLDS_H
#define TRAIN_TASK_THRESHOLDS_H

#include "train/task/histogram.h"
#include "train/task/metrics.h"

/* For so many histograms. */
Binning thresholds_binning(int32_t count);

/* Fills thresholds[labels] from a histogram of each label's logits: for macro-F1 if that is the
 * metric, and otherwise for micro-F1. */
void thresholds_of_labels(const Histograms *histograms, Metric select, float *thresholds);

/* Fills thresholds[2] from a histogram of the second class's log-odds: with 0, and the log-odds
 * above which that class is predicted. It is chosen for accuracy if that or micro-F1 is the metric,
 * and otherwise for macro-F1. */
void thresholds_of_two_classes(const Histograms *histogram, Metric select, float *thresholds);

#endif
