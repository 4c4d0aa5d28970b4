/* Training, on the whole graph or on batches. The calls that return a status are collective, and
 * it is the same on every rank. */
#ifndef TRAIN_RUN_TRAINER_H
#define TRAIN_RUN_TRAINER_H

#include "train/graph/targets.h"
#include "train/input/scaling.h"
#include "train/model/node_record.h"
#include "train/run/summary.h"
#include "train/step/settings.h"

typedef struct Trainer Trainer;

/* Reads this rank's parts and makes the plans: all that can fail through bad input. `data_name` is
 * the input as the user gave it. The options outlive the trainer, and their seed may change between
 * runs. Free the trainer whatever the result. */
MUST_CHECK Status trainer_new(Engine *engine, const TrainOptions *options, const char *parts_path,
                              const char *data_name, Trainer **trainer);
/* Trains from the start, or from the checkpoint of a folder that is reentered, and fills the
 * folder. Returns STATUS_STOPPED after a stop on request. Free the summary whatever the result. */
MUST_CHECK Status trainer_run(Trainer *trainer, RunFolder *folder, double preparation_seconds,
                              Summary *summary);
const Targets *trainer_targets(const Trainer *trainer);
const Scaling *trainer_scaling(const Trainer *trainer);
const NodeRecord *trainer_init_nodes(const Trainer *trainer); /* rank 0's */
const Schema *trainer_schema(const Trainer *trainer);
const Fingerprint *trainer_fingerprint(const Trainer *trainer); /* of the data */
/* Accepts NULL. */
void trainer_free(Trainer *trainer);

#endif
