/* Shows progress on stderr: a bar with the time left on a terminal, and elsewhere a plain line
 * every few seconds. Short tasks print nothing. */
#ifndef TOOLS_CONSOLE_PROGRESS_BAR_H
#define TOOLS_CONSOLE_PROGRESS_BAR_H

#include "include/halograph.h"

/* For HalographCaller.progress. */
void progress_bar_show(void *unused, const HalographProgress *progress);

#endif
