/* Gives each rank its share of the cores that the job has on its host. */
#ifndef TRAIN_COMM_CORES_H
#define TRAIN_COMM_CORES_H

#include <stdint.h>
#include <sys/types.h>

/* Collective; call it before any OpenMP region. Sets this rank's affinity and OpenMP thread count,
 * and returns the count. `requested` is --threads, or 0 for the cores given. Where cores would
 * idle or be overbooked, a notice names the remedy. */
int cores_claim(int64_t requested);
/* The same without notices, for a command that runs in one process. */
void cores_claim_quietly(void);

/* Local. Runs `work` with all of the job's cores on this host, while the other ranks sleep. */
void cores_borrow_all(void (*work)(void *context), void *context);

typedef struct {
    int64_t count;
    pid_t *ids; /* [count] */
} ThreadIds;

/* Local. This process's threads, or none where OpenMP pins them or /proc is absent. The caller
 * frees the ids. */
ThreadIds cores_movable_threads(void);

#endif
