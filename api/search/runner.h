/* Trains the trials that are due: one after another, or on a small graph side by side. */
#ifndef API_SEARCH_RUNNER_H
#define API_SEARCH_RUNNER_H

#include "api/search/cost.h"
#include "api/search/trials.h"

typedef struct {
    Engine *engine;
    TrainingData *data;
    const DataShape *shape;
    /* The wishes to stop (train/comm/stop.h) that wait until this job has trained a trial, so that
     * a chain of jobs ends. */
    unsigned deferred;
} Runner;

/* Records the trials in the folder as they get there. Returns STATUS_STOPPED after a stop on
 * request. Collective, with the same status on every rank. */
MUST_CHECK Status runner_train_due(Runner *runner, Trials *trials, const RunFolder *folder);

#endif
