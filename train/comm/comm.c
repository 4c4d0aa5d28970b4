/* The waits and exchanges between the ranks of a job. */
#include "train/comm/comm_mpi.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "base/timer.h"

enum { DEAL_TAG = 1 };

/* Waiting */

/* MPI's own waits spin. This one naps for a small share of the time waited so far, so it costs
 * little delay and, in the long run, no processor time. */
static void wait_asleep(MPI_Request *request) {
    const double spin_seconds = 1e-3, longest_nap = 5e-3, nap_share = 0.02;
    double start = timer_now();
    activity_wait_begin();
    for (;;) {
        int done = 0;
        CHECK_MPI(MPI_Test(request, &done, MPI_STATUS_IGNORE));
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
    if (comm_size() == 1)
        return status;
    int first_failed = status == STATUS_OK ? comm_size() : comm_rank();
    MPI_Request request = MPI_REQUEST_NULL;
    CHECK_MPI(MPI_Iallreduce(MPI_IN_PLACE, &first_failed, 1, MPI_INT, MPI_MIN, comm_all_ranks(),
                             &request));
    wait_asleep(&request);
    if (first_failed == comm_size())
        return STATUS_OK;

    struct {
        Status status;
        char message[ERROR_MESSAGE_BYTES];
    } failure = {.status = status};
    snprintf(failure.message, sizeof failure.message, "%s", error_message());
    WAIT_MPI(MPI_Bcast(&failure, sizeof failure, MPI_BYTE, first_failed, comm_all_ranks()));
    int64_t differing = status == STATUS_OK || strcmp(failure.message, error_message()) != 0;
    comm_sum_integers(&differing, 1);
    if (differing > 0)
        error_record("rank %d on %s: %s", first_failed, comm_host(first_failed), failure.message);
    return failure.status;
}

void comm_barrier(void) {
    if (comm_size() == 1)
        return;
    MPI_Request request = MPI_REQUEST_NULL;
    CHECK_MPI(MPI_Ibarrier(comm_all_ranks(), &request));
    wait_asleep(&request);
}

/* Exchanges */

static int piece_at(int64_t done, int64_t total) {
    return (int)min_i64(total - done, PIECE_BYTES);
}

void comm_post(Messages *messages, Direction direction, int peer, int tag, void *data,
               int64_t bytes) {
    for (int64_t done = 0; done < bytes; done += PIECE_BYTES) {
        messages->requests = memory_reserve(messages->requests, &messages->capacity,
                                            messages->pending + 1, sizeof(MPI_Request));
        MPI_Request *request = &messages->requests[messages->pending++];
        char *piece = (char *)data + done;
        int count = piece_at(done, bytes);
        if (direction == SEND)
            CHECK_MPI(MPI_Isend(piece, count, MPI_BYTE, peer, tag, comm_all_ranks(), request));
        else
            CHECK_MPI(MPI_Irecv(piece, count, MPI_BYTE, peer, tag, comm_all_ranks(), request));
    }
}

static void copy_bytes(void *to, const void *from, int64_t size) {
    if (size > 0)
        memmove(to, from, (size_t)size);
}

static void reduce(void *values, int64_t count, MPI_Datatype type, MPI_Op operation) {
    enum { VALUE_BYTES = 8 };
    int64_t size = count * VALUE_BYTES;
    for (int64_t done = 0; comm_size() > 1 && done < size; done += PIECE_BYTES)
        WAIT_MPI(MPI_Allreduce(MPI_IN_PLACE, (char *)values + done,
                               piece_at(done, size) / VALUE_BYTES, type, operation,
                               comm_all_ranks()));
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
    for (int64_t done = 0; comm_size() > 1 && done < size; done += PIECE_BYTES)
        WAIT_MPI(MPI_Bcast(bytes + done, piece_at(done, size), MPI_BYTE, root, comm_all_ranks()));
}

void comm_broadcast(void *bytes, int64_t size) {
    broadcast_from(0, bytes, size);
}

void comm_all_gather(const void *mine, int64_t size, void *all) {
    if (size == 0)
        return;
    copy_bytes((char *)all + comm_rank() * size, mine, size);
    if (comm_size() == 1)
        return;
    if (size <= INT_MAX / comm_size())
        WAIT_MPI(
            MPI_Allgather(MPI_IN_PLACE, 0, MPI_BYTE, all, (int)size, MPI_BYTE, comm_all_ranks()));
    else
        for (int rank = 0; rank < comm_size(); rank++)
            broadcast_from(rank, (char *)all + rank * size, size);
}

void *comm_host_gather(const void *mine, int64_t size, int *count) {
    *count = 1;
    if (comm_size() == 1)
        return memory_copy(mine, size, 1);
    CHECK_MPI(MPI_Comm_size(comm_host_ranks(), count));
    void *all = memory_alloc(*count, (size_t)size);
    int bytes = narrow_i32(size);
    WAIT_MPI(MPI_Allgather(mine, bytes, MPI_BYTE, all, bytes, MPI_BYTE, comm_host_ranks()));
    return all;
}

int64_t *comm_row_starts(int64_t own_rows) {
    int64_t *starts = NEW_ZEROED(int64_t, comm_size() + 1);
    comm_all_gather(&own_rows, sizeof own_rows, starts + 1);
    for (int rank = 0; rank < comm_size(); rank++)
        starts[rank + 1] += starts[rank];
    return starts;
}

static int64_t bytes_of(const int64_t *starts, int rank, int64_t row_bytes) {
    return (starts[rank + 1] - starts[rank]) * row_bytes;
}

void comm_all_gather_rows(const void *mine, const int64_t *starts, int64_t row_bytes, void *all) {
    int64_t size = starts[comm_size()] * row_bytes;
    if (size == 0)
        return;
    copy_bytes((char *)all + starts[comm_rank()] * row_bytes, mine,
               bytes_of(starts, comm_rank(), row_bytes));
    if (comm_size() == 1)
        return;
    if (size > INT_MAX) {
        for (int rank = 0; rank < comm_size(); rank++)
            broadcast_from(rank, (char *)all + starts[rank] * row_bytes,
                           bytes_of(starts, rank, row_bytes));
        return;
    }
    int *sizes = NEW_ARRAY(int, comm_size()), *offsets = NEW_ARRAY(int, comm_size());
    for (int rank = 0; rank < comm_size(); rank++) {
        sizes[rank] = narrow_i32(bytes_of(starts, rank, row_bytes));
        offsets[rank] = narrow_i32(starts[rank] * row_bytes);
    }
    WAIT_MPI(
        MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_BYTE, all, sizes, offsets, MPI_BYTE, comm_all_ranks()));
    free(sizes);
    free(offsets);
}

static void deal_counts(const int64_t *send_starts, int64_t *receive_starts) {
    int64_t *counts = NEW_ARRAY(int64_t, comm_size());
    for (int rank = 0; rank < comm_size(); rank++)
        counts[rank] = send_starts[rank + 1] - send_starts[rank];
    if (comm_size() > 1)
        WAIT_MPI(
            MPI_Alltoall(MPI_IN_PLACE, 0, MPI_INT64_T, counts, 1, MPI_INT64_T, comm_all_ranks()));
    receive_starts[0] = 0;
    for (int rank = 0; rank < comm_size(); rank++)
        receive_starts[rank + 1] = receive_starts[rank] + counts[rank];
    free(counts);
}

void *comm_deal_rows(const void *rows, const int64_t *send_starts, int64_t row_bytes,
                     int64_t *receive_starts) {
    deal_counts(send_starts, receive_starts);
    char *received = memory_alloc(receive_starts[comm_size()], (size_t)row_bytes);
    Messages messages = {0};
    for (int step = 1; step < comm_size(); step++) {
        int from = (comm_rank() + comm_size() - step) % comm_size();
        comm_post(&messages, RECEIVE, from, DEAL_TAG, received + receive_starts[from] * row_bytes,
                  bytes_of(receive_starts, from, row_bytes));
    }
    for (int step = 1; rows != NULL && step < comm_size(); step++) {
        int to = (comm_rank() + step) % comm_size();
        comm_post(&messages, SEND, to, DEAL_TAG, (char *)rows + send_starts[to] * row_bytes,
                  bytes_of(send_starts, to, row_bytes));
    }
    int64_t own_bytes = bytes_of(send_starts, comm_rank(), row_bytes);
    if (rows != NULL)
        copy_bytes(received + receive_starts[comm_rank()] * row_bytes,
                   (const char *)rows + send_starts[comm_rank()] * row_bytes, own_bytes);
    if (messages.pending > 0)
        WAIT_MPI(MPI_Waitall((int)messages.pending, messages.requests, MPI_STATUSES_IGNORE));
    free(messages.requests);
    return received;
}

void *comm_collect_rows(const void *rows, int64_t count, int64_t row_bytes,
                        int64_t *receive_starts) {
    int64_t *send_starts = NEW_ZEROED(int64_t, comm_size() + 1);
    for (int rank = 1; rank <= comm_size(); rank++)
        send_starts[rank] = count;
    void *received = comm_deal_rows(rows, send_starts, row_bytes, receive_starts);
    free(send_starts);
    return received;
}
