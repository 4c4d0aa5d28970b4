/* The trials of a search, and their record in the run folder. */
#ifndef API_SEARCH_TRIALS_H
#define API_SEARCH_TRIALS_H

#include "api/search/trial_options.h"
#include "train/run/trial.h"

typedef struct {
    char *settings, *command; /* the latter has its options as they are typed */
    TrialOptions *options;
    int64_t limit; /* the epoch that it may train to so far */
    bool dropped;  /* out of the race */
    int64_t need;  /* under --memory: its bound without savings; 0 until that is asked for */
    TrialResult result;
    /* While it is in memory. Without an engine of its own, it has the job's. */
    Trainer *trainer;
    Engine *engine;
} Trial;

/* Zeroed, but for the options. */
typedef struct {
    const OptionValues *command;
    const MachineOptions *machine;
    Trial *of; /* [count] */
    int64_t count, capacity;
    Trial *winner; /* NULL until the search has ended */
} Trials;

static inline bool trial_is_due(const Trial *trial) {
    return !trial->result.ended && trial->result.epochs < trial->limit;
}

/* The one score that ranks them all. There must be a trial. */
Metric trials_select(const Trials *trials, const Schema *schema);

/* Refuses settings that contradict each other or the command, and then adds nothing. Local, as are
 * the next three. */
MUST_CHECK Status trials_add(Trials *trials, const char *settings, int64_t limit);
void trials_remove_last(Trials *trials);
/* Frees its trainer, so that it has to start anew. */
void trial_unload(Trial *trial);
void trials_free(Trials *trials);

/* Both are collective, with the same status on every rank. Reading leaves the trials empty where
 * the folder has no record. */
MUST_CHECK Status trials_write(const Trials *trials, const TrainingData *data,
                               const RunFolder *folder);
MUST_CHECK Status trials_read(Trials *trials, const TrainingData *data, const RunFolder *folder);

#endif
