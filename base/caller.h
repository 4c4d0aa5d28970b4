/* The caller that messages and progress go to, and the clock of its job. */
#ifndef BASE_CALLER_H
#define BASE_CALLER_H

#include "include/halograph.h"

/* Borrows `caller`, and returns the one before it, to be set again. NULL is none, which hears
 * nothing. The clock starts with a caller that follows none, so a program that is its own first
 * caller counts from its start. */
const HalographCaller *caller_set(const HalographCaller *caller);
double caller_seconds(void);

void caller_send_message(HalographLevel level, const char *text);
void caller_send_progress(const HalographProgress *progress);

#endif
