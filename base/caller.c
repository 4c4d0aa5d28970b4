#include "base/caller.h"

#include <stddef.h>

#include "base/timer.h"

static const HalographCaller *_Atomic current;
static double start_time;

const HalographCaller *caller_set(const HalographCaller *caller) {
    const HalographCaller *before = current;
    if (before == NULL)
        start_time = timer_now();
    current = caller;
    return before;
}

double caller_seconds(void) {
    return timer_now() - start_time;
}

void caller_send_message(HalographLevel level, const char *text) {
    const HalographCaller *caller = current;
    if (caller != NULL && caller->message != NULL)
        caller->message(caller->context, level, text);
}

void caller_send_progress(const HalographProgress *progress) {
    const HalographCaller *caller = current;
    if (caller != NULL && caller->progress != NULL)
        caller->progress(caller->context, progress);
}
