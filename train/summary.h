/* What a run came to, for the terminal and for summary.json. */
#ifndef TRAIN_SUMMARY_H
#define TRAIN_SUMMARY_H

#include "train/engine.h"
#include "train/run_folder.h"

typedef struct {
    /* Set by the trainer. */
    Metric select;
    int64_t best_epoch;
    Scores best[SPLIT_COUNT];
    double preparation_seconds;
    Fingerprint fingerprint;

    /* By summary_add_epoch. */
    int64_t epochs, seconds_capacity;
    double *seconds;
    int64_t halo_bytes, reduce_bytes;

    /* By summary_close. */
    double epoch_seconds;
    int threads;
    const Backend *backend;
    PhaseSpread phases[PHASE_COUNT];
    const char *transport;
    int64_t *peak_bytes;        /* [ranks] */
    int64_t *peak_device_bytes; /* [ranks], on an accelerator */
} Summary;

void summary_add_epoch(Summary *summary, const EpochRecord *record);
/* Collective; the other calls are local. */
void summary_close(Summary *summary, const Engine *engine);
MUST_CHECK Status summary_write(const Summary *summary, const RunFolder *folder);
/* `seed` is named unless it is negative. */
void summary_print_scores(const Summary *summary, int64_t seed);
void summary_print_costs(const Summary *summary);
void summary_free(Summary *summary);

#endif
