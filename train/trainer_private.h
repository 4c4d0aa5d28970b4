/* What trainer.c prepares, and trainer_epochs.c and trainer_run.c work on. */
#ifndef TRAIN_TRAINER_PRIVATE_H
#define TRAIN_TRAINER_PRIVATE_H

#include "train/checkpoint.h"
#include "train/evaluate.h"
#include "train/stop.h"
#include "train/trainer.h"

/* One rank's part in an epoch. */
typedef struct {
    double seconds;
    int64_t halo_bytes, reduce_bytes;
    int32_t status; /* of what it wrote before */
    uint32_t wishes;
} RankEpoch;

struct Trainer {
    Engine *engine;
    const TrainOptions *options;
    RankGraph graph;
    Targets targets;
    Scaling scaling;
    Model model;
    Plan training, evaluation;
    Step step;
    Evaluator *evaluator;
    float *given_values; /* by --init, on the host */
    Pace pace;

    EpochRecord record;       /* of the last epoch taken */
    const Evaluation *latest; /* in this job */
    int64_t latest_epoch;     /* whose weights it scored, or -1 */
    float *best_values;       /* on the host */
    RankEpoch *ranks;         /* [ranks] */
};

/* Goes on from trainer->record, which the folder's checkpoint holds if `saved`, to the end of the
 * run or to a stop. Collective, with the same status on every rank. */
MUST_CHECK Status trainer_take_epochs(Trainer *trainer, const RunState *state, bool saved);

#endif
