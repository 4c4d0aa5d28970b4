/* The standard streams, shared by messages and the progress bar. On a terminal, one status line
 * stays below all that is printed. */
#ifndef TOOLS_CONSOLE_CONSOLE_H
#define TOOLS_CONSOLE_CONSOLE_H

#include "base/error.h"

/* Prints results on stdout, and the rest on stderr. */
extern const HalographCaller CONSOLE_CALLER;

/* The width of the terminal on stderr, or 0 where there is none that can redraw a line. */
int console_columns(void);
/* The line must fit the terminal. NULL erases it. */
void console_set_status(const char *line);
/* Flushes stdout, and fails if any write to it did. */
MUST_CHECK Status console_check_stdout(void);

#endif
