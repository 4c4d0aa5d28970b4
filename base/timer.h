#ifndef BASE_TIMER_H
#define BASE_TIMER_H

/* Seconds on a monotonic clock. */
double timer_now(void);
void timer_sleep(double seconds);

#endif
