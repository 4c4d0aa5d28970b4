#include "base/progress.h"

#include <stdio.h>

#include "base/caller.h"
#include "base/log.h"

static char task[128];
static HalographProgress progress;

void progress_begin(const char *label, int64_t total) {
    progress_end();
    (void)snprintf(task, sizeof task, "%s", label);
    progress = (HalographProgress){.task = log_is_silent() ? NULL : task, .total = total};
    progress_update(0, NULL);
}

void progress_update(int64_t done, const char *note) {
    if (progress.task != NULL)
        caller_send_progress(&(HalographProgress){task, done, progress.total, note});
}

void progress_end(void) {
    if (progress.task == NULL)
        return;
    progress = (HalographProgress){0};
    caller_send_progress(&progress);
}
