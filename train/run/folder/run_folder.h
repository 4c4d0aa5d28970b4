/* The folder that a run fills. Only rank 0 writes there, apart from each rank's log. */
#ifndef TRAIN_RUN_FOLDER_RUN_FOLDER_H
#define TRAIN_RUN_FOLDER_RUN_FOLDER_H

#include "base/json_tree.h"
#include "train/engine/profile.h"
#include "train/run/folder/metrics_file.h"

#define RUN_MARKER_NAME "run.json"
#define SUMMARY_FILE_NAME "summary.json"
#define MODEL_FILE_NAME "model.h5"
#define CHECKPOINT_FILE_NAME "checkpoint.h5"
#define GRADIENTS_FILE_NAME "gradients.h5"
#define DATASET_FILE_NAME "dataset.h5"
#define PARTS_FOLDER_NAME "parts"
#define REPORT_FILE_NAME "report.html"
#define TRIALS_FILE_NAME "trials.csv"
#define SEARCH_FILE_NAME "search.json"

/* What every report starts with, and is known by. */
#define REPORT_OPENING "<!DOCTYPE html>\n<!-- halograph report -->\n"

enum { RUN_FORMAT_VERSION = 1 };

/* Adds the options, as resolved, to an open object. */
typedef struct {
    void (*write)(const void *context, Json *json);
    const void *context;
} OptionsRecord;

/* They make one object. The caller frees the text. */
char *options_record_text(const OptionsRecord *options);

typedef struct {
    const char *path;  /* where it is once it is published */
    const char *input; /* the data's name, as the user gave it */
    OptionsRecord options;
    /* Once a search has chosen `options`: those of the command, a writer of the summary's `search`,
     * and the test scores of its model without the graph. Each may be NULL. */
    OptionsRecord request, search;
    const Scores *without_graph;
    /* Sets *html, which the caller frees, from the folder and the summary.json that it is about to
     * get. NULL leaves the report out. */
    Status (*render_report)(const char *path, const char *summary, char **html);
    Fingerprint input_stamp; /* of the files that its dataset and parts come from, or empty */
    /* In the folder of one of --splits, and in those of its seeds: which of which splits. */
    const Fingerprint *splits; /* or NULL */
    int64_t split;
    bool reentered;      /* an earlier job made it */
    MetricsFile metrics; /* open on rank 0 alone */
} RunFolder;

/* Marks `draft` as a run, and opens the logs there. They stay open when the draft is renamed.
 * Collective. */
MUST_CHECK Status run_folder_start(const RunFolder *folder, const char *draft);
/* Records the options again, once the data has settled them. Collective. */
MUST_CHECK Status run_folder_update_draft(const RunFolder *folder, const char *draft);
/* Opens the logs of an earlier job's run, to add to them. Collective. */
MUST_CHECK Status run_folder_reopen_logs(const RunFolder *folder);
/* Makes it an unfinished run with this job's options, and clears away drafts. Collective. */
MUST_CHECK Status run_folder_reenter(const RunFolder *folder);
/* Makes and marks the folder of a seed or a split, which has no logs. Collective. */
MUST_CHECK Status run_folder_start_member(const RunFolder *folder);
/* Comes before a file's writing, as train/run/folder/run_files.h says. Collective. */
MUST_CHECK Status run_folder_claim(const RunFolder *folder, const char *name);
/* Returns `status` unless that is OK and closing the logs fails. Collective. */
MUST_CHECK Status run_folder_finish(Status status);

/* The rest is local. */
/* Ends an open object with the fingerprint, input, version and options, writes the report and
 * then that object, and frees it. */
MUST_CHECK Status run_folder_write_summary(const RunFolder *folder, const Fingerprint *fingerprint,
                                           Json *json);
/* These refuse a damaged file. The caller frees the tree, also after a failure. */
MUST_CHECK Status run_folder_read_marker(const char *path, JsonValue *marker);
MUST_CHECK Status run_folder_read_summary(const char *path, JsonValue *summary);
MUST_CHECK Status run_folder_read_search(const char *path, JsonValue *record);
ShortText run_folder_log_name(int rank);
/* Of a marker or a summary: the options before a search settled them. */
JsonValue run_folder_requested_options(JsonValue record);
/* A member is one run of a series, and its kind is "seed" or "split". */
ShortText run_folder_member_name(const char *kind, int64_t number);
bool run_folder_names_member(const char *name, const char *kind, int64_t *number);
/* The caller frees the result. */
char *run_folder_seed_path(const char *run, int64_t seed);
bool run_folder_is_run(const char *path);
/* Whether halograph wrote this file as a report. */
bool run_folder_is_report(const char *path);
/* The model file of a run, or `run` itself if that is a file. The caller frees *path. */
MUST_CHECK Status run_folder_model_path(const char *run, char **path);

#endif
