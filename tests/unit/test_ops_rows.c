/* The operations that go through their rows one by one, and the comparison itself. */
#include "tests/unit/trial_suite.h"

enum { CASES = 60 };

static void case_map(Trial *trial) {
    Tensor out = any_output(trial);
    Finish finish = draw_finish(trial, out);
    ops_map(&trial->device, out, maybe_node_rows(trial, out.rows, out.columns), &finish);
}

static void case_map_in_place(Trial *trial) {
    Tensor out = fill(trial, any_output(trial), -1, 1, 0);
    Finish finish = {.bias = dense(trial, 1, out.columns), .activation = ACTIVATION_ELU};
    ops_map(&trial->device, out, out, &finish);
}

/* Large in earnest, with its rows back to back. */
static void case_large_map(Trial *trial) {
    ElementType type = trial->setting.type;
    Tensor shape = tensor_packed(type, 1 + STREAMED_BYTES / 128 / type_size(type), 128);
    Tensor out = device_tensor(&trial->device, shape);
    adopt(trial, out);
    Finish finish = {.bias = dense(trial, 1, out.columns), .activation = ACTIVATION_RELU};
    finish.dropout = dropout_make(0.1, 7, node_indices(trial, out.rows));
    ops_map(&trial->device, out, NO_TENSOR, &finish);
}

static void case_moments(Trial *trial) {
    int64_t sums = 1 + draw(trial, 2);
    Tensor out = blank(trial, TYPE_F32, sums, draw_width(trial));
    Moments moments = {.input = node_rows(trial, draw_rows(trial), out.columns), .scale = 0.3};
    moments.mean = maybe_dense(trial, 1, out.columns);
    moments.factor = maybe_node_rows(trial, moments.input.rows, out.columns);
    ops_moments(&trial->device, out, &moments);
}

static void case_blend(Trial *trial) {
    Tensor out = dense(trial, 1, draw_width(trial));
    ops_blend(&trial->device, out, 0.9F, dense(trial, 1, out.columns), 0.2F);
}

/* One or two columns on their own are too ill-conditioned to compare. */
static Norm draw_norm(Trial *trial, int64_t columns) {
    Norm norm = {.weight = dense(trial, 1, columns)};
    norm.bias = dense(trial, 1, columns);
    if (draw(trial, 2) || columns <= 2) {
        norm.mean = dense(trial, 1, columns);
        norm.variance = floats(trial, 1, columns, 0.1F, 2, 0);
    }
    return norm;
}

static void case_normalize(Trial *trial) {
    Tensor out = any_output(trial);
    Norm norm = draw_norm(trial, out.columns);
    Finish finish = draw_finish(trial, out);
    ops_normalize(&trial->device, out, node_rows(trial, out.rows, out.columns), &norm, &finish);
}

static void case_normalize_in_place(Trial *trial) {
    Tensor out = fill(trial, any_output(trial), -1, 1, 0);
    Norm norm = draw_norm(trial, out.columns);
    ops_normalize(&trial->device, out, out, &norm, &(Finish){.activation = ACTIVATION_RELU});
}

static void case_normalize_backward(Trial *trial) {
    int64_t rows = draw_rows(trial), columns = draw_width(trial);
    Norm norm = draw_norm(trial, columns);
    NormGradients gradients = {.rows = node_rows(trial, rows, columns)};
    gradients.moments = tensor_present(norm.mean) ? dense(trial, 2, columns) : NO_TENSOR;
    gradients.weight = blank(trial, TYPE_F32, 1, columns);
    gradients.bias = blank(trial, TYPE_F32, 1, columns);
    ops_normalize_backward(&trial->device, node_rows(trial, rows, columns), &norm, &gradients);
}

static void case_loss(Trial *trial) {
    int64_t rows = draw_rows(trial), classes = draw_width(trial);
    float range = draw(trial, 2) ? 3 : 200;
    Loss loss = {.logits = floats(trial, rows, classes, -range, range, 0.1F), .scale = 0.7F};
    loss.labels = draw(trial, 2) ? integers(trial, TYPE_I32, rows, 1, -1, classes)
                                 : integers(trial, TYPE_I8, rows, classes, -1, 2);
    loss.weights = draw(trial, 2) ? floats(trial, 1, classes, 0, 5, 0) : NO_TENSOR;
    loss.losses = blank(trial, TYPE_F32, rows, 1);
    if (draw(trial, 3) > 0)
        loss.gradient = trial->setting.type == TYPE_F32
                            ? loss.logits
                            : blank(trial, trial->setting.type, rows, classes);
    ops_loss(&trial->device, &loss);
}

static void case_classify(Trial *trial) {
    int64_t picked = draw_rows(trial), classes = draw_width(trial);
    /* Half are 0, and sometimes none is larger: ties. */
    Tensor logits = floats(trial, 50, classes, -1, (float)draw(trial, 2), 0.5F);
    if (draw(trial, 10) == 0) /* as after divergence */
        logits = blank(trial, TYPE_F32, 50, classes);
    Tensor out = draw(trial, 2) ? blank(trial, TYPE_I32, picked, 1)
                                : blank(trial, TYPE_I8, picked, divide_up(classes, 8));
    ops_classify(&trial->device, out, logits, integers(trial, TYPE_I32, picked, 1, 0, 50),
                 NO_TENSOR);
}

static AdamStep draw_adam(Trial *trial) {
    int64_t count = draw(trial, 10) == 0 ? 50001 : draw_width(trial);
    AdamStep step = {.beta1_rest = 0.1F,
                     .beta2_rest = 0.001F,
                     .epsilon = 1e-3F,
                     .decay = 0.2F,
                     .shrink = 0.9F,
                     .step = 0.3F,
                     .square_scale = 4};
    step.values = dense(trial, 1, count);
    step.gradients = dense(trial, 1, count);
    step.means = dense(trial, 1, count);
    step.squares = floats(trial, 1, count, 0, 1, 0.1F);
    step.square_norm = draw(trial, 2) ? floats(trial, 1, 1, 0, 4, 0.1F) : NO_TENSOR;
    step.max_norm = 1;
    return step;
}

static void case_adam(Trial *trial) {
    AdamStep step = draw_adam(trial);
    ops_adam(&trial->device, &step);
}

/* Not by comparison alone, since the reference must skip the step too. */
static void case_adam_after_overflow(Trial *trial) {
    static const float NORMS[] = {INFINITY, NAN}, LIMITS[] = {1, INFINITY};
    AdamStep step = draw_adam(trial);
    step.square_norm = blank(trial, TYPE_F32, 1, 1);
    device_upload(&trial->device, step.square_norm, &DRAW_FROM(trial, NORMS));
    step.max_norm = DRAW_FROM(trial, LIMITS);
    Tensor state[] = {step.values, step.means, step.squares};
    for (int i = 0; i < COUNT_OF(state); i++) {
        float *before = download(trial, state[i]);
        ops_adam(&trial->device, &step);
        float *after = download(trial, state[i]);
        assert_memory_equal(before, after, transfer_bytes(state[i]));
        free(before);
        free(after);
    }
}

static void moments_without_last_row(Tensor out, const Moments *moments) {
    Moments fewer = *moments;
    fewer.input.rows = max_i64(fewer.input.rows - 1, 1);
    tuned[0].device.backend->moments(out, &fewer);
}

static void map_past_the_end(Tensor out, Tensor input, const Finish *finish) {
    tuned[0].device.backend->map(out, input, finish);
    tuned[0].device.backend->map(tensor_rows(out, out.rows, 1), NO_TENSOR, &PLAIN_FINISH);
}

static void map_two_places_off(Tensor out, Tensor input, const Finish *finish) {
    const Backend *backend = tuned[0].device.backend;
    backend->map(out, input, finish);
    float *values = memory_alloc(transfer_bytes(out), 1);
    backend->download(values, out);
    for (int64_t i = 0; i < out.rows * out.columns; i++)
        values[i] += 2 * last_place(out.type, values[i]);
    backend->upload(out, values);
    free(values);
}

static void the_comparison_notices_faults(void **state) {
    (void)state;
    Backend faulty = *tuned[0].device.backend;
    faulty.kernels = "a deliberate fault";
    faulty.moments = moments_without_last_row;
    Candidate candidate = {.device.backend = &faulty};
    for (ElementType type = TYPE_F32; type <= TYPE_F16; type++) {
        Setting setting = {.type = type};
        faulty.map = map_past_the_end;
        assert_true(count_failures(&candidate, 1, &(Series){case_moments, 20, setting}) > 10);
        assert_true(count_failures(&candidate, 1, &(Series){case_map, 20, setting}) > 10);
        faulty.map = map_two_places_off;
        assert_true(type == TYPE_F32 ||
                    count_failures(&candidate, 1, &(Series){case_map_in_place, 20, setting}) > 5);
    }
}

static void dropout_keeps_its_share_independently(void **state) {
    (void)state;
    enum { NODES = 2000, COLUMNS = 200 };
    Dropout dropout = dropout_make(0.3, 5, NO_TENSOR);
    double kept = 0, with_next_column = 0, with_next_node = 0, count = NODES * COLUMNS;
    for (int node = 0; node < NODES; node++) {
        uint64_t row = random_at(dropout.key, node), next = random_at(dropout.key, node + 1);
        for (uint32_t column = 0; column < COLUMNS; column++) {
            bool keeps = dropout_keeps(&dropout, row, column);
            kept += keeps;
            with_next_column += keeps && dropout_keeps(&dropout, row, column + 1);
            with_next_node += keeps && dropout_keeps(&dropout, next, column);
        }
    }
    assert_true(fabs(kept / count - 0.7) < 0.004);
    assert_true(fabs(with_next_column / count - 0.49) < 0.004);
    assert_true(fabs(with_next_node / count - 0.49) < 0.004);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_EACH_TYPE(map, CASES),
        STREAMED(map, CASES),
        IN_EACH_TYPE(map_in_place, 10),
        STREAMED(map_in_place, 10),
        IN_EACH_TYPE(large_map, 1),
        IN_EACH_TYPE(moments, CASES),
        SERIES(blend, CASES, .type = TYPE_F32),
        IN_EACH_TYPE(normalize, CASES),
        STREAMED(normalize, 20),
        UNFUSED(normalize, CASES),
        IN_EACH_TYPE(normalize_in_place, 20),
        IN_EACH_TYPE(normalize_backward, CASES),
        IN_EACH_TYPE(loss, CASES),
        SERIES(classify, CASES, .type = TYPE_F32),
        SERIES(adam, CASES, .type = TYPE_F32),
        SERIES(adam_after_overflow, 20, .type = TYPE_F32),
        cmocka_unit_test(the_comparison_notices_faults),
        cmocka_unit_test(dropout_keeps_its_share_independently),
    };
    return cmocka_run_group_tests(tests, open_devices, NULL);
}
