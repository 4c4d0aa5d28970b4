/* Says in words whether a model is any good. Local. */
#ifndef TRAIN_RUN_VERDICT_H
#define TRAIN_RUN_VERDICT_H

#include "base/text.h"
#include "train/task/metrics.h"

/* Whole sentences that set the headline test score beside those of the best constant answer and of
 * the model without the graph. `summary` is a summary.json, of one run or of a series, or NULL. The
 * list is empty where there is nothing to compare. Free it with strings_free. */
StringList verdict_of(JsonValue summary);

/* The metric that they speak of: the one that selected the model, or for the loss micro-F1 or
 * R2. */
Metric verdict_metric(JsonValue summary);

/* Prints them as results. */
void verdict_print(JsonValue summary);

#endif
