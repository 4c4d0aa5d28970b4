/* metrics.jsonl: a line for each epoch. It is the only copy of a run's history, so that a
 * checkpoint costs the same however many epochs came before it. Rank 0 alone makes these calls. */
#ifndef TRAIN_RUN_FOLDER_METRICS_FILE_H
#define TRAIN_RUN_FOLDER_METRICS_FILE_H

#include <stdio.h>

#include "train/task/metrics.h"

#define METRICS_FILE_NAME "metrics.jsonl"

typedef struct {
    int64_t epoch;
    double loss, rate, seconds;
    int64_t halo_bytes, reduce_bytes;
    bool evaluated;
    Scores scores[SPLIT_COUNT];
} EpochRecord;

/* The lines that earlier jobs wrote. A zeroed one is empty. */
typedef struct {
    char *text;      /* with a NUL after its end, or NULL */
    int64_t size;    /* in bytes */
    int64_t epochs;  /* the rest is set by history_cut */
    double *seconds; /* [epochs] */
    double first_loss;
} History;

/* Reads the folder's file, if there is one. */
MUST_CHECK Status history_read(const char *folder, History *history);
/* Keeps the whole lines of the epochs before this one. */
void history_cut(History *history, int64_t epoch);
void history_free(History *history);

/* Zeroed while it is closed, and the calls then do nothing. */
typedef struct {
    FILE *stream;
    char *path;
} MetricsFile;

/* Makes the file anew, with the history as its start. */
MUST_CHECK Status metrics_file_open(MetricsFile *file, const char *folder, const History *history);
MUST_CHECK Status metrics_file_add(MetricsFile *file, const EpochRecord *record);
/* Writes the lines so far through to the disk. */
MUST_CHECK Status metrics_file_sync(const MetricsFile *file);
/* Returns `status` unless that is OK and closing fails. */
MUST_CHECK Status metrics_file_close(MetricsFile *file, Status status);

#endif
