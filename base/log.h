/* Messages for people. Each is one line, given without its newline. All of them also go to the log
 * file, with the time since the start, once one is open. Main thread only. */
#ifndef BASE_LOG_H
#define BASE_LOG_H

#include <stdbool.h>

#include "base/error.h"

/* A silent process writes to its log file alone. All ranks but the first are silent. */
void log_set_silent(bool silent);
MUST_CHECK Status log_open_file(const char *path);
/* Reports a failed write. Does nothing where no file is open. */
MUST_CHECK Status log_close_file(void);
bool log_is_silent(void);

void log_result(const char *format, ...) PRINTF_LIKE(1, 2); /* stdout */
void log_info(const char *format, ...) PRINTF_LIKE(1, 2);   /* stderr */
void log_notice(const char *format, ...) PRINTF_LIKE(1, 2); /* stderr, after "notice: " */
void log_error(const char *format, ...) PRINTF_LIKE(1, 2);  /* stderr, after "halograph: error: " */
void log_detail(const char *format, ...) PRINTF_LIKE(1, 2); /* the log file alone */

#endif
