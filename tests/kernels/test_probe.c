/* The probe's selection reaches each operation, and each path that a back end may have for it. If a
 * change of the cases fails this, raise the budget in kernels/op_tests/probe.c. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "base/numbers.h"
#include "kernels/op_tests/probe.h"
#include "kernels/ref/ref.h"

/* Of rows in the job's type. */
enum {
    ALIGNED = 1 << 0,
    ODD = 1 << 1,
    DROPOUT = 1 << 2,
    GATE = 1 << 3,
    ADDEND = 1 << 4,
    BIAS = 1 << 5,
    LAYER_NORM = 1 << 6,
    BATCH_NORM = 1 << 7,
    HUB = 1 << 8,
    EMPTY_ROW = 1 << 9,
    STRIDES = ALIGNED | ODD,
    EPILOGUES = DROPOUT | GATE | ADDEND | BIAS,
    NORMS = LAYER_NORM | BATCH_NORM,
    DEGREES = HUB | EMPTY_ROW,
};

static const unsigned WANTED[WORK_KIND_COUNT] = {
    [WORK_MAP] = STRIDES | EPILOGUES,
    [WORK_SPMM] = STRIDES | EPILOGUES | DEGREES,
    [WORK_LINEAR] = STRIDES | EPILOGUES | NORMS,
    [WORK_LINEAR_BACKWARD] = STRIDES | DROPOUT | GATE | ADDEND | NORMS,
    [WORK_SPARSE_LINEAR] = STRIDES | DROPOUT | DEGREES,
    [WORK_NORMALIZE] = STRIDES | DROPOUT | NORMS,
    [WORK_NORMALIZE_BACKWARD] = STRIDES | NORMS,
    [WORK_MAXIMA] = STRIDES | DEGREES,
    [WORK_MAXIMA_BACKWARD] = STRIDES | DEGREES | GATE,
    [WORK_ATTEND] = STRIDES | DROPOUT | DEGREES,
};

static ElementType job_type;
static bool reached[WORK_KIND_COUNT];
static unsigned paths[WORK_KIND_COUNT];
static const Backend *sound;

static void observe(void *context, Work work, double start) {
    (void)context;
    (void)start;
    reached[work.kind] = true;
}

static unsigned of_norm(const Norm *norm) {
    return tensor_present(norm->mean) ? BATCH_NORM : tensor_present(norm->weight) ? LAYER_NORM : 0;
}

static unsigned of_epilogue(const Epilogue *epilogue) {
    return (epilogue->dropout.rate > 0 ? DROPOUT : 0) |
           (tensor_present(epilogue->gate) ? GATE : 0) | (epilogue->addend.rows > 0 ? ADDEND : 0) |
           (tensor_present(epilogue->bias) ? BIAS : 0) |
           (epilogue->norm != NULL ? of_norm(&epilogue->norm->norm) : 0);
}

static unsigned of_matrix(const Sparse *matrix) {
    unsigned found = 0;
    for (int64_t row = 0; row < matrix->rows; row++) {
        int64_t degree = matrix->offsets[row + 1] - matrix->offsets[row];
        found |= degree == 0 ? EMPTY_ROW : degree > 1024 ? HUB : 0;
    }
    return found;
}

static void note(WorkKind kind, Tensor rows, unsigned found) {
    if (rows.type == job_type && rows.rows > 1)
        paths[kind] |= found | (tensor_row_bytes(rows) % 16 == 0 ? ALIGNED : ODD);
}

static void map(Tensor out, Tensor input, const Epilogue *epilogue) {
    note(WORK_MAP, out, of_epilogue(epilogue));
    sound->map(out, input, epilogue);
}

static void spmm(Tensor out, const Sparse *matrix, Tensor input, const Epilogue *epilogue,
                 Poll poll) {
    note(WORK_SPMM, input, of_epilogue(epilogue) | of_matrix(matrix));
    sound->spmm(out, matrix, input, epilogue, poll);
}

static void linear(Tensor out, const Term *terms, int count, const Epilogue *epilogue) {
    note(WORK_LINEAR, terms[0].input, of_epilogue(epilogue));
    sound->linear(out, terms, count, epilogue);
}

static void linear_backward(Tensor out, Tensor input, const GradientTerm *terms, int count,
                            const Epilogue *epilogue) {
    note(WORK_LINEAR_BACKWARD, input, of_epilogue(epilogue));
    sound->linear_backward(out, input, terms, count, epilogue);
}

static void sparse_linear(Tensor out, const SparseTerm *term, const Epilogue *epilogue) {
    note(WORK_SPARSE_LINEAR, out,
         (term->input.dropout.rate > 0 ? DROPOUT : 0) | of_matrix(&term->input.entries->forward));
    sound->sparse_linear(out, term, epilogue);
}

static void normalize(Tensor out, Tensor input, const Norm *norm, const Epilogue *epilogue) {
    note(WORK_NORMALIZE, input, of_epilogue(epilogue) | of_norm(norm));
    sound->normalize(out, input, norm, epilogue);
}

static void normalize_backward(Tensor input, const Norm *norm, const NormGradients *gradients) {
    note(WORK_NORMALIZE_BACKWARD, input, of_norm(norm));
    sound->normalize_backward(input, norm, gradients);
}

static void maxima(const Maxima *out, const Sparse *matrix, Tensor input, Poll poll) {
    note(WORK_MAXIMA, input, of_matrix(matrix));
    sound->maxima(out, matrix, input, poll);
}

static void maxima_backward(Tensor out, const SparsePair *edges, Tensor input,
                            const MaximaGradient *gradient, const Epilogue *epilogue, Poll poll) {
    note(WORK_MAXIMA_BACKWARD, gradient->maxima.values,
         of_epilogue(epilogue) | of_matrix(&edges->backward));
    sound->maxima_backward(out, edges, input, gradient, epilogue, poll);
}

static void attend(Tensor out, const Attention *attention, const AttentionSide *side,
                   const Epilogue *epilogue, Poll poll) {
    note(WORK_ATTEND, side->rows,
         (attention->dropout.rate > 0 ? DROPOUT : 0) | of_matrix(&side->edges->forward));
    sound->attend(out, attention, side, epilogue, poll);
}

static void each_operation_and_path_is_reached_in_each_type(void **state) {
    (void)state;
    Device device;
    assert_int_equal(device_open(NULL, &device), STATUS_OK);
    sound = device.backend;
    Backend watched = *sound;
    watched.map = map;
    watched.spmm = spmm;
    watched.linear = linear;
    watched.linear_backward = linear_backward;
    watched.sparse_linear = sparse_linear;
    watched.normalize = normalize;
    watched.normalize_backward = normalize_backward;
    watched.maxima = maxima;
    watched.maxima_backward = maxima_backward;
    watched.attend = attend;
    device = (Device){.backend = &watched, .observer.call = observe};
    int gaps = 0;
    for (job_type = TYPE_F32; job_type <= TYPE_F16; job_type++) {
        memset(reached, 0, sizeof reached);
        memset(paths, 0, sizeof paths);
        int cases = 0;
        assert_int_equal(probe_device(&device, &(GpuSettings){.rows_type = job_type}, &cases),
                         STATUS_OK);
        for (WorkKind kind = 0; kind < WORK_EXCHANGE_START; kind++) {
            unsigned missed = WANTED[kind] & ~paths[kind];
            if (reached[kind] && missed == 0)
                continue;
            print_error("%s in type %d: reached %d, but not paths %#x\n", work_name(kind), job_type,
                        reached[kind], missed);
            gaps++;
        }
    }
    assert_int_equal(gaps, 0);
}

static void spmm_of_short_rows(Tensor out, const Sparse *matrix, Tensor input,
                               const Epilogue *epilogue, Poll poll) {
    Sparse cut = *matrix;
    cut.values = calloc((size_t)sparse_entries(matrix), sizeof(float));
    assert_non_null(cut.values);
    for (int64_t row = 0; row < matrix->rows; row++)
        for (int64_t at = matrix->offsets[row];
             at < min_i64(matrix->offsets[row + 1], matrix->offsets[row] + 1024); at++)
            cut.values[at] = matrix->values != NULL ? matrix->values[at] : 1;
    REF_BACKEND.spmm(out, &cut, input, epilogue, poll);
    free(cut.values);
}

static void a_fault_that_only_hubs_meet_is_found_and_named(void **state) {
    (void)state;
    Device device;
    assert_int_equal(device_open(NULL, &device), STATUS_OK);
    Backend faulty = *device.backend;
    faulty.spmm = spmm_of_short_rows;
    device.backend = &faulty;
    int cases = 0;
    assert_int_equal(probe_device(&device, &(GpuSettings){.rows_type = TYPE_BF16}, &cases),
                     STATUS_FAILED);
    assert_non_null(strstr(error_message(), "spmm with hubs, seed "));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_operation_and_path_is_reached_in_each_type),
        cmocka_unit_test(a_fault_that_only_hubs_meet_is_found_and_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
