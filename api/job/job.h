/* What train and predict share: rank 0 claims the output and runs the earlier stages for all. The
 * calls are collective, with the same status on every rank, apart from job_free. */
#ifndef API_JOB_JOB_H
#define API_JOB_JOB_H

#include "api/job/input.h"
#include "train/engine/engine.h"

/* Zeroed to start with, but for the options and the input. */
typedef struct {
    MachineOptions machine;
    OutputOptions destination;
    ImportOptions import;
    Input input;

    Engine engine;
    Output *output;       /* on rank 0 */
    char *draft;          /* the output's path until it is published */
    char *parts_path;     /* the input, or a set inside the draft */
    H5File *feature_file; /* of that set, or NULL */
} Job;

/* Refuses ranks that differ in the input or these options, as where each has its own copy of an
 * options file. But where scripts have given each its own output, each becomes a job of its own. */
MUST_CHECK Status job_check_same_options(const Job *job, const OptionValues *sets, int count);
/* Opens the engine and claims the output, which must not be `other_input` (may be NULL). */
MUST_CHECK Status job_start(Job *job, const char *other_input, bool is_folder,
                            bool (*is_ours)(const char *path));
/* Rank 0 does the work, with all the cores of its host, while the others sleep. */
MUST_CHECK Status job_run_on_first(Status (*work)(void *context), void *context);
/* Returns rank 0's text on every rank. The caller frees it. */
char *job_share_text(const char *text);
/* Sets parts_path. Where the input is no partition set, one is made in a folder at `draft`. */
MUST_CHECK Status job_make_parts(Job *job);
/* Removes what that made, so that a file can be written at `draft`. */
MUST_CHECK Status job_remove_parts(Job *job);
/* A file, and a run folder. */
MUST_CHECK Status job_publish(Job *job);
MUST_CHECK Status job_publish_run(Job *job);
void job_free(Job *job);

/* What messages call the input. Local. */
const char *job_data_name(const Job *job);

#endif
