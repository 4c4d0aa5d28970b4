#include "train/comm/stalls.h"

Stall stall_find(const Pulse *pulses, int ranks, double timeout) {
    int present = 0, overdue = 0, longest = -1, busy = -1, sleepers = 0, sleeper = -1;
    for (int rank = 0; rank < ranks; rank++) {
        const Pulse *pulse = &pulses[rank];
        if (pulse->finished)
            continue;
        present++;
        if (pulse->silent >= timeout)
            return (Stall){STALL_SILENT, rank};
        if (!pulse->waiting && pulse->asleep >= timeout)
            return (Stall){STALL_BLOCKED, rank};
        if (pulse->unchanged < timeout)
            continue;
        if (!pulse->waiting) {
            busy = pulse->in_step && busy < 0 ? rank : busy;
            continue;
        }
        overdue++;
        if (longest < 0 || pulse->unchanged > pulses[longest].unchanged)
            longest = rank;
        if (pulse->asleep >= timeout / 2) {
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
