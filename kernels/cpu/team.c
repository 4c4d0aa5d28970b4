#include "kernels/cpu/team.h"

#include <omp.h>
#include <string.h>

#include "base/numbers.h"
#include "kernels/host.h"

/* Less than this is done before another thread has woken. */
enum { WORK_PER_THREAD = 1 << 15 };

static float *kept_scratch;
static int64_t kept_floats;

Team team_gather(int64_t work, int64_t scratch_floats) {
    /* All or one, since OpenMP runtimes end and restart threads when a team changes size. */
    Team team = {.threads = work < 2 * WORK_PER_THREAD ? 1 : omp_get_max_threads(),
                 .scratch_floats = round_up(scratch_floats + 1, 32)};
    int64_t floats = team.threads * team.scratch_floats;
    if (floats > kept_floats) {
        host_release(kept_scratch);
        kept_scratch = host_allocate(floats * (int64_t)sizeof(float));
        memset(kept_scratch, 0, (size_t)floats * sizeof(float));
        kept_floats = floats;
    }
    team.scratch = kept_scratch;
    return team;
}

void team_poll(Poll poll) {
    if (poll.call != NULL && omp_get_thread_num() == 0)
        poll.call(poll.context);
}
