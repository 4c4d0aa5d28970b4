/* --resume: whether a job may go on with the run that it finds, and on which partition set. The
 * calls are collective, with the same status on every rank, and come after job_start. */
#ifndef API_JOB_RESUME_H
#define API_JOB_RESUME_H

#include "api/job/job.h"
#include "train/run/folder/run_folder.h"

typedef enum {
    RESUME_AFRESH,   /* there is no run, or one with nothing to lose: replace it */
    RESUME_IN_PLACE, /* work inside the run */
    RESUME_FINISHED, /* it has all that is asked for */
} ResumeKind;

typedef struct {
    ResumeKind kind;
    bool has_checkpoint; /* of a single run */
    JsonValue marker;    /* of the run, which the options may borrow from; the caller frees it */
} Resumption;

/* Whether the input is the dataset or the partition set in the run itself. It may come before
 * job_start. */
bool resume_reads_own_copy(const Job *job);

/* Gives the job the options that the run has resolved, unless it starts afresh. Refuses other
 * options and other data, and changes nothing in the run. For RESUME_IN_PLACE it sets
 * job->parts_path: to the input, the run's own set, or a new one in the draft. */
MUST_CHECK Status resume_examine(Job *job, const RunFolder *folder, OptionValues *training,
                                 OptionValues *search, OptionValues *import,
                                 Resumption *resumption);
/* Moves what the earlier stages have made anew from the draft into the run. */
MUST_CHECK Status resume_keep_stages(const Job *job);

#endif
