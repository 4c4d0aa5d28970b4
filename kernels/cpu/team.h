/* The threads of one operation, and their scratch memory. */
#ifndef KERNELS_CPU_TEAM_H
#define KERNELS_CPU_TEAM_H

#include "kernels/backend.h"

typedef struct {
    int threads;
    float *scratch;
    int64_t scratch_floats; /* of each thread */
    float *shared;
} Team;

/* As many threads as `work`, in element operations, keeps busy. Each has `scratch_floats` aligned
 * floats until the next call. The memory is kept, so an operation that ran once allocates no more.
 * Main thread only. */
Team team_gather(int64_t work, int64_t scratch_floats);
/* The same, with memory for all of them too. */
Team team_gather_sharing(int64_t work, int64_t scratch_floats, int64_t shared_floats);
/* Frees that memory, and has the threads keep subnormal numbers again. */
void team_release(void);

/* How many of `count` like tasks a thread should take at a time. */
int64_t team_run(const Team *team, int64_t count);

/* Any thread may call it; only the main one polls. */
void team_poll(Poll poll);

static inline float *team_scratch(const Team *team, int thread) {
    return team->scratch + thread * team->scratch_floats;
}

/* Where share `share` of `count` items starts. Fixed shares keep the order of sums fixed. */
static inline int64_t team_share(const Team *team, int share, int64_t count) {
    return count * share / team->threads;
}

#endif
