/* report.html: a page about runs, without scripts or anything outside itself. Local. */
#ifndef API_REPORT_REPORT_H
#define API_REPORT_REPORT_H

#include "base/error.h"

/* The caller frees *text. What is left out for a damaged file is said on the page and in a notice.
 */
MUST_CHECK Status report_of_runs(const char *const *paths, int count, char **text);
/* The same of one run, whose summary.json is yet to be written. */
MUST_CHECK Status report_of_finishing_run(const char *path, const char *summary, char **text);

#endif
