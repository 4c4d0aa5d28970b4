/* Where a rank's time goes. */
#ifndef TRAIN_ENGINE_PHASES_H
#define TRAIN_ENGINE_PHASES_H

#include <stdbool.h>
#include <stdint.h>

typedef enum {
    PHASE_OTHER,
    PHASE_FORWARD,
    PHASE_LOSS,
    PHASE_BACKWARD,
    PHASE_HALO_WAIT,
    PHASE_ALL_REDUCE,
    PHASE_OPTIMIZER,
    PHASE_EVALUATION,
    PHASE_COUNT
} Phase;

/* Zeroed to start with. One phase runs at a time. */
typedef struct {
    bool told; /* its owner adds the seconds, and the host's time does not count */
    Phase current;
    double since;
    double seconds[PHASE_COUNT];
    int64_t entries[PHASE_COUNT];
} PhaseClock;

const char *phase_name(Phase phase);
/* Counts no entry, since it also goes back to an interrupted phase. */
void phase_switch(PhaseClock *clock, Phase phase);

/* Over the ranks: the mean and deviation of their total seconds, and the sum of their entries. */
typedef struct {
    double mean, deviation;
    int64_t count;
} PhaseSpread;

/* Collective. */
void phases_compare(const PhaseClock *clock, PhaseSpread spreads[PHASE_COUNT]);

#endif
