#include <mpi.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "base/timer.h"
#include "train/comm.h"
#include "train/transports.h"

enum { EXCHANGE_TAG = 100, MESSAGE_BYTES = 1 << 30 /* MPI counts in int */ };

typedef struct {
    double timeout;
    MPI_Request *requests;
    int64_t pending, request_capacity;
    float *shares; /* what the others hold of this rank's slice of a sum */
    int64_t share_capacity;
} State;

static void check(int code, const char *call) {
    if (code == MPI_SUCCESS)
        return;
    char reason[MPI_MAX_ERROR_STRING] = "unknown cause";
    int length = 0;
    (void)MPI_Error_string(code, reason, &length);
    error_fatal("%s failed on rank %d: %s", call, comm_rank(), reason);
}

typedef enum { SEND, RECEIVE } Direction;

static void post(State *state, Direction direction, int peer, void *data, int64_t bytes) {
    for (int64_t done = 0; done < bytes; done += MESSAGE_BYTES) {
        state->requests = memory_reserve(state->requests, &state->request_capacity,
                                         state->pending + 1, sizeof(MPI_Request));
        MPI_Request *request = &state->requests[state->pending++];
        char *piece = (char *)data + done;
        int count = (int)min_i64(bytes - done, MESSAGE_BYTES);
        if (direction == SEND)
            check(MPI_Isend(piece, count, MPI_BYTE, peer, EXCHANGE_TAG, MPI_COMM_WORLD, request),
                  "MPI_Isend");
        else
            check(MPI_Irecv(piece, count, MPI_BYTE, peer, EXCHANGE_TAG, MPI_COMM_WORLD, request),
                  "MPI_Irecv");
    }
}

/* The other ranks, each rank starting with another, so that none is everybody's first. */
static int peer_at(int turn) {
    return (comm_rank() + turn) % comm_size();
}

static void post_rows(State *state, Direction direction, Tensor rows, const int64_t *starts) {
    REQUIRE(rows.stride == rows.columns && rows.rows == starts[comm_size()]);
    for (int turn = 1; turn < comm_size(); turn++) {
        int peer = peer_at(turn);
        post(state, direction, peer, tensor_address(rows, starts[peer], 0),
             (starts[peer + 1] - starts[peer]) * tensor_row_bytes(rows));
    }
}

static void exchange_start(void *state, const Exchange *exchange) {
    post_rows(state, RECEIVE, exchange->receive, exchange->receive_starts);
    post_rows(state, SEND, exchange->send, exchange->send_starts);
}

static void exchange_poll(void *opaque) {
    State *state = opaque;
    int done = 0;
    if (state->pending > 0)
        check(MPI_Testall((int)state->pending, state->requests, &done, MPI_STATUSES_IGNORE),
              "MPI_Testall");
    if (done)
        state->pending = 0;
}

static void exchange_finish(void *opaque) {
    State *state = opaque;
    double deadline = timer_now() + state->timeout;
    for (exchange_poll(state); state->pending > 0; exchange_poll(state))
        if (timer_now() > deadline)
            error_fatal(
                "rank %d has waited %g s for other ranks; one has stalled, or needs a longer "
                "--timeout",
                comm_rank(), state->timeout);
}

static Tensor slice_of(Tensor values, int rank) {
    int64_t first = values.columns * rank / comm_size();
    return tensor_columns(values, first, values.columns * (rank + 1) / comm_size() - first);
}

/* Each rank sums one slice and hands it round. MPI_Allreduce would send as much, but picks its
 * order of sums by tuning tables. */
static int64_t all_reduce(void *opaque, Tensor values) {
    REQUIRE(values.data != NULL);
    State *state = opaque;
    Tensor mine = slice_of(values, comm_rank());
    int64_t count = mine.columns, size = sizeof(float), others = comm_size() - 1;
    state->shares =
        memory_reserve(state->shares, &state->share_capacity, others * count, sizeof(float));
    for (int turn = 1; turn <= others; turn++) {
        Tensor theirs = slice_of(values, peer_at(turn));
        post(state, RECEIVE, peer_at(turn), state->shares + (turn - 1) * count, count * size);
        post(state, SEND, peer_at(turn), theirs.data, theirs.columns * size);
    }
    exchange_finish(state);

    float *sums = mine.data;
    for (int64_t other = 0; other < others; other++) {
#pragma omp simd
        for (int64_t i = 0; i < count; i++)
            sums[i] += state->shares[other * count + i];
    }
    for (int turn = 1; turn <= others; turn++) {
        Tensor theirs = slice_of(values, peer_at(turn));
        post(state, RECEIVE, peer_at(turn), theirs.data, theirs.columns * size);
        post(state, SEND, peer_at(turn), sums, count * size);
    }
    exchange_finish(state);
    return (values.columns - count + others * count) * size;
}

static void all_gather(void *state, Tensor mine, const int64_t *starts, Tensor all) {
    (void)state;
    comm_all_gather_rows(mine.data, starts, tensor_row_bytes(mine), all.data);
}

static void close_state(void *opaque) {
    State *state = opaque;
    free(state->requests);
    free(state->shares);
    free(state);
}

Transport transport_open_mpi(double timeout) {
    State *state = NEW_ARRAY(State, 1);
    *state = (State){.timeout = timeout};
    return (Transport){.name = "MPI",
                       .exchange_start = exchange_start,
                       .exchange_poll = exchange_poll,
                       .exchange_finish = exchange_finish,
                       .all_reduce = all_reduce,
                       .all_gather = all_gather,
                       .close = close_state,
                       .state = state};
}
