/* Which options a job takes over from a run, and whether the rest allow it to go on. Local. */
#ifndef API_JOB_RESUME_OPTIONS_H
#define API_JOB_RESUME_OPTIONS_H

#include "api/job/job.h"
#include "base/json_tree.h"
#include "train/step/settings.h"

typedef struct {
    const Job *job;
    OptionValues *training, *search, *import;
    bool searches;      /* its training options are not settled yet */
    const Schema *data; /* of the run, or NULL where that is not at hand */
} ResumeOptions;

/* Whether the job names the recipe that the run began with, and that is not the user's own file. */
bool resume_has_same_recipe(const ResumeOptions *now, JsonValue earlier);
/* Takes from the record what the user has left to halograph, and halograph may since have come to
 * decide otherwise: a changed default, the values of the same recipe, and those from --init. The
 * options then borrow from the record. Returns a list of the changes, which the caller frees. */
char *resume_keep_options(const ResumeOptions *now, JsonValue earlier, bool same_recipe);

/* `earlier` is the record of the command that began the run at `run`, or of one of its checkpoints.
 * Refuses by name the first option that differs and would change the result. */
MUST_CHECK Status resume_check_options(const ResumeOptions *now, JsonValue earlier, const char *run,
                                       bool is_command, int64_t reached);
/* A part of that: --epochs may fall as far as `reached`, the epoch of the checkpoint. INT64_MAX
 * keeps it from falling. */
MUST_CHECK Status resume_check_epochs(const TrainOptions *options, int64_t earlier, int64_t reached,
                                      const char *run);
/* Whether the input and the tables are named as they were. */
bool resume_names_same_files(const Input *input, JsonValue earlier);

#endif
