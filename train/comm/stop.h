/* Stopping a job early, and when to write a checkpoint. All is local: the ranks combine their
 * wishes, so that a signal to one of them is enough. */
#ifndef TRAIN_COMM_STOP_H
#define TRAIN_COMM_STOP_H

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* Sets of these are combined with |. */
enum {
    WISH_CHECKPOINT = 1,
    WISH_TIME_LIMIT = 2,
    WISH_SIGUSR1 = 4,
    WISH_SIGTERM = 8,
    WISH_CALLER = 16
};

/* As halograph_request_stop. */
void stop_request(int signal_number);
/* The wishes of the requests so far. */
unsigned stop_signals(void);
void stop_forget_requests(void);
/* "SIGUSR1", "SIGTERM", "the caller" or "the time limit"; NULL where nothing asks for a stop. */
const char *stop_cause(unsigned wishes);

/* Seconds, or Slurm's M:S, H:M:S, D-H, D-H:M and D-H:M:S. */
MUST_CHECK Status stop_parse_time_limit(const char *text, double *seconds);

/* Times are seconds. */
typedef struct {
    double time_limit;        /* 0 for none */
    int64_t checkpoint_every; /* epochs; 0 goes by the clock */
    int64_t checkpoint_bytes;
    double longest_step, longest_evaluation, longest_write; /* in this job; 0 before the first */
    double saved_at;                                        /* on stop_clock */
} Pace;

/* Seconds since the job began. */
double stop_clock(void);
/* What is due at the time `now`, after `epoch`. The time limit lets a job take one step at least,
 * so that a chain of jobs ends. */
unsigned pace_wishes(const Pace *pace, int64_t epoch, double now);

#endif
