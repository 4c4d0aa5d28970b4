#include "train/engine/phases.h"

#include <math.h>

#include "base/memory.h"
#include "base/timer.h"
#include "train/comm/comm.h"

const char *phase_name(Phase phase) {
    static const char *const NAMES[PHASE_COUNT] = {"other",     "forward",   "loss",
                                                   "backward",  "halo_wait", "all_reduce",
                                                   "optimizer", "evaluation"};
    return NAMES[phase];
}

void phase_switch(PhaseClock *clock, Phase phase) {
    double now = timer_now();
    if (clock->current != PHASE_OTHER && !clock->told)
        clock->seconds[clock->current] += now - clock->since;
    clock->current = phase;
    clock->since = now;
}

void phases_compare(const PhaseClock *clock, PhaseSpread spreads[PHASE_COUNT]) {
    int ranks = comm_size();
    PhaseClock *clocks = NEW_ARRAY(PhaseClock, ranks);
    comm_all_gather(clock, sizeof *clock, clocks);
    for (int phase = 0; phase < PHASE_COUNT; phase++) {
        PhaseSpread spread = {0};
        for (int rank = 0; rank < ranks; rank++) {
            spread.mean += clocks[rank].seconds[phase] / ranks;
            spread.count += clocks[rank].entries[phase];
        }
        for (int rank = 0; rank < ranks; rank++)
            spread.deviation += pow(clocks[rank].seconds[phase] - spread.mean, 2) / ranks;
        spread.deviation = sqrt(spread.deviation);
        spreads[phase] = spread;
    }
    free(clocks);
}
