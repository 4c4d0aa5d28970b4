/* Training, on the whole graph or on batches. The calls that return a status are collective, and
 * it is the same on every rank. */
#ifndef TRAIN_RUN_TRAINER_H
#define TRAIN_RUN_TRAINER_H

#include "train/input/inputs.h"
#include "train/input/scaling.h"
#include "train/run/summary.h"
#include "train/run/training_data.h"

typedef struct Trainer Trainer;

/* Of a model with a plain input. */
DenseUse trainer_dense_use(const TrainOptions *options);

/* Makes the model and the plans: all that can fail through bad input. The options and the data
 * outlive the trainer, and the seed may change between runs. The data's last trainer takes its
 * edges, and so can free them. Free the trainer whatever the result. */
MUST_CHECK Status trainer_new(Engine *engine, const TrainOptions *options, TrainingData *data,
                              bool takes_edges, Trainer **trainer);
/* Trains from the start, or from the checkpoint of a folder that is reentered, and fills the
 * folder. Returns STATUS_STOPPED after a stop on request. Free the summary whatever the result. */
MUST_CHECK Status trainer_run(Trainer *trainer, RunFolder *folder, double preparation_seconds,
                              Summary *summary);
const Scaling *trainer_scaling(const Trainer *trainer);
const EdgeScaling *trainer_edge_scaling(const Trainer *trainer);
const KeptStructure *trainer_structure(const Trainer *trainer); /* NULL without --structure */
/* Accepts NULL. */
void trainer_free(Trainer *trainer);

#endif
