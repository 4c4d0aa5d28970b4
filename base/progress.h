/* Progress of one task at a time, which goes to the caller (base/caller.h) unless the log is
 * silent. Main thread only. */
#ifndef BASE_PROGRESS_H
#define BASE_PROGRESS_H

#include <stdint.h>

void progress_begin(const char *label, int64_t total);
/* Cheap enough to call often. `note` may be NULL. */
void progress_update(int64_t done, const char *note);
void progress_end(void);

#endif
