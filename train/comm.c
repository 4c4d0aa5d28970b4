#include "train/comm.h"

#include <limits.h>
#include <mpi.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/activity.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/timer.h"
#include "train/launcher.h"
#include "train/watch.h"

/* MPI counts in int, so anything longer travels in pieces. */
enum { PIECE_BYTES = 1 << 30, DEAL_TAG = 1 };

typedef char HostName[HOST_NAME_MAX + 2];

static int own_rank, rank_count = 1;
static atomic_bool uses_mpi;
static HostName *hosts; /* [ranks], for the life of the process */
static MPI_Comm host_ranks;

/* These exist only in a build with LeakSanitizer. NOLINTBEGIN(bugprone-reserved-identifier) */
void __lsan_disable(void) __attribute__((weak));
void __lsan_enable(void) __attribute__((weak));
void __lsan_do_leak_check(void) __attribute__((weak));
/* NOLINTEND(bugprone-reserved-identifier) */

static void check(int code) {
    if (code == MPI_SUCCESS)
        return;
    char reason[MPI_MAX_ERROR_STRING] = "";
    int length = 0;
    MPI_Error_string(code, reason, &length);
    error_fatal("MPI failed: %s", reason);
}

/* For a call that returns only once other ranks have come. */
#define WAIT(call) (activity_wait_begin(), check(call), activity_wait_end())

/* Joining and leaving */

typedef struct {
    const char *rank, *size;
} LauncherVariables;

/* Innermost first, since mpirun may itself run under Slurm. SLURM_NTASKS would not do: a batch
 * script has it too, and is one process. */
static const LauncherVariables *launcher_variables(void) {
    static const LauncherVariables KNOWN[] = {{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                                              {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"},
                                              {"PMI_RANK", "PMI_SIZE"},
                                              {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}};
    for (int i = 0; i < COUNT_OF(KNOWN); i++)
        if (launcher_variable(KNOWN[i].size, 0) > 0 && launcher_variable(KNOWN[i].rank, -1) >= 0)
            return &KNOWN[i];
    return NULL;
}

int comm_launcher_rank(void) {
    const LauncherVariables *variables = launcher_variables();
    return launcher_variable(variables ? variables->rank : "PMIX_RANK", 0);
}

int comm_launcher_size(void) {
    const LauncherVariables *variables = launcher_variables();
    return variables ? launcher_variable(variables->size, 1) : 1;
}

/* mpirun ends the job when a rank exits, and srun does not. So there even another thread calls
 * MPI_Abort, since the main one may be what is stuck. It only sends a request to the launcher. */
static void abort_job(void) {
    if (uses_mpi && (gettid() == getpid() || !getenv("OMPI_COMM_WORLD_RANK")))
        MPI_Abort(MPI_COMM_WORLD, STATUS_FAILED);
}

/* Under a launcher that this MPI does not know, each process would train alone. The others leave
 * with success, or the launcher might end the first before it speaks. */
static void refuse_foreign_launcher(void) {
    bool speaks = comm_launcher_rank() == 0;
    if (speaks)
        log_error("the launcher started %d ranks that MPI cannot join into one job; use srun "
                  "--mpi=pmix, or the mpirun of the Open MPI that halograph was built with",
                  comm_launcher_size());
    if (uses_mpi)
        MPI_Finalize();
    _exit(speaks ? STATUS_BAD_INPUT : STATUS_OK);
}

static void give_up_joining(int number) {
    (void)number;
    static const char TEXT[] = "halograph: error: not all ranks have joined the job in time; one "
                               "has stalled or died at its start, or cannot reach the others\n";
    ssize_t written = write(STDERR_FILENO, TEXT, sizeof TEXT - 1);
    (void)written;
    _exit(STATUS_FAILED);
}

static void start_mpi(void) {
    int threading = MPI_THREAD_SINGLE;
    /* Open MPI never frees much of what it allocates as it starts. */
    if (__lsan_disable)
        __lsan_disable();
    if (MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &threading) != MPI_SUCCESS)
        error_fatal("MPI cannot start");
    uses_mpi = true;
    check(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
    check(MPI_Comm_rank(MPI_COMM_WORLD, &own_rank));
    check(MPI_Comm_size(MPI_COMM_WORLD, &rank_count));
    check(MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, own_rank, MPI_INFO_NULL,
                              &host_ranks));
    if (__lsan_enable)
        __lsan_enable();
    if (rank_count < comm_launcher_size())
        refuse_foreign_launcher();
    if (threading < MPI_THREAD_FUNNELED)
        error_fatal("this MPI library was built without support for threads");
}

static void join_job(void) {
    /* Open MPI would fail as it starts, with pages of text from every rank. One that was built
     * for another protocol is told so by OMPI_MCA_pmix. */
    if (!getenv("PMIX_RANK") && !getenv("OMPI_COMM_WORLD_RANK") && !getenv("OMPI_MCA_pmix"))
        refuse_foreign_launcher();
    /* Until the watch begins, nothing else bounds a wait. Rank 0 gives up first. */
    signal(SIGALRM, give_up_joining);
    alarm(WATCH_DEFAULT_SECONDS + (comm_launcher_rank() == 0 ? 0 : 10));
    start_mpi();
    log_set_silent(own_rank != 0);
    HostName own = "";
    REQUIRE(gethostname(own, sizeof own - 1) == 0);
    hosts = NEW_ARRAY(HostName, rank_count);
    comm_all_gather(own, sizeof own, hosts);
    watch_start(abort_job);
    error_set_fatal_handler(watch_fail);
    alarm(0);
    signal(SIGALRM, SIG_DFL);
}

void comm_start(void) {
    /* A plain PMIx launcher does not say how many ranks it started. */
    if (comm_launcher_size() > 1 || (!launcher_variables() && getenv("PMIX_RANK")))
        join_job();
    log_set_silent(own_rank != 0);
    if (own_rank == 0)
        launcher_adopt_terminal();
}

void comm_stop(void) {
    if (!uses_mpi)
        return;
    /* The first rank to exit with a failure ends the others, so let all of them finish first. */
    fflush(NULL);
    comm_barrier();
    /* Look for leaks now, while Open MPI still points to all that it is about to lose. That stops
     * all threads for a while, which the watch must not take for a stall. */
    if (__lsan_do_leak_check) {
        (void)watch_set_timeout(WATCH_DEFAULT_SECONDS);
        comm_barrier();
        __lsan_do_leak_check();
    }
    WAIT(MPI_Comm_free(&host_ranks));
    activity_wait_begin();
    int code = MPI_Finalize();
    activity_wait_end();
    uses_mpi = false;
    if (code != MPI_SUCCESS)
        error_fatal("MPI cannot finish");
    watch_stop();
    error_set_fatal_handler(NULL);
}

const char *comm_host(int rank) {
    return hosts != NULL ? hosts[rank] : "this host";
}

int comm_rank(void) {
    return own_rank;
}

int comm_size(void) {
    return rank_count;
}

/* Waiting */

/* MPI's own waits spin. This one naps for a small share of the time waited so far, so it costs
 * little delay and, in the long run, no processor time. */
static void wait_asleep(MPI_Request *request) {
    const double spin_seconds = 1e-3, longest_nap = 5e-3, nap_share = 0.02;
    double start = timer_now();
    activity_wait_begin();
    for (;;) {
        int done = 0;
        check(MPI_Test(request, &done, MPI_STATUS_IGNORE));
        if (done)
            break;
        double waited = timer_now() - start;
        if (waited < spin_seconds)
            sched_yield();
        else
            timer_sleep(nap_share * waited < longest_nap ? nap_share * waited : longest_nap);
    }
    activity_wait_end();
}

Status comm_agree(Status status) {
    if (rank_count == 1)
        return status;
    int first_failed = status == STATUS_OK ? rank_count : own_rank;
    MPI_Request request = MPI_REQUEST_NULL;
    check(
        MPI_Iallreduce(MPI_IN_PLACE, &first_failed, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD, &request));
    wait_asleep(&request);
    if (first_failed == rank_count)
        return STATUS_OK;

    struct {
        Status status;
        char message[ERROR_MESSAGE_BYTES];
    } failure = {.status = status};
    snprintf(failure.message, sizeof failure.message, "%s", error_message());
    WAIT(MPI_Bcast(&failure, sizeof failure, MPI_BYTE, first_failed, MPI_COMM_WORLD));
    int64_t differing = status == STATUS_OK || strcmp(failure.message, error_message()) != 0;
    comm_sum_integers(&differing, 1);
    if (differing > 0)
        error_record("rank %d on %s: %s", first_failed, comm_host(first_failed), failure.message);
    return failure.status;
}

void comm_barrier(void) {
    if (rank_count == 1)
        return;
    MPI_Request request = MPI_REQUEST_NULL;
    check(MPI_Ibarrier(MPI_COMM_WORLD, &request));
    wait_asleep(&request);
}

/* Exchanges */

static int piece_at(int64_t done, int64_t total) {
    return (int)min_i64(total - done, PIECE_BYTES);
}

static void copy_bytes(void *to, const void *from, int64_t size) {
    if (size > 0)
        memmove(to, from, (size_t)size);
}

static void reduce(void *values, int64_t count, MPI_Datatype type, MPI_Op operation) {
    enum { VALUE_BYTES = 8 };
    int64_t size = count * VALUE_BYTES;
    for (int64_t done = 0; rank_count > 1 && done < size; done += PIECE_BYTES)
        WAIT(MPI_Allreduce(MPI_IN_PLACE, (char *)values + done, piece_at(done, size) / VALUE_BYTES,
                           type, operation, MPI_COMM_WORLD));
}

void comm_sum_integers(int64_t *values, int64_t count) {
    reduce(values, count, MPI_INT64_T, MPI_SUM);
}

void comm_sum_numbers(double *values, int64_t count) {
    reduce(values, count, MPI_DOUBLE, MPI_SUM);
}

void comm_max_numbers(double *values, int64_t count) {
    reduce(values, count, MPI_DOUBLE, MPI_MAX);
}

static void broadcast_from(int root, char *bytes, int64_t size) {
    for (int64_t done = 0; rank_count > 1 && done < size; done += PIECE_BYTES)
        WAIT(MPI_Bcast(bytes + done, piece_at(done, size), MPI_BYTE, root, MPI_COMM_WORLD));
}

void comm_broadcast(void *bytes, int64_t size) {
    broadcast_from(0, bytes, size);
}

void comm_all_gather(const void *mine, int64_t size, void *all) {
    if (size == 0)
        return;
    copy_bytes((char *)all + own_rank * size, mine, size);
    if (rank_count == 1)
        return;
    if (size <= INT_MAX / rank_count)
        WAIT(MPI_Allgather(MPI_IN_PLACE, 0, MPI_BYTE, all, (int)size, MPI_BYTE, MPI_COMM_WORLD));
    else
        for (int rank = 0; rank < rank_count; rank++)
            broadcast_from(rank, (char *)all + rank * size, size);
}

void *comm_host_gather(const void *mine, int64_t size, int *count, int *place) {
    *count = 1;
    *place = 0;
    if (rank_count == 1)
        return memory_copy(mine, size, 1);
    check(MPI_Comm_size(host_ranks, count));
    check(MPI_Comm_rank(host_ranks, place));
    void *all = memory_alloc(*count, (size_t)size);
    int bytes = narrow_i32(size);
    WAIT(MPI_Allgather(mine, bytes, MPI_BYTE, all, bytes, MPI_BYTE, host_ranks));
    return all;
}

static int64_t bytes_of(const int64_t *starts, int rank, int64_t row_bytes) {
    return (starts[rank + 1] - starts[rank]) * row_bytes;
}

void comm_all_gather_rows(const void *mine, const int64_t *starts, int64_t row_bytes, void *all) {
    int64_t size = starts[rank_count] * row_bytes;
    if (size == 0)
        return;
    copy_bytes((char *)all + starts[own_rank] * row_bytes, mine,
               bytes_of(starts, own_rank, row_bytes));
    if (rank_count == 1)
        return;
    if (size > INT_MAX) {
        for (int rank = 0; rank < rank_count; rank++)
            broadcast_from(rank, (char *)all + starts[rank] * row_bytes,
                           bytes_of(starts, rank, row_bytes));
        return;
    }
    int *sizes = NEW_ARRAY(int, rank_count), *offsets = NEW_ARRAY(int, rank_count);
    for (int rank = 0; rank < rank_count; rank++) {
        sizes[rank] = narrow_i32(bytes_of(starts, rank, row_bytes));
        offsets[rank] = narrow_i32(starts[rank] * row_bytes);
    }
    WAIT(MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_BYTE, all, sizes, offsets, MPI_BYTE, MPI_COMM_WORLD));
    free(sizes);
    free(offsets);
}

static void deal_counts(const int64_t *send_starts, int64_t *receive_starts) {
    int64_t *counts = NEW_ARRAY(int64_t, rank_count);
    for (int rank = 0; rank < rank_count; rank++)
        counts[rank] = send_starts[rank + 1] - send_starts[rank];
    if (rank_count > 1)
        WAIT(MPI_Alltoall(MPI_IN_PLACE, 0, MPI_INT64_T, counts, 1, MPI_INT64_T, MPI_COMM_WORLD));
    receive_starts[0] = 0;
    for (int rank = 0; rank < rank_count; rank++)
        receive_starts[rank + 1] = receive_starts[rank] + counts[rank];
    free(counts);
}

void *comm_deal_rows(const void *rows, const int64_t *send_starts, int64_t row_bytes,
                     int64_t *receive_starts) {
    deal_counts(send_starts, receive_starts);
    char *received = memory_alloc(receive_starts[rank_count], (size_t)row_bytes);
    int64_t all_bytes = (send_starts[rank_count] + receive_starts[rank_count]) * row_bytes;
    MPI_Request *requests =
        NEW_ARRAY(MPI_Request, 2 * (int64_t)rank_count + all_bytes / PIECE_BYTES);
    int pending = 0;

    for (int step = 1; step < rank_count; step++) {
        int from = (own_rank + rank_count - step) % rank_count;
        int64_t size = bytes_of(receive_starts, from, row_bytes);
        for (int64_t done = 0; done < size; done += PIECE_BYTES)
            check(MPI_Irecv(received + receive_starts[from] * row_bytes + done,
                            piece_at(done, size), MPI_BYTE, from, DEAL_TAG, MPI_COMM_WORLD,
                            &requests[pending++]));
    }
    for (int step = 1; step < rank_count; step++) {
        int to = (own_rank + step) % rank_count;
        int64_t size = bytes_of(send_starts, to, row_bytes);
        for (int64_t done = 0; done < size; done += PIECE_BYTES)
            check(MPI_Isend((const char *)rows + send_starts[to] * row_bytes + done,
                            piece_at(done, size), MPI_BYTE, to, DEAL_TAG, MPI_COMM_WORLD,
                            &requests[pending++]));
    }
    int64_t own_bytes = bytes_of(send_starts, own_rank, row_bytes);
    if (own_bytes > 0)
        copy_bytes(received + receive_starts[own_rank] * row_bytes,
                   (const char *)rows + send_starts[own_rank] * row_bytes, own_bytes);
    if (pending > 0)
        WAIT(MPI_Waitall(pending, requests, MPI_STATUSES_IGNORE));
    free(requests);
    return received;
}
