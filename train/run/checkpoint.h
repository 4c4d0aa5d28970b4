/* checkpoint.h5: all that a run needs to go on after an epoch. docs/formats.md lists its content.
 * Rank 0 writes it, and every rank reads it. */
#ifndef TRAIN_RUN_CHECKPOINT_H
#define TRAIN_RUN_CHECKPOINT_H

#include "train/run/summary.h"
#include "train/step/step.h"

/* What a checkpoint is taken from, and put back into. */
typedef struct {
    const PartSet *set;
    Step *step;          /* with the weights, the optimiser and the stale rows */
    float *best_values;  /* on the host; unset while summary->best_epoch is negative */
    Summary *summary;    /* of the epochs so far */
    EpochRecord *latest; /* of epoch 0 before the first */
    RunFolder *folder;   /* whose metrics have the lines of the earlier epochs */
} RunState;

/* Replaces the folder's checkpoint, or fails and leaves it as it was. Collective, with the same
 * status on every rank, as is reading. */
MUST_CHECK Status checkpoint_write(const RunState *state);
/* The summary must be empty. Rank 0 gets the history before the checkpoint's epoch, which the
 * caller frees whatever the result. */
MUST_CHECK Status checkpoint_read(const RunState *state, History *history);
/* Roughly the size of the file. Collective; the rest is local. */
int64_t checkpoint_bytes(const Step *step);

typedef struct {
    int64_t epoch;
    Fingerprint fingerprint; /* of the data */
    char *options;           /* a JSON object, which the caller frees whatever the result */
} CheckpointHeader;

bool checkpoint_exists(const char *folder);
MUST_CHECK Status checkpoint_read_header(const char *folder, CheckpointHeader *header);

#endif
