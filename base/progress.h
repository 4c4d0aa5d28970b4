/* Progress of one task at a time, on stderr: a bar with the time left on a terminal, and elsewhere
 * a plain line every few seconds. Short tasks print nothing. Log lines appear above the bar, and a
 * silent process shows none. Main thread only. */
#ifndef BASE_PROGRESS_H
#define BASE_PROGRESS_H

#include <stdint.h>

void progress_begin(const char *label, int64_t total);
/* Cheap enough to call often. `note` follows the bar, and may be NULL. */
void progress_update(int64_t done, const char *note);
void progress_end(void);

#endif
