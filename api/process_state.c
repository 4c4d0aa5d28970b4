#include "api/process_state.h"

#include <fenv.h>
#include <omp.h>
#include <sched.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/memory.h"
#include "kernels/cpu/team.h"
#include "train/comm/cores.h"

struct ProcessState {
    int openmp_threads;
    fenv_t floating_point;
    cpu_set_t own_cpus;
    ThreadIds threads;
    cpu_set_t *cpus; /* [threads] */
};

/* A thread may end at any time, so the calls on affinity may fail. An empty set changes nothing. */

ProcessState *process_state_save(void) {
    ProcessState *state = NEW_ZEROED(ProcessState, 1);
    state->openmp_threads = omp_get_max_threads();
    REQUIRE(fegetenv(&state->floating_point) == 0 && fesetenv(FE_DFL_ENV) == 0);
    (void)sched_getaffinity(0, sizeof state->own_cpus, &state->own_cpus);
    state->threads = cores_movable_threads();
    state->cpus = NEW_ZEROED(cpu_set_t, state->threads.count);
    for (int64_t i = 0; i < state->threads.count; i++)
        (void)sched_getaffinity(state->threads.ids[i], sizeof(cpu_set_t), &state->cpus[i]);
    return state;
}

static const cpu_set_t *cpus_of(const ProcessState *state, pid_t thread) {
    for (int64_t i = 0; i < state->threads.count; i++)
        if (state->threads.ids[i] == thread)
            return &state->cpus[i];
    return &state->own_cpus;
}

void process_state_restore(ProcessState *state) {
    team_release();
    omp_set_num_threads(state->openmp_threads);
    REQUIRE(fesetenv(&state->floating_point) == 0);
    ThreadIds threads = cores_movable_threads();
    (void)sched_setaffinity(0, sizeof state->own_cpus, &state->own_cpus);
    for (int64_t i = 0; i < threads.count; i++) {
        pid_t thread = threads.ids[i];
        (void)sched_setaffinity(thread, sizeof(cpu_set_t), cpus_of(state, thread));
    }
    free(threads.ids);
    free(state->threads.ids);
    free(state->cpus);
    free(state);
}
