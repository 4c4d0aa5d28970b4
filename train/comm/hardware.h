/* This host's CPUs. */
#ifndef TRAIN_COMM_HARDWARE_H
#define TRAIN_COMM_HARDWARE_H

#include <sched.h>

/* The tightest CPU quota of this process's cgroups, to the nearest whole CPU; 0 for none. `root`
 * is as in base/cgroup.h. */
int hardware_cpu_quota(const char *root);

/* Those that this process's cgroup lets it use, however it is bound now. */
cpu_set_t hardware_allowed_cpus(void);

/* The numbers of `cpus` by socket, memory node and core, so that a stretch of them shares caches
 * and memory. The caller frees the result. */
int *hardware_order_cpus(const cpu_set_t *cpus);

#endif
