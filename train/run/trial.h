/* A trial: a trainer's epochs without a run folder, to see how far its options get. */
#ifndef TRAIN_RUN_TRIAL_H
#define TRAIN_RUN_TRIAL_H

#include "train/run/trainer.h"

typedef struct {
    int64_t epochs;
    bool ended;         /* by --epochs or --patience, or because it diverged */
    bool diverged;      /* its loss is not finite */
    int64_t best_epoch; /* -1 before the first evaluation */
    Scores best[SPLIT_COUNT];
    double seconds;
} TrialResult;

/* Gives the model its initial values, and empties the result but for its seconds. Collective. */
MUST_CHECK Status trial_start(Trainer *trainer, TrialResult *result);
/* Goes on to this epoch, unless the trial ends sooner. It gives up on any of the `heeded` wishes
 * (train/comm/stop.h), and adds those to *wishes. Only batches can make it fail.
 *
 * Collective. It touches no file, so on one rank, with the log muted, several threads may each run
 * a trial, if each trainer has an engine of its own. */
MUST_CHECK Status trial_advance(Trainer *trainer, int64_t epoch, unsigned heeded,
                                TrialResult *result, unsigned *wishes);

#endif
