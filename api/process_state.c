#include "api/process_state.h"

#include <fenv.h>
#include <omp.h>
#include <sched.h>
#include <string.h>

#include "base/files.h"
#include "base/memory.h"
#include "kernels/cpu/team.h"

struct ProcessState {
    int openmp_threads;
    fenv_t floating_point;
    cpu_set_t own_cpus;
    StringList threads; /* their ids */
    cpu_set_t *cpus;    /* [threads] */
};

/* Without /proc no thread is listed, and a call has moved only its own. */
static StringList list_threads(void) {
    StringList threads = {0};
    if (folder_list("/proc/self/task", &threads) != STATUS_OK)
        threads.count = 0;
    return threads;
}

static pid_t thread_at(const StringList *threads, int64_t index) {
    return (pid_t)strtol(strings_at(threads, index), NULL, 10);
}

/* A thread may end at any time, so the calls on affinity may fail. An empty set changes nothing. */

ProcessState *process_state_save(void) {
    ProcessState *state = NEW_ZEROED(ProcessState, 1);
    state->openmp_threads = omp_get_max_threads();
    REQUIRE(fegetenv(&state->floating_point) == 0 && fesetenv(FE_DFL_ENV) == 0);
    (void)sched_getaffinity(0, sizeof state->own_cpus, &state->own_cpus);
    state->threads = list_threads();
    state->cpus = NEW_ZEROED(cpu_set_t, state->threads.count);
    for (int64_t i = 0; i < state->threads.count; i++)
        (void)sched_getaffinity(thread_at(&state->threads, i), sizeof(cpu_set_t), &state->cpus[i]);
    return state;
}

static const cpu_set_t *cpus_of(const ProcessState *state, pid_t thread) {
    for (int64_t i = 0; i < state->threads.count; i++)
        if (thread_at(&state->threads, i) == thread)
            return &state->cpus[i];
    return &state->own_cpus;
}

void process_state_restore(ProcessState *state) {
    team_release();
    omp_set_num_threads(state->openmp_threads);
    REQUIRE(fesetenv(&state->floating_point) == 0);
    /* Threads that OpenMP has pinned were never moved. */
    StringList threads =
        omp_get_proc_bind() == omp_proc_bind_false ? list_threads() : (StringList){0};
    (void)sched_setaffinity(0, sizeof state->own_cpus, &state->own_cpus);
    for (int64_t i = 0; i < threads.count; i++) {
        pid_t thread = thread_at(&threads, i);
        (void)sched_setaffinity(thread, sizeof(cpu_set_t), cpus_of(state, thread));
    }
    strings_free(&threads);
    strings_free(&state->threads);
    free(state->cpus);
    free(state);
}
