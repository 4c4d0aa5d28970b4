#include "kernels/cpu/team.h"

#include <omp.h>
#include <string.h>
#if defined(__SSE__)
#include <xmmintrin.h>
#endif

#include "base/memory.h"
#include "base/numbers.h"
#include "kernels/host.h"

/* Less than this is done before another thread has woken. */
enum { WORK_PER_THREAD = 1 << 15 };

/* Each thread that calls operations has its own, as where trials run side by side. */
static _Thread_local float *kept_scratch;
static _Thread_local int64_t kept_floats;
static _Thread_local int flushing_threads;

/* Weight decay and saturated softmaxes breed subnormals, which many processors handle slowly. */
static void flush_subnormals(int threads) {
#if defined(__SSE__)
    if (flushing_threads == threads)
        return;
#pragma omp parallel num_threads(threads > 0 ? threads : flushing_threads)
    _MM_SET_FLUSH_ZERO_MODE(threads > 0 ? _MM_FLUSH_ZERO_ON : _MM_FLUSH_ZERO_OFF);
#endif
    flushing_threads = threads;
}

void team_release(void) {
    flush_subnormals(0);
    free(kept_scratch);
    kept_scratch = NULL;
    kept_floats = 0;
}

Team team_gather_sharing(int64_t work, int64_t scratch_floats, int64_t shared_floats) {
    flush_subnormals(omp_get_max_threads());
    /* All or one, since OpenMP runtimes end and restart threads when a team changes size. */
    Team team = {.threads = work < (int64_t)2 * WORK_PER_THREAD ? 1 : omp_get_max_threads(),
                 .scratch_floats = round_up(scratch_floats + 1, 32)};
    int64_t floats = team.threads * team.scratch_floats + shared_floats;
    if (floats > kept_floats) {
        free(kept_scratch);
        kept_scratch = memory_aligned(floats * (int64_t)sizeof(float) + HOST_SLACK_BYTES);
        memset(kept_scratch, 0, (size_t)floats * sizeof(float));
        kept_floats = floats;
    }
    team.scratch = kept_scratch;
    team.shared = kept_scratch + team.threads * team.scratch_floats;
    return team;
}

Team team_gather(int64_t work, int64_t scratch_floats) {
    return team_gather_sharing(work, scratch_floats, 0);
}

int64_t team_run(const Team *team, int64_t count) {
    return min_i64(divide_up(count, (int64_t)16 * team->threads), 16);
}

void team_poll(Poll poll) {
    if (poll.call != NULL && omp_get_thread_num() == 0)
        poll.call(poll.context);
}
