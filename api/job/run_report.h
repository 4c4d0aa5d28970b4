/* What a run folder says about its run, finished or not. */
#ifndef API_JOB_RUN_REPORT_H
#define API_JOB_RUN_REPORT_H

#include "base/error.h"
#include "base/json.h"

/* Whether the folder has a run's marker file, even a damaged one. */
bool run_report_applies(const char *folder);
/* Adds to the open object `json`; where that is NULL, logs a few lines as results. */
MUST_CHECK Status run_report(const char *folder, Json *json);

#endif
