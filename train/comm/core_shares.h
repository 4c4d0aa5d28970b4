/* Decides which CPUs and how many threads each rank of a host gets. It makes no system call. A CPU
 * is what the system schedules: a core, or one of its hardware threads. */
#ifndef TRAIN_COMM_CORE_SHARES_H
#define TRAIN_COMM_CORE_SHARES_H

#include <sched.h>
#include <stdbool.h>

/* What a rank found when it started. */
typedef struct {
    cpu_set_t cpus;        /* where it may run */
    int requested_threads; /* by --threads or OMP_NUM_THREADS; else 0 */
    bool from_environment; /* the request is OMP_NUM_THREADS */
    bool movable;          /* its binding is only the launcher's default */
    bool pinned;           /* OpenMP pins its threads to the first of `cpus` */
} RankCores;

typedef struct {
    cpu_set_t cpus;   /* that the job was given on this host */
    const int *order; /* [CPU_COUNT(&cpus)] as in hardware.h; only for several movable ranks */
    int limit;        /* how many may be busy at once, by a quota or the scheduler; 0 for all */
    const RankCores *ranks;
    int rank_count;
} HostCores;

typedef enum {
    CORES_FIT,
    CORES_IDLE_BY_BINDING,
    CORES_IDLE_BY_ENVIRONMENT,
    CORES_IDLE_BY_OPTION,
    CORES_PINNED_TOGETHER,
    CORES_TOO_MANY_RANKS,
    CORES_TOO_MANY_THREADS,
} CoreFit;

typedef struct {
    cpu_set_t cpus;
    int threads;
    cpu_set_t borrowed_cpus; /* for a rank that works while the others sleep */
    int borrowed_threads;
    /* Of the whole host */
    CoreFit fit;
    int usable_cpus;    /* the job's, within its limit */
    int reachable_cpus; /* those of them that the bindings leave */
    int all_threads;
} CoreShare;

/* The share of host->ranks[place]. */
CoreShare core_share_decide(const HostCores *host, int place);

#endif
