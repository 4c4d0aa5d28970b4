/* Refuses options that do not fit the data. Local, with the same status on every rank. */
#ifndef TRAIN_RUN_SETTINGS_CHECK_H
#define TRAIN_RUN_SETTINGS_CHECK_H

#include "train/step/settings.h"
#include "train/task/task.h"

/* `data_name` is the input as the user gave it. */
MUST_CHECK Status settings_check(const TrainOptions *options, const Schema *schema,
                                 const Targets *targets, const char *data_name);
/* The part of that which a dry run shares. */
MUST_CHECK Status settings_check_schema(const TrainOptions *options, const Schema *schema,
                                        const char *data_name);

/* The value of a task's option for weights, or NULL. */
const char *settings_loss_weights(const TrainOptions *options, const LossWeighting *weighting);

/* Whether --threshold can be read, whatever the data. */
MUST_CHECK Status settings_check_threshold(const TrainOptions *options);
/* That of --select, unless the task does not offer it. */
Metric settings_select(const TrainOptions *options, const Schema *schema);
/* For options that have passed the checks. */
ScoreRequest settings_score_request(const TrainOptions *options, const Schema *schema);

#endif
