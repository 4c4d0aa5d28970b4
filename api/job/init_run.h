/* --init: weights suit only the activation and the scaling that they were trained with, so a run
 * takes those too, unless the user chooses others. The calls are collective, with the same status
 * on every rank, and do nothing without --init. */
#ifndef API_JOB_INIT_RUN_H
#define API_JOB_INIT_RUN_H

#include "api/options/options.h"
#include "train/run/trainer.h"

/* Before the options are resolved: gives the model the shape of that run's, unless an option gives
 * it one. A model that cannot be read is left to the calls below, since a resumed run may not need
 * it. Local. */
void init_run_take_shape(OptionValues *training);
/* For a new run, before its options are recorded. */
MUST_CHECK Status init_run_take_options(OptionValues *training);
/* After trainer_new: copies the statistics and the record of train nodes that came from --init into
 * the new run at `folder`. */
MUST_CHECK Status init_run_keep(const TrainOptions *options, const TrainingData *data,
                                const Trainer *trainer, const char *folder);
/* For a run that is resumed, whose --init may be gone once it has a checkpoint. */
MUST_CHECK Status init_run_find_again(TrainOptions *options, const char *folder);
/* Frees the paths that these calls have set. Local. */
void init_run_free(TrainOptions *options);

#endif
