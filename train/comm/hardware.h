/* What Linux says about this host's CPUs. `root` goes before /proc and /sys, and is "" outside
 * tests. What cannot be read counts as unrestricted and uniform. */
#ifndef TRAIN_COMM_HARDWARE_H
#define TRAIN_COMM_HARDWARE_H

#include <sched.h>

/* The tightest CPU quota of this process's cgroups, to the nearest whole CPU; 0 for none. */
int hardware_cpu_quota(const char *root);

/* The numbers of `cpus` by socket, memory node and core, so that a stretch of them shares caches
 * and memory. The caller frees the result. */
int *hardware_order_cpus(const char *root, const cpu_set_t *cpus);

#endif
