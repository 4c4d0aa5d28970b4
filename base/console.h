/* The standard streams, shared by the log and the progress bar. On a terminal, one status line
 * stays below all that is printed. */
#ifndef BASE_CONSOLE_H
#define BASE_CONSOLE_H

#include <stdio.h>

#include "base/error.h"

/* The width of the terminal on stderr, or 0 where there is none that can redraw a line. */
int console_columns(void);
/* Adds the newline, and flushes. */
void console_print(FILE *stream, const char *line);
/* The line must fit the terminal. NULL erases it. */
void console_set_status(const char *line);
/* Flushes stdout, and fails if any write to it did. */
MUST_CHECK Status console_check_stdout(void);

#endif
