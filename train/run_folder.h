/* The folder that a run fills. Only rank 0 writes there, apart from each rank's log. */
#ifndef TRAIN_RUN_FOLDER_H
#define TRAIN_RUN_FOLDER_H

#include <stdio.h>

#include "train/metrics.h"

#define MODEL_FILE_NAME "model.h5"

/* Adds the options, as resolved, to an open object. */
typedef struct {
    void (*write)(const void *context, Json *json);
    const void *context;
} OptionsRecord;

typedef struct {
    const char *path; /* where it is once it is published */
    OptionsRecord options;
    FILE *metrics; /* on rank 0 */
} RunFolder;

typedef struct {
    int64_t epoch;
    double loss, seconds;
    int64_t halo_bytes, reduce_bytes;
    bool evaluated;
    Scores scores[SPLIT_COUNT];
} EpochRecord;

/* Marks `draft` as a run, and opens the metrics and the logs there. They stay open when the draft
 * is renamed. Collective. */
MUST_CHECK Status run_folder_start(RunFolder *folder, const char *draft);
/* Returns `status` unless that is OK and closing fails. Collective; accepts one never started. */
MUST_CHECK Status run_folder_finish(RunFolder *folder, Status status);

/* The rest is local. */
MUST_CHECK Status run_folder_add_epoch(RunFolder *folder, const EpochRecord *record);
/* Adds `version` and `options` to an open object. */
void run_folder_describe(const RunFolder *folder, Json *json);
bool run_folder_is_run(const char *path);
/* The model file of a run, or `run` itself if that is a file. The caller frees *path. */
MUST_CHECK Status run_folder_model_path(const char *run, char **path);

#endif
