/* floor SET loops|plain WIDTH...
 * Measures this machine's best dense rate, and its best sparse products on a partition set's graph,
 * and prints them as JSON. `loops` gives each node one self loop, as GCN and GAT do.
 * Every figure is the best of several runs: a floor that is too high would flatter the trainer. */
#include <dnnl.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#if defined(__AVX__)
#include <immintrin.h>
#endif

#include "base/caller.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/timer.h"
#include "data/parts/parts.h"
#include "kernels/ops.h"
#include "tools/console/console.h"

/* MAX_SUMS vectors fit in the registers. */
#if defined(__AVX512F__)
enum { LANES = 16, MAX_SUMS = 24 };
#define STREAM(to, sum) _mm512_stream_ps((float *)(to), sum)
#elif defined(__AVX__)
enum { LANES = 8, MAX_SUMS = 14 };
#define STREAM(to, sum) _mm256_stream_ps((float *)(to), sum)
#else
enum { LANES = 4, MAX_SUMS = 12 };
#define STREAM(to, sum) (*(to) = (sum))
#endif

typedef float Vector __attribute__((vector_size(LANES * sizeof(float)), may_alias));

enum { LINE_FLOATS = 16, PANEL_FLOATS = 32, DENSE_WIDTH = 256, MAX_WIDTH = 65536 };
enum { MIN_RUNS = 2, MAX_RUNS = 20, MAX_AHEAD = 64 };
static const double ENOUGH_SECONDS = 0.2;

typedef struct {
    Device device;
    const Sparse *matrix;
    Tensor input, out, weight;
    int64_t ahead; /* entries between a prefetch and its use; 0 for none */
} Job;

typedef void Method(const Job *job);

static double best_seconds(Method *method, const Job *job) {
    double best = INFINITY, total = 0;
    for (int run = 0; run < MIN_RUNS || (run < MAX_RUNS && total < ENOUGH_SECONDS); run++) {
        double start = timer_now();
        method(job);
        double seconds = timer_now() - start;
        best = fmin(best, seconds);
        total += seconds;
    }
    return best;
}

/* Holds no zero, which halograph's products would skip. */
static Tensor filled_tensor(const Device *device, int64_t rows, int64_t columns) {
    Tensor shape = tensor_packed(TYPE_F32, rows, round_up(columns, LINE_FLOATS));
    Tensor tensor = device_tensor(device, shape);
    float *data = tensor.data;
#pragma omp parallel for
    for (int64_t i = 0; i < rows * tensor.stride; i++)
        data[i] = (float)(random_mix((uint64_t)i) % 8) - 3.5F;
    return tensor_columns(tensor, 0, columns);
}

static void free_operands(Job *job) {
    device_free(&job->device, &job->input);
    device_free(&job->device, &job->out);
    device_free(&job->device, &job->weight);
}

/* Dense */

static void onednn_forward(const Job *job) {
    REQUIRE(dnnl_sgemm('N', 'N', job->input.rows, DENSE_WIDTH, DENSE_WIDTH, 1, job->input.data,
                       DENSE_WIDTH, job->weight.data, DENSE_WIDTH, 0, job->out.data,
                       DENSE_WIDTH) == dnnl_success);
}

static void onednn_backward(const Job *job) {
    REQUIRE(dnnl_sgemm('T', 'N', DENSE_WIDTH, DENSE_WIDTH, job->input.rows, 1, job->input.data,
                       DENSE_WIDTH, job->out.data, DENSE_WIDTH, 0, job->weight.data,
                       DENSE_WIDTH) == dnnl_success);
}

static void halograph_linear(const Job *job) {
    ops_linear(&job->device, job->out, &(Term){job->input, job->weight, NO_TENSOR}, 1, NULL);
}

static void print_dense(Device device, int64_t rows) {
    Job job = {.device = device,
               .input = filled_tensor(&device, rows, DENSE_WIDTH),
               .out = filled_tensor(&device, rows, DENSE_WIDTH),
               .weight = filled_tensor(&device, DENSE_WIDTH, DENSE_WIDTH)};
    double flops = 2.0 * (double)rows * DENSE_WIDTH * DENSE_WIDTH;
    printf("\"dense_flops\": {\"halograph\": %.6g", flops / best_seconds(halograph_linear, &job));
    printf(", \"onednn_forward\": %.6g", flops / best_seconds(onednn_forward, &job));
    printf(", \"onednn_backward\": %.6g}", flops / best_seconds(onednn_backward, &job));
    free_operands(&job);
}

/* Sparse */

/* Columns of the input and of the output; `stride` counts vectors. */
typedef struct {
    const Vector *input;
    Vector *out;
    int64_t stride;
} Slice;

static inline __attribute__((always_inline)) void sum_strip(const Job *job, Slice slice,
                                                            Strip strip, int count) {
    const int64_t *offsets = job->matrix->offsets, ahead = job->ahead;
    const int32_t *indices = job->matrix->indices;
    int64_t prefetch_end = ahead > 0 ? sparse_entries(job->matrix) - ahead : 0;
    for (int64_t row = strip.first; row < strip.end; row++) {
        Vector sums[MAX_SUMS];
#pragma GCC unroll 24
        for (int i = 0; i < count; i++)
            sums[i] = (Vector){0};
        for (int64_t at = offsets[row], end = offsets[row + 1]; at < end; at++) {
            if (at < prefetch_end) {
                const Vector *later = slice.input + indices[at + ahead] * slice.stride;
#pragma GCC unroll 24
                for (int i = 0; i < count; i += LINE_FLOATS / LANES)
                    __builtin_prefetch(later + i);
            }
            const Vector *source = slice.input + indices[at] * slice.stride;
#pragma GCC unroll 24
            for (int i = 0; i < count; i++)
                sums[i] += source[i];
        }
#pragma GCC unroll 24
        for (int i = 0; i < count; i++)
            STREAM(slice.out + row * slice.stride + i, sums[i]);
    }
}

/* The sums stay in registers only where their count is a constant. */
#define WITH_COUNT(n)                                                                              \
    if ((n) <= MAX_SUMS && count == (n))                                                           \
    sum_strip(job, slice, strip, n)
#define WITH_FOUR_COUNTS(n)                                                                        \
    WITH_COUNT(n);                                                                                 \
    WITH_COUNT((n) + 1);                                                                           \
    WITH_COUNT((n) + 2);                                                                           \
    WITH_COUNT((n) + 3)

static void sum_slice(const Job *job, Slice slice, int64_t count) {
#pragma omp parallel
    {
#pragma omp for schedule(dynamic, 16) nowait
        for (int64_t turn = 0; turn < sparse_strips(job->matrix); turn++) {
            Strip strip = sparse_strip(job->matrix, turn);
            WITH_FOUR_COUNTS(1);
            WITH_FOUR_COUNTS(5);
            WITH_FOUR_COUNTS(9);
            WITH_FOUR_COUNTS(13);
            WITH_FOUR_COUNTS(17);
            WITH_FOUR_COUNTS(21);
        }
#if defined(__AVX__)
        _mm_sfence();
#endif
    }
}

static void sum_rows(const Job *job) {
    int64_t stride = job->input.stride / LANES;
    for (int64_t first = 0; first < stride; first += MAX_SUMS)
        sum_slice(
            job,
            (Slice){(Vector *)job->input.data + first, (Vector *)job->out.data + first, stride},
            min_i64(MAX_SUMS, stride - first));
}

/* Takes the operands' memory for one packed panel after another. Packing counts as free, since a
 * dense product could write panels. */
static void sum_panels(const Job *job) {
    for (int64_t first = 0; first < job->input.stride; first += PANEL_FLOATS) {
        int64_t start = first * job->input.rows / LANES;
        int64_t count = min_i64(PANEL_FLOATS, job->input.stride - first) / LANES;
        sum_slice(
            job, (Slice){(Vector *)job->input.data + start, (Vector *)job->out.data + start, count},
            count);
    }
}

static void halograph_spmm(const Job *job) {
    ops_spmm(&job->device, job->out, job->matrix, job->input, NULL, (Poll){0});
}

/* A loop that skipped work would give a floor that nothing can reach. The sums are exact. */
static void check_panels(const Job *job, int64_t panel_floats) {
    const Sparse *matrix = job->matrix;
    const float *input = job->input.data, *out = job->out.data;
    for (int64_t column = 0; column < job->input.columns; column++) {
        int64_t row = (int64_t)(random_mix((uint64_t)column) % (uint64_t)matrix->rows);
        int64_t first = column / panel_floats * panel_floats;
        int64_t stride = min_i64(panel_floats, job->input.stride - first);
        int64_t start = first * matrix->rows + column - first;
        float sum = 0;
        for (int64_t at = matrix->offsets[row]; at < matrix->offsets[row + 1]; at++)
            sum += input[start + matrix->indices[at] * stride];
        REQUIRE(out[start + row * stride] == sum);
    }
}

/* With prefetches about 128 cache lines ahead, and without. */
static double best_loop_seconds(Method *method, Job job, int64_t panel_floats) {
    double without = best_seconds(method, &job);
    job.ahead = min_i64(MAX_AHEAD, divide_up((int64_t)128 * LINE_FLOATS, panel_floats));
    double with = best_seconds(method, &job);
    check_panels(&job, panel_floats);
    return fmin(with, without);
}

/* As a JSON object. The caller frees it. */
static char *time_sparse(Device device, const Sparse *matrix, int64_t width) {
    Job job = {.device = device,
               .matrix = matrix,
               .input = filled_tensor(&device, matrix->rows, width),
               .out = filled_tensor(&device, matrix->rows, width)};
    double halograph = best_seconds(halograph_spmm, &job);
    double rows = best_loop_seconds(sum_rows, job, job.input.stride);
    double panels = width > PANEL_FLOATS ? best_loop_seconds(sum_panels, job, PANEL_FLOATS) : rows;
    free_operands(&job);
    return text_format("{\"rows\": %.6g, \"panels\": %.6g, \"halograph\": %.6g}", rows, panels,
                       halograph);
}

static void print_width(Device device, const SparsePair *pair, int64_t width) {
    char *forward = time_sparse(device, &pair->forward, width);
    bool symmetric = pair->backward.offsets == pair->forward.offsets;
    char *backward = symmetric ? text_copy(forward) : time_sparse(device, &pair->backward, width);
    printf("\"%lld\": {\"forward\": %s, \"backward\": %s}", (long long)width, forward, backward);
    free(backward);
    free(forward);
}

/* The graph */

static Sparse matrix_of(const Shard *shard, bool loops) {
    Sparse matrix = {.rows = shard->nodes,
                     .columns = shard->nodes,
                     .offsets = NEW_ZEROED(int64_t, (int64_t)shard->nodes + 1),
                     .indices =
                         memory_aligned((shard->edges + shard->nodes) * (int64_t)sizeof(int32_t))};
    int64_t entries = 0;
    for (int32_t row = 0; row < shard->nodes; row++) {
        if (loops)
            matrix.indices[entries++] = row;
        for (int64_t at = shard->offsets[row]; at < shard->offsets[row + 1]; at++)
            if (!loops || shard->sources[at] != row)
                matrix.indices[entries++] = shard->sources[at];
        matrix.offsets[row + 1] = entries;
    }
    return matrix;
}

static Status read_graph(const char *path, bool loops, SparsePair *pair) {
    PartSet set = {0};
    Shard shard = {0};
    Status status = parts_open(path, &set);
    if (status == STATUS_OK)
        status = shard_read(&set, 0, set.parts, &shard);
    if (status == STATUS_OK)
        *pair = sparse_pair_make(matrix_of(&shard, loops), true);
    shard_free(&shard);
    parts_close(&set);
    return status;
}

/* 0 where the text is no width. */
static int64_t parse_width(const char *text) {
    char *end = NULL;
    int64_t width = strtoll(text, &end, 10);
    return *end == '\0' && width > 0 && width <= MAX_WIDTH ? width : 0;
}

static Status measure(int argc, char **argv) {
    enum { SET = 1, LOOPS, FIRST_WIDTH };
    if (argc < FIRST_WIDTH ||
        (strcmp(argv[LOOPS], "loops") != 0 && strcmp(argv[LOOPS], "plain") != 0))
        return FAIL_INPUT("usage: floor SET loops|plain WIDTH...");
    for (int i = FIRST_WIDTH; i < argc; i++)
        if (parse_width(argv[i]) == 0)
            return FAIL_INPUT("'%s' is no width from 1 to %d", argv[i], MAX_WIDTH);
    Device device = {0};
    SparsePair pair = {0};
    TRY(device_open(NULL, &device));
    TRY(read_graph(argv[SET], strcmp(argv[LOOPS], "loops") == 0, &pair));

    printf("{\"entries\": %lld, ", (long long)sparse_entries(&pair.forward));
    print_dense(device, pair.forward.rows);
    printf(", \"sparse_seconds\": {");
    for (int i = FIRST_WIDTH; i < argc; i++) {
        printf("%s", i > FIRST_WIDTH ? ", " : "");
        print_width(device, &pair, parse_width(argv[i]));
    }
    printf("}}\n");
    sparse_pair_free(&pair);
    return fflush(stdout) == 0 ? STATUS_OK : FAIL_RUN("cannot write the results");
}

int main(int argc, char **argv) {
    (void)caller_set(&CONSOLE_CALLER);
    Status status = measure(argc, argv);
    if (status != STATUS_OK)
        (void)fprintf(stderr, "floor: error: %s\n", error_message());
    return (int)status;
}
