/* Several seeds on one load of the data. */
#ifndef TRAIN_RUN_RUNS_H
#define TRAIN_RUN_RUNS_H

#include "train/run/trainer.h"

/* Trains options->runs seeds, each in a run folder of its own inside `folder`, then writes and
 * prints their mean and deviation. Seeds that an earlier job finished are kept. `options` are the
 * trainer's. Collective, with the same status on every rank. */
MUST_CHECK Status runs_train(Trainer *trainer, const TrainingData *data, TrainOptions *options,
                             const RunFolder *folder, double preparation_seconds);

#endif
