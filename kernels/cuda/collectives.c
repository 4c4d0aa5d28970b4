/* The NCCL transport. Everything travels on one stream of its own, which waits for the operations
 * so far; later operations wait for it in turn, and the host for neither. */
#include "kernels/cuda/operations.h"

#ifdef WITH_NCCL
#include <nccl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Should the abort itself hang, a signal then ends the process, and so the job. */
enum { ABORT_SECONDS = 30 };

static struct {
    ncclComm_t comm;
    int rank, ranks;
    double timeout;
    cudaStream_t stream;
    cudaEvent_t computed, arrived;
} nccl;

/* Aborting releases the GPU from a collective that will never end. */
static void abandon(void) {
    gpu.watchdog = NULL;
    (void)alarm(ABORT_SECONDS);
    if (nccl.comm != NULL)
        (void)ncclCommAbort(nccl.comm);
}

static void check(ncclResult_t result, const char *call) {
    if (result == ncclSuccess)
        return;
    char detail[ERROR_MESSAGE_BYTES / 2]; /* the abort may replace it */
    (void)snprintf(detail, sizeof detail, "%s", ncclGetLastError(nccl.comm));
    abandon();
    error_fatal("%.*s failed on GPU %d: %s (%s); NCCL_DEBUG=WARN tells more",
                (int)strcspn(call, "("), call, gpu.ordinal, ncclGetErrorString(result), detail);
}

#define NCCL(call) check(call, #call)

static void watchdog(double seconds) {
    ncclResult_t pending = ncclSuccess;
    NCCL(ncclCommGetAsyncError(nccl.comm, &pending));
    check(pending, "NCCL");
    if (seconds <= nccl.timeout)
        return;
    abandon();
    error_fatal("has waited %g s for its GPU and for other ranks; one has stalled, or "
                "needs a longer --timeout",
                nccl.timeout);
}

static void begin(void) {
    CUDA(cudaEventRecord(nccl.computed, gpu.stream));
    CUDA(cudaStreamWaitEvent(nccl.stream, nccl.computed, 0));
    NCCL(ncclGroupStart());
}

static void end(void) {
    NCCL(ncclGroupEnd());
    CUDA(cudaEventRecord(nccl.arrived, nccl.stream));
}

/* The stream keeps the order, so the last to start ends last. */
static void await_arrival(void *state) {
    (void)state;
    CUDA(cudaStreamWaitEvent(gpu.stream, nccl.arrived, 0));
}

static Tensor rows_of(Tensor tensor, const int64_t *starts, int rank) {
    return tensor_rows(tensor, starts[rank], starts[rank + 1] - starts[rank]);
}

/* An empty message would need its partner too, so both sides leave it out. */
static void exchange_start(void *state, const Exchange *exchange) {
    (void)state;
    begin();
    for (int peer = 0; peer < nccl.ranks; peer++) {
        Tensor out = rows_of(exchange->send, exchange->send_starts, peer);
        Tensor in = rows_of(exchange->receive, exchange->receive_starts, peer);
        if (out.rows > 0)
            NCCL(ncclSend(out.data, (size_t)tensor_bytes(out), ncclUint8, peer, nccl.comm,
                          nccl.stream));
        if (in.rows > 0)
            NCCL(ncclRecv(in.data, (size_t)tensor_bytes(in), ncclUint8, peer, nccl.comm,
                          nccl.stream));
    }
    end();
}

static void poll_messages(void *state) {
    (void)state; /* NCCL moves on without the host */
}

/* The bytes are those of a ring, since NCCL does not tell. */
static int64_t reduce_start(void *state, Tensor values) {
    (void)state;
    begin();
    NCCL(ncclAllReduce(values.data, values.data, (size_t)values.columns, ncclFloat32, ncclSum,
                       nccl.comm, nccl.stream));
    end();
    return 2 * values.columns * (int64_t)sizeof(float) * (nccl.ranks - 1) / nccl.ranks;
}

/* NCCL's own all-gather takes equal shares only. */
static void all_gather(void *state, Tensor mine, const int64_t *starts, Tensor all) {
    begin();
    for (int root = 0; root < nccl.ranks; root++) {
        Tensor share = rows_of(all, starts, root);
        if (share.rows > 0)
            NCCL(ncclBroadcast(root == nccl.rank ? mine.data : share.data, share.data,
                               (size_t)tensor_bytes(share), ncclUint8, root, nccl.comm,
                               nccl.stream));
    }
    end();
    await_arrival(state);
}

static void close_nccl(void *state) {
    (void)state;
    gpu_wait();
    gpu.watchdog = NULL;
    NCCL(ncclCommFinalize(nccl.comm));
    ncclComm_t comm = nccl.comm;
    nccl.comm = NULL;
    NCCL(ncclCommDestroy(comm));
    CUDA(cudaEventDestroy(nccl.computed));
    CUDA(cudaEventDestroy(nccl.arrived));
    CUDA(cudaStreamDestroy(nccl.stream));
}

NcclId collectives_make_id(void) {
    ncclUniqueId made;
    NcclId id;
    _Static_assert(sizeof made == sizeof id, "NCCL's id has another size");
    NCCL(ncclGetUniqueId(&made));
    memcpy(&id, &made, sizeof id);
    return id;
}

Transport collectives_open(const NcclId *id, int rank, int ranks, double timeout) {
    ncclUniqueId meeting;
    memcpy(&meeting, id, sizeof meeting);
    nccl.rank = rank;
    nccl.ranks = ranks;
    nccl.timeout = timeout;
    ncclComm_t comm = NULL;
    NCCL(ncclCommInitRank(&comm, ranks, meeting, rank));
    nccl.comm = comm;
    CUDA(cudaStreamCreateWithFlags(&nccl.stream, cudaStreamNonBlocking));
    CUDA(cudaEventCreateWithFlags(&nccl.computed, cudaEventDisableTiming));
    CUDA(cudaEventCreateWithFlags(&nccl.arrived, cudaEventDisableTiming));
    gpu.watchdog = watchdog;
    return (Transport){.name = "NCCL",
                       .exchange_start = exchange_start,
                       .exchange_finish = await_arrival,
                       .reduce_start = reduce_start,
                       .reduce_finish = await_arrival,
                       .poll = poll_messages,
                       .all_gather = all_gather,
                       .close = close_nccl};
}
#endif
