#include "train/comm/stalls.h"

Stall stall_find(const Heartbeat *heartbeats, int ranks, double timeout) {
    int present = 0, overdue = 0, longest = -1, busy = -1, sleepers = 0, sleeper = -1;
    for (int rank = 0; rank < ranks; rank++) {
        const Heartbeat *heartbeat = &heartbeats[rank];
        if (heartbeat->finished)
            continue;
        present++;
        if (heartbeat->silent >= timeout)
            return (Stall){STALL_SILENT, rank};
        if (!heartbeat->waiting && heartbeat->asleep >= timeout)
            return (Stall){STALL_BLOCKED, rank};
        if (heartbeat->unchanged < timeout)
            continue;
        if (!heartbeat->waiting) {
            busy = heartbeat->in_step && busy < 0 ? rank : busy;
            continue;
        }
        overdue++;
        if (longest < 0 || heartbeat->unchanged > heartbeats[longest].unchanged)
            longest = rank;
        if (heartbeat->asleep >= timeout / 2) {
            sleepers++;
            sleeper = rank;
        }
    }
    if (overdue > 0 && busy >= 0)
        return (Stall){STALL_BUSY, busy};
    if (overdue == 0 || overdue < present)
        return (Stall){STALL_NONE, -1};
    /* A rank that waits keeps polling. One that alone does not is stuck inside its wait. */
    return sleepers == 1 ? (Stall){STALL_BLOCKED, sleeper} : (Stall){STALL_ALL_WAIT, longest};
}
