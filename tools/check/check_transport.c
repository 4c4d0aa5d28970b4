/* The transport's calls, on values that every rank can work out. An operation of the device writes
 * what is sent and another reads what arrives, so a missing wait between them shows. */
#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "base/random.h"
#include "kernels/half.h"
#include "tools/check/check_stages.h"
#include "train/comm/comm.h"

/* Odd, so that rows start at any alignment. */
enum { COLUMNS = 3 };
/* What a rank sends in all: far more than MPI or NCCL would buffer. */
enum { LARGE_ROWS = 1 << 20, QUICK_LARGE_ROWS = 1 << 14 };

typedef enum { SIZES_MIXED, SIZES_EMPTY, SIZES_LARGE, SIZES_COUNT } Sizes;
static const char *const SIZES_NAMES[] = {"small and empty", "empty", "large"};

typedef struct {
    const Device *device;
    const Transport *transport;
    int64_t large_rows;
    Sizes sizes;
    ElementType type;
} Round;

/* MPI's transport leaves out what a rank would send to itself. */
static bool is_own_peer(const Transport *transport) {
    return strcmp(transport->name, "NCCL") == 0;
}

static int64_t message_rows(const Round *round, int from, int to) {
    if (round->sizes == SIZES_LARGE)
        return round->large_rows / comm_size() + from + 2 * (int64_t)to;
    return round->sizes == SIZES_EMPTY || (from + 2 * to) % 3 == 1 ? 0 : 1 + (5 * from + to) % 7;
}

static uint64_t message_bits(const Round *round, int from, int to, int64_t index) {
    uint64_t key = random_at(random_at(round->sizes + SIZES_COUNT * round->type, from), to);
    return random_at(key, index);
}

/* From 1 to 256, which every type holds exactly. */
static float message_value(const Round *round, int from, int to, int64_t index) {
    return (float)(1 + random_below(message_bits(round, from, to, index), 256));
}

/* Rows of messages, on the device and on the host. A row of zeros lies behind the last. */
typedef struct {
    int64_t *starts; /* [ranks + 1] */
    float *values;
    Tensor block, rows;
} Messages;

enum { EVERY_RANK = -1 };

/* Those between each rank and `from` or `to`, one of which is EVERY_RANK. The device gets zeros. */
static Messages messages_make(const Round *round, int from, int to, bool with_own) {
    Messages made = {.starts = NEW_ZEROED(int64_t, comm_size() + 1),
                     .values = NEW_ZEROED(float, COLUMNS)};
    for (int rank = 0; rank < comm_size(); rank++) {
        int sender = from == EVERY_RANK ? rank : from, receiver = to == EVERY_RANK ? rank : to;
        int64_t rows = with_own || sender != receiver ? message_rows(round, sender, receiver) : 0;
        int64_t first = made.starts[rank] * COLUMNS;
        made.starts[rank + 1] = made.starts[rank] + rows;
        made.values = memory_resize(made.values, first + (rows + 1) * COLUMNS, sizeof(float));
        for (int64_t i = 0; i < (rows + 1) * COLUMNS; i++)
            made.values[first + i] =
                i < rows * COLUMNS ? message_value(round, sender, receiver, i) : 0;
    }
    int64_t rows = made.starts[comm_size()];
    made.block = device_tensor(round->device, tensor_packed(round->type, rows + 1, COLUMNS));
    made.rows = tensor_rows(made.block, 0, rows);
    ops_zero(round->device, made.block);
    return made;
}

static void messages_free(const Round *round, Messages *messages) {
    device_free(round->device, &messages->block);
    free(messages->values);
    free(messages->starts);
}

/* Frees `copy`, which is of the block. */
static Status compare_arrivals(const Round *round, const Messages *expected, Tensor copy) {
    float *got = memory_alloc(copy.rows * COLUMNS, sizeof(float));
    device_download(round->device, got, copy);
    device_free(round->device, &copy);
    Status status = STATUS_OK;
    for (int64_t i = 0; i < expected->block.rows * COLUMNS && status == STATUS_OK; i++)
        if (got[i] != expected->values[i])
            status = FAIL_RUN("with %s messages, row %lld of the %lld received has %g, not %g",
                              SIZES_NAMES[round->sizes], (long long)(i / COLUMNS),
                              (long long)expected->rows.rows, got[i], expected->values[i]);
    free(got);
    return status;
}

static Status exchange(const Round *round) {
    const Device *device = round->device;
    const Transport *transport = round->transport;
    Messages out = messages_make(round, comm_rank(), EVERY_RANK, is_own_peer(transport));
    Messages in = messages_make(round, EVERY_RANK, comm_rank(), is_own_peer(transport));
    Tensor source = device_tensor_from(device, out.block, out.values);
    Tensor copy = device_tensor(device, in.block);

    ops_map(device, out.block, source, NULL);
    transport->exchange_start(transport->state,
                              &(Exchange){out.rows, in.rows, out.starts, in.starts});
    transport->poll(transport->state);
    transport->exchange_finish(transport->state);
    ops_zero(device, out.block);
    ops_map(device, copy, in.block, NULL);

    Status status = compare_arrivals(round, &in, copy);
    device_free(device, &source);
    messages_free(round, &in);
    messages_free(round, &out);
    return status;
}

/* Each rank gives what it would send to rank 0. */
static Status all_gather(const Round *round) {
    const Device *device = round->device;
    Messages all = messages_make(round, EVERY_RANK, 0, true);
    int64_t first = all.starts[comm_rank()], rows = all.starts[comm_rank() + 1] - first;
    Tensor shape = tensor_packed(round->type, rows + 1, COLUMNS);
    Tensor source = device_tensor_from(device, shape, all.values + first * COLUMNS);
    Tensor mine = device_tensor(device, shape), copy = device_tensor(device, all.block);

    ops_map(device, mine, source, NULL);
    round->transport->all_gather(round->transport->state, tensor_rows(mine, 0, rows), all.starts,
                                 all.rows);
    ops_zero(device, mine);
    ops_map(device, copy, all.block, NULL);

    Status status = compare_arrivals(round, &all, copy);
    device_free(device, &mine);
    device_free(device, &source);
    messages_free(round, &all);
    return status;
}

static float summand(const Round *round, int rank, int64_t index) {
    return (float)random_unit(message_bits(round, rank, 0, index));
}

/* The last value lies behind those that were summed. */
static Status compare_sums(const Round *round, const float *sums, int64_t count) {
    uint64_t hash = 0;
    for (int64_t i = 0; i < count; i++)
        hash = random_at(hash, float_bits(sums[i]));
    uint64_t first = hash;
    comm_broadcast(&first, sizeof first);
    for (int64_t i = 0; i <= count; i++) {
        double sum = 0;
        for (int rank = 0; rank < comm_size(); rank++)
            sum += i < count || rank == comm_rank() ? summand(round, rank, i) : 0;
        if (!(fabs(sums[i] - sum) <= comm_size() * 0x1p-24 * sum))
            return FAIL_RUN("sum %lld of %lld is %.8g, not %.8g", (long long)i, (long long)count,
                            sums[i], sum);
    }
    return hash == first ? STATUS_OK : FAIL_RUN("the sums have other last bits than on rank 0");
}

static Status all_reduce(const Round *round) {
    const Device *device = round->device;
    /* There is always something to sum, but perhaps less than a number for each rank. */
    int64_t count = round->sizes == SIZES_LARGE   ? round->large_rows / 4 + 1
                    : round->sizes == SIZES_MIXED ? 37
                                                  : 1;
    float *own = NEW_ARRAY(float, count + 1);
    for (int64_t i = 0; i <= count; i++)
        own[i] = summand(round, comm_rank(), i);
    Tensor source = device_tensor_from(device, tensor_packed(TYPE_F32, 1, count + 1), own);
    Tensor values = device_tensor(device, source), summed = tensor_packed(TYPE_F32, 1, count);
    summed.data = values.data;

    ops_map(device, values, source, NULL);
    /* In two parts at once, the later one first, as in a backward pass. */
    for (int64_t end = count, first = count / 2; end > 0; end = first, first = 0) {
        Tensor part = tensor_columns(summed, first, end - first);
        part.stride = part.columns;
        (void)round->transport->reduce_start(round->transport->state, part);
    }
    round->transport->reduce_finish(round->transport->state);
    ops_map(device, source, values, NULL);

    device_download(device, own, source);
    Status status = compare_sums(round, own, count);
    device_free(device, &values);
    device_free(device, &source);
    free(own);
    return status;
}

static void check_call(Check *check, const char *name, Status (*call)(const Round *round)) {
    Round round = {.device = &check->engine.device,
                   .transport = &check->engine.transport,
                   .large_rows = check->quick ? QUICK_LARGE_ROWS : LARGE_ROWS};
    Status status = STATUS_OK;
    int rounds = 0;
    /* All ranks go on together, or none does. */
    for (int64_t failed = 0; rounds < 2 * SIZES_COUNT && failed == 0; rounds++) {
        round.sizes = (Sizes)(rounds % SIZES_COUNT);
        round.type = rounds < SIZES_COUNT ? TYPE_F16 : TYPE_F32;
        status = call(&round);
        failed = status != STATUS_OK;
        comm_sum_integers(&failed, 1);
    }
    check_report(check, name, status, "%d rounds, %s%s", rounds, round.transport->name,
                 comm_size() == 1 ? ", one rank" : "");
}

void check_transport(Check *check) {
    if (comm_size() > 1 || is_own_peer(&check->engine.transport))
        check_call(check, "exchange", exchange);
    check_call(check, "all-reduce", all_reduce);
    check_call(check, "all-gather", all_gather);
}
