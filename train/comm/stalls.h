/* Tells a rank that has stalled from one that works or waits. It makes no system call. */
#ifndef TRAIN_COMM_STALLS_H
#define TRAIN_COMM_STALLS_H

#include <stdbool.h>

/* A rank's last answer to the roll call. Times are seconds. */
typedef struct {
    double silent;    /* since that answer */
    double unchanged; /* since it last began or ended a wait */
    double asleep;    /* since it last used a processor */
    bool waiting, in_step;
    bool finished;
} Heartbeat;

typedef enum {
    STALL_NONE,
    STALL_SILENT,  /* the process is stopped, or its host is lost */
    STALL_BLOCKED, /* it sleeps in a system call */
    STALL_BUSY,    /* it computes on and on, while others wait in an epoch */
    STALL_ALL_WAIT /* no rank stands out; `rank` has waited longest */
} StallKind;

typedef struct {
    StallKind kind;
    int rank;
} Stall;

Stall stall_find(const Heartbeat *heartbeats, int ranks, double timeout);

#endif
