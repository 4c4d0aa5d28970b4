/* Refuses options that do not fit the data. Local, with the same status on every rank. */
#ifndef TRAIN_RUN_SETTINGS_CHECK_H
#define TRAIN_RUN_SETTINGS_CHECK_H

#include "train/graph/targets.h"
#include "train/step/settings.h"

/* `data_name` is the input as the user gave it. */
MUST_CHECK Status settings_check(const TrainOptions *options, const Schema *schema,
                                 const Targets *targets, const char *data_name);
/* The part of that which a dry run shares. */
MUST_CHECK Status settings_check_schema(const TrainOptions *options, const Schema *schema,
                                        const char *data_name);

#endif
