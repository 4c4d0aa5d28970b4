/* The standard streams, shared by messages and the progress bar. On a terminal, one status line
 * stays below all that is printed. */
#ifndef TOOLS_CONSOLE_CONSOLE_H
#define TOOLS_CONSOLE_CONSOLE_H

#include "base/error.h"

/* Prints results on stdout, and the rest on stderr. Progress is a bar with the time left on a
 * terminal, and elsewhere a plain line every few seconds. */
extern const HalographCaller CONSOLE_CALLER;

/* Flushes stdout, and fails if any write to it did. */
MUST_CHECK Status console_check_stdout(void);

#endif
