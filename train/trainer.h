/* Full-batch training. Every call but trainer_free is collective, and returns the same status on
 * every rank. */
#ifndef TRAIN_TRAINER_H
#define TRAIN_TRAINER_H

#include "train/engine.h"
#include "train/optimizer.h"
#include "train/run_folder.h"

typedef struct {
    ModelSpec model;
    OptimizerOptions optimizer;
    double dropout, input_dropout;
    int scaling; /* ScalingKind */
    int64_t epochs, seed, eval_every;
    int select; /* Metric */
    int64_t stale, stale_warmup;
    const char *init; /* a run folder, or NULL */
    bool save_gradients;
} TrainOptions;

typedef struct Trainer Trainer;

/* Reads this rank's parts and makes the plans: all that can fail through bad input. `data_name` is
 * the input as the user gave it. Free the trainer whatever the result. */
MUST_CHECK Status trainer_new(Engine *engine, const TrainOptions *options, const char *parts_path,
                              const char *data_name, Trainer **trainer);
/* Runs the epochs, fills the folder and prints the summary. */
MUST_CHECK Status trainer_run(Trainer *trainer, RunFolder *folder, double preparation_seconds);
/* Accepts NULL. */
void trainer_free(Trainer *trainer);

#endif
