/* Whether the options of a job allow it to go on with a run. Local. */
#ifndef TOOLS_RESUME_OPTIONS_H
#define TOOLS_RESUME_OPTIONS_H

#include "base/json_tree.h"
#include "tools/job.h"

typedef struct {
    const Job *job;
    const OptionValues *training;
} ResumeOptions;

/* `earlier` is the record of the run at `run`, or of one of its seeds. Refuses by name the first
 * option that differs and would change the result. --epochs may fall as far as `reached`, the epoch
 * of the checkpoint; INT64_MAX keeps it from falling. */
MUST_CHECK Status resume_check_options(const ResumeOptions *now, yajl_val earlier, const char *run,
                                       bool of_seed, int64_t reached);
/* Whether the input and the tables are named as they were. */
bool resume_names_same_files(const Input *input, yajl_val earlier);

#endif
