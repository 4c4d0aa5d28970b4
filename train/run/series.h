/* Several seeds or splits on one load of the data, each in a run folder of its own. */
#ifndef TRAIN_RUN_SERIES_H
#define TRAIN_RUN_SERIES_H

#include "train/run/folder/run_folder.h"
#include "train/run/training_data.h"

typedef struct {
    const char *kind;       /* "seed" or "split", which also starts the name of each folder */
    const int64_t *numbers; /* [count] */
    int64_t count;
    int64_t runs, epochs; /* as the options have them */
    /* Fills a member's folder, which it must start unless that is reentered. */
    Status (*train)(void *context, int64_t number, RunFolder *folder);
    void *context;
    /* Gives the data a member's targets, even if the member is done. May be NULL. */
    Status (*enter)(void *context, int64_t number, RunFolder *folder);
} Series;

/* Trains the members inside `folder`, but keeps those that an earlier job finished, and writes
 * their mean and deviation. Collective, with the same status on every rank. */
MUST_CHECK Status series_train(const Series *series, const TrainingData *data,
                               const RunFolder *folder);

#endif
