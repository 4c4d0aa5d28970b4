/* Which files of a run folder are the run's. Each name goes into a record in the folder before it
 * is first written, and nothing else there is ever removed or written over. The folder of a seed or
 * a split has a record of its own, and parts/ has its manifest. For rank 0 alone. */
#ifndef TRAIN_RUN_FOLDER_RUN_FILES_H
#define TRAIN_RUN_FOLDER_RUN_FILES_H

#include "train/run/folder/run_folder.h"
#include "train/step/settings.h"

/* Records a file that is about to be written by way of a draft. Refuses where the user keeps
 * something under that name. */
MUST_CHECK Status run_files_claim(const char *run, const char *name);
/* Likewise the logs of this many ranks, and the folder of a seed or a split. */
MUST_CHECK Status run_files_claim_logs(const char *run, int ranks);
MUST_CHECK Status run_files_claim_member(const char *run, const char *name);
/* Records all that a new run's draft holds. */
MUST_CHECK Status run_files_claim_draft(const char *draft);

/* Whether the run wrote this entry of its folder. */
bool run_files_hold(const char *run, const char *name);
/* The same, even if it is gone now. */
bool run_files_ever_held(const char *run, const char *name);
/* All of them, at any depth, as base/own_files.h takes them. */
StringList run_files_list(const char *run);

/* What a command will put in its folder. */
typedef struct {
    const TrainOptions *options;
    bool has_seeds, searches;
    const int64_t *splits; /* [split_count], of --splits */
    int64_t split_count;
} RunLayout;

/* Refuses, before any work is done, what the user keeps where a result is to go. */
MUST_CHECK Status run_files_check_room(const char *run, const RunLayout *layout);
/* Removes the drafts that killed jobs left. */
MUST_CHECK Status run_files_remove_drafts(const char *run);
/* Moves the dataset and the parts that `draft` holds, if any, into the place of the run's. */
MUST_CHECK Status run_files_take_stages(const char *run, const char *draft);

/* For a run of version 0.1.0, which kept no record: the lines that it would have. */
StringList run_files_infer(const char *run);

#endif
