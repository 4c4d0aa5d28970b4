/* The points of a ROC curve and of a precision-recall curve. Local. */
#ifndef TRAIN_TASK_CURVES_H
#define TRAIN_TASK_CURVES_H

#include "base/json.h"
#include "train/task/histogram.h"

extern const Binning CURVE_BINNING;

/* Adds `curves` to an open object, from one histogram: null without positives or negatives. */
void curves_to_json(const Histograms *histogram, Json *json);

#endif
