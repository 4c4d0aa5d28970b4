/* The operations that go through their rows one by one. */
#include <string.h>

#include "kernels/differences.h"
#include "kernels/op_tests/random_inputs.h"

static void case_map(OpTest *test) {
    Tensor out = any_output(test);
    Epilogue epilogue = random_epilogue(test, out);
    ops_map(&test->device, out, maybe_node_rows(test, out.rows, out.columns), &epilogue);
}

static void case_map_in_place(OpTest *test) {
    Tensor out = fill(test, any_output(test), -1, 1, 0);
    Epilogue epilogue = {.bias = dense(test, 1, out.columns), .activation = ACTIVATION_ELU};
    ops_map(&test->device, out, out, &epilogue);
}

/* The zeros make ties. */
static void case_maximum(OpTest *test) {
    Tensor values = any_output(test);
    RunningMax maximum = {.values = values};
    if (random_integer(test, 4) > 0)
        maximum.winners = blank(test, TYPE_F32, values.rows, values.columns);
    for (; maximum.number < 3; maximum.number++) {
        Tensor input =
            fill(test, blank(test, values.type, values.rows, values.columns), -1, 1, 0.4F);
        if (values.rows > maximum.number)
            fill(test, tensor_rows(input, maximum.number / 2, 1), NAN, NAN, 0.5F);
        ops_raise_maximum(&test->device, &maximum, input);
    }
    if (!tensor_present(maximum.winners))
        return;
    maximum.number = (int32_t)random_integer(test, 3);
    maximum.values = node_rows(test, values.rows, values.columns);
    Tensor out = output(test, values.type, values.rows, values.columns);
    Epilogue epilogue = random_epilogue(test, out);
    ops_pick_winners(&test->device, out, &maximum, &epilogue);
}

/* Large in earnest, with its rows back to back. */
static void case_large_map(OpTest *test) {
    ElementType type = test->setting.type;
    Tensor shape = tensor_packed(type, 1 + STREAMED_BYTES / 128 / type_size(type), 128);
    Tensor out = device_tensor(&test->device, shape);
    op_test_adopt(test, out);
    Epilogue epilogue = {.bias = dense(test, 1, out.columns), .activation = ACTIVATION_RELU};
    epilogue.dropout = dropout_make(0.1, 7, node_indices(test, out.rows));
    ops_map(&test->device, out, NO_TENSOR, &epilogue);
}

/* The caller frees the result. */
static int32_t *shuffled_rows(OpTest *test, int64_t count) {
    int32_t *rows = NEW_ZEROED(int32_t, count);
    for (int32_t row = 0; row < count; row++) {
        int64_t place = random_integer(test, row + 1);
        rows[row] = rows[place];
        rows[place] = row;
    }
    return rows;
}

static Tensor maybe_row_list(OpTest *test, int64_t count, int64_t rows) {
    if (random_integer(test, 4) == 0)
        return NO_TENSOR;
    int32_t *shuffled = shuffled_rows(test, rows);
    Tensor list = blank(test, TYPE_I32, count, 1);
    device_upload(&test->device, list, shuffled);
    free(shuffled);
    return list;
}

static RowPairs random_pairs(OpTest *test, Tensor from, Tensor to) {
    RowPairs rows = {.count = random_integer(test, min_i64(from.rows, to.rows) + 1)};
    rows.from = maybe_row_list(test, rows.count, from.rows);
    rows.to = maybe_row_list(test, rows.count, to.rows);
    return rows;
}

static void case_copy_rows(OpTest *test) {
    Tensor out = any_output(test), input = node_rows(test, random_rows(test), out.columns);
    RowPairs rows = random_pairs(test, input, out);
    ops_copy_rows(&test->device, out, input, &rows);
}

static void case_sparse_adam(OpTest *test) {
    int64_t rows = random_rows(test), columns = random_width(test);
    SparseAdamStep step = {.beta1_rest = 0.1F,
                           .beta2_rest = 0.3F,
                           .epsilon = 0.01F,
                           .step = 0.5F,
                           .gradient_scale = 0.25F};
    step.values = dense(test, rows, columns);
    step.means = dense(test, rows, columns);
    step.squares = floats(test, rows, columns, 0, 1, 0.2F);
    step.gradients = blank(test, test->setting.type, random_rows(test), columns);
    /* The first row's gradients stay NaN. */
    if (step.gradients.rows > 1)
        fill(test, tensor_rows(step.gradients, 1, step.gradients.rows - 1), -1, 1, 0);
    step.rows = random_pairs(test, step.values, step.gradients);
    if (random_integer(test, 2))
        step.square_norm =
            random_integer(test, 3) ? dense(test, 1, 1) : blank(test, TYPE_F32, 1, 1);
    ops_sparse_adam(&test->device, &step);
}

/* Some of the rows, in any order. */
static void case_upload_rows(OpTest *test) {
    Tensor to = any_output(test);
    int64_t count = random_integer(test, to.rows + 1);
    int32_t *rows = shuffled_rows(test, to.rows);
    float *values = memory_alloc(count * to.columns, sizeof(float));
    for (int64_t i = 0; i < count * to.columns; i++)
        values[i] = random_value(test);
    device_upload_rows(&test->device, to, rows, count, values);
    free(values);
    free(rows);
}

static void case_quantisation(OpTest *test) {
    static const int BITS[] = {16, 8, 4};
    Quantisation quantisation = {RANDOM_FROM(test, BITS), test->key};
    Tensor out = any_output(test);
    Tensor rows = fill(test, blank(test, out.type, out.rows, out.columns), -3, 5, 0.2F);
    Tensor packed =
        blank(test, TYPE_I8, out.rows, quantisation_row_bytes(quantisation.bits, out.columns));
    ops_pack(&test->device, packed, rows, quantisation);
    ops_unpack(&test->device, out, packed, quantisation.bits);
}

static void case_drift(OpTest *test) {
    Tensor means = any_output(test);
    int64_t rows = means.rows, columns = means.columns;
    Drift drift = {.rows = fill(test, blank(test, means.type, rows, columns), -3, 5, 0.2F),
                   .means = means,
                   .held = fill(test, blank(test, means.type, rows, columns), -3, 5, 0.2F),
                   .share = random_integer(test, 2) ? 1 : 0.25F,
                   .sizes = blank(test, TYPE_F32, rows, DRIFT_FIELDS)};
    if (drift.share < 1)
        fill(test, means, -3, 5, 0.2F);
    ops_measure_drift(&test->device, &drift);
}

static void case_differences(OpTest *test) {
    Tensor held = fill(test, any_output(test), -3, 5, 0.2F);
    Tensor rows = fill(test, blank(test, held.type, held.rows, held.columns), -3, 5, 0.2F);
    int64_t count = random_integer(test, held.rows + 1);
    int32_t *shuffled = shuffled_rows(test, held.rows);
    Tensor list = blank(test, TYPE_I32, count, 1);
    device_upload(&test->device, list, shuffled);
    free(shuffled);
    Tensor packed = blank(test, TYPE_I8, count, difference_row_bytes(held.columns));
    ops_pack_differences(&test->device, packed, rows, held, list);
    ops_add_differences(&test->device, held, packed, list);
}

static void case_moments(OpTest *test) {
    int64_t sums = 1 + random_integer(test, 2);
    Tensor out = blank(test, TYPE_F32, sums, random_width(test));
    Moments moments = {.input = node_rows(test, random_rows(test), out.columns), .scale = 0.3};
    moments.mean = maybe_dense(test, 1, out.columns);
    moments.factor = maybe_node_rows(test, moments.input.rows, out.columns);
    ops_moments(&test->device, out, &moments);
}

static void case_blend(OpTest *test) {
    Tensor out = dense(test, 1, random_width(test));
    ops_blend(&test->device, out, 0.9F, dense(test, 1, out.columns), 0.2F);
}

/* One or two columns on their own are too ill-conditioned to compare. */
static Norm random_norm(OpTest *test, int64_t columns) {
    Norm norm = {.weight = dense(test, 1, columns)};
    norm.bias = dense(test, 1, columns);
    if (random_integer(test, 2) || columns <= 2) {
        norm.mean = dense(test, 1, columns);
        norm.variance = floats(test, 1, columns, 0.1F, 2, 0);
    }
    return norm;
}

static void case_normalize(OpTest *test) {
    Tensor out = any_output(test);
    Norm norm = random_norm(test, out.columns);
    Epilogue epilogue = random_epilogue(test, out);
    ops_normalize(&test->device, out, node_rows(test, out.rows, out.columns), &norm, &epilogue);
}

static void case_normalize_in_place(OpTest *test) {
    Tensor out = fill(test, any_output(test), -1, 1, 0);
    Norm norm = random_norm(test, out.columns);
    ops_normalize(&test->device, out, out, &norm, &(Epilogue){.activation = ACTIVATION_RELU});
}

static void case_normalize_backward(OpTest *test) {
    int64_t rows = random_rows(test), columns = random_width(test);
    Norm norm = random_norm(test, columns);
    NormGradients gradients = {.rows = node_rows(test, rows, columns)};
    gradients.moments = tensor_present(norm.mean) ? dense(test, 2, columns) : NO_TENSOR;
    gradients.weight = blank(test, TYPE_F32, 1, columns);
    gradients.bias = blank(test, TYPE_F32, 1, columns);
    ops_normalize_backward(&test->device, node_rows(test, rows, columns), &norm, &gradients);
}

static void run_loss(OpTest *test, Loss loss) {
    int64_t rows = loss.logits.rows, classes = loss.logits.columns;
    loss.losses = blank(test, TYPE_F32, rows, 1);
    if (random_integer(test, 3) > 0)
        loss.gradient = test->setting.type == TYPE_F32
                            ? loss.logits
                            : blank(test, test->setting.type, rows, classes);
    loss.total = random_integer(test, 2) ? blank(test, TYPE_F32, 1, 1) : NO_TENSOR;
    ops_loss(&test->device, &loss);
}

static void case_loss(OpTest *test) {
    int64_t rows = random_rows(test), classes = random_width(test);
    float range = random_integer(test, 2) ? 3 : 200;
    Loss loss = {.logits = floats(test, rows, classes, -range, range, 0.1F), .scale = 0.7F};
    loss.labels = random_integer(test, 2) ? integers(test, TYPE_I32, rows, 1, -1, classes)
                                          : integers(test, TYPE_I8, rows, classes, -1, 2);
    loss.weights = random_integer(test, 2) ? floats(test, 1, classes, 0, 5, 0) : NO_TENSOR;
    run_loss(test, loss);
}

/* Some targets are unknown, and some are 0, as some outputs are. */
static void case_regression_loss(OpTest *test) {
    int64_t rows = random_rows(test), targets = random_width(test);
    Loss loss = {.logits = floats(test, rows, targets, -3, 3, 0.3F),
                 .labels = blank(test, TYPE_F32, rows, targets),
                 .kind = (RegressionLoss)random_integer(test, LOSS_HUBER + 1),
                 .scale = 0.7F};
    float *values = memory_alloc(op_test_transfer_bytes(loss.labels), 1);
    for (int64_t i = 0; i < rows * targets; i++) {
        int64_t sort = random_integer(test, 4);
        values[i] = sort == 0 ? NAN : sort == 1 ? 0 : random_value(test);
    }
    device_upload(&test->device, loss.labels, values);
    free(values);
    run_loss(test, loss);
}

static void case_classify(OpTest *test) {
    int64_t picked = random_rows(test), classes = random_width(test);
    /* Half are 0, and sometimes none is larger: ties. */
    Tensor logits = floats(test, 50, classes, -1, (float)random_integer(test, 2), 0.5F);
    if (random_integer(test, 10) == 0) /* as after divergence */
        logits = blank(test, TYPE_F32, 50, classes);
    Tensor out = random_integer(test, 2) ? blank(test, TYPE_I32, picked, 1)
                                         : blank(test, TYPE_I8, picked, divide_up(classes, 8));
    Tensor thresholds = out.type == TYPE_I8 && random_integer(test, 2)
                            ? floats(test, 1, classes, -1, 1, 0.3F)
                            : NO_TENSOR;
    ops_classify(&test->device, out, logits, integers(test, TYPE_I32, picked, 1, 0, 50),
                 thresholds);
}

/* Random bits, of which none is set past the last class. */
static Tensor label_bits(OpTest *test, int64_t nodes, int64_t classes, int64_t one_in) {
    Tensor bits = blank(test, TYPE_I8, nodes, divide_up(classes, 8));
    uint8_t *bytes = NEW_ZEROED(uint8_t, nodes * bits.columns);
    for (int64_t node = 0; node < nodes; node++)
        for (int64_t c = 0; c < classes; c++)
            bytes[node * bits.columns + c / 8] |=
                (uint8_t)((random_integer(test, one_in) == 0) << (c % 8));
    device_upload(&test->device, bits, bytes);
    free(bytes);
    return bits;
}

static void case_count_confusion(OpTest *test) {
    int64_t classes = random_width(test), groups = 1 + random_integer(test, 4);
    /* Sometimes so many that threads meet at one count. */
    int64_t nodes = classes < 20 && random_integer(test, 4) == 0 ? 3001 : random_rows(test);
    ConfusionCounts confusion = {.groups = integers(test, TYPE_I8, nodes, 1, 0, groups)};
    if (random_integer(test, 2)) {
        confusion.true_labels = integers(test, TYPE_I32, nodes, 1, 0, classes);
        confusion.predictions = integers(test, TYPE_I32, nodes, 1, 0, classes);
    } else {
        int64_t one_in =
            random_integer(test, 2) ? 2 : 2 * classes; /* the second gives exact matches */
        confusion.true_labels = label_bits(test, nodes, classes, one_in);
        confusion.predictions = label_bits(test, nodes, classes, one_in);
        confusion.known = label_bits(test, nodes, classes, 1 + random_integer(test, 2));
    }
    Tensor counts =
        blank(test, TYPE_I32, groups, CONFUSION_FIRST_CLASS + CONFUSION_CLASS_COUNTS * classes);
    ops_count_confusion(&test->device, counts, &confusion);
}

static AdamStep random_adam(OpTest *test) {
    int64_t count = random_integer(test, 10) == 0 ? 50001 : random_width(test);
    AdamStep step = {.beta1_rest = 0.1F,
                     .beta2_rest = 0.001F,
                     .epsilon = 1e-3F,
                     .decay = 0.2F,
                     .shrink = 0.9F,
                     .step = 0.3F,
                     .square_scale = 4};
    step.values = dense(test, 1, count);
    step.gradients = dense(test, 1, count);
    step.means = dense(test, 1, count);
    step.squares = floats(test, 1, count, 0, 1, 0.1F);
    step.square_norm = random_integer(test, 2) ? floats(test, 1, 1, 0, 4, 0.1F) : NO_TENSOR;
    step.max_norm = 1;
    return step;
}

static void case_adam(OpTest *test) {
    AdamStep step = random_adam(test);
    ops_adam(&test->device, &step);
}

/* Not by comparison alone, since the reference must skip the step too. */
static void case_adam_after_overflow(OpTest *test) {
    static const float NORMS[] = {INFINITY, NAN}, LIMITS[] = {1, INFINITY};
    AdamStep step = random_adam(test);
    step.square_norm = blank(test, TYPE_F32, 1, 1);
    device_upload(&test->device, step.square_norm, &RANDOM_FROM(test, NORMS));
    step.max_norm = RANDOM_FROM(test, LIMITS);
    Tensor state[] = {step.values, step.means, step.squares};
    for (int i = 0; i < COUNT_OF(state); i++) {
        float *before = op_test_download(test, state[i]);
        ops_adam(&test->device, &step);
        float *after = op_test_download(test, state[i]);
        op_test_expect(test, memcmp(before, after, (size_t)op_test_transfer_bytes(state[i])) == 0,
                       "a step after an overflow changed the state");
        free(before);
        free(after);
    }
}

static const OpTestCase MAP_CASES[] = {
    {"map", case_map, .seeds = 60, .streamed_seeds = 60},
    {"map in place", case_map_in_place, .seeds = 10, .streamed_seeds = 10},
    {"maximum", case_maximum, .seeds = 16},
    {"upload rows", case_upload_rows, .seeds = 20},
    {"copy rows", case_copy_rows, .seeds = 20},
    {"quantisation", case_quantisation, .seeds = 30},
    {"drift", case_drift, .seeds = 20},
    {"differences", case_differences, .seeds = 20},
    {"large map", case_large_map, .seeds = 1, .large = true},
};

static const OpTestCase NORM_CASES[] = {
    {"moments", case_moments, .seeds = 60},
    {"normalize", case_normalize, .seeds = 60, .streamed_seeds = 20, .unfused_seeds = 60},
    {"normalize in place", case_normalize_in_place, .seeds = 20},
    {"normalize backward", case_normalize_backward, .seeds = 60},
};

static const OpTestCase SCORE_CASES[] = {
    {"loss", case_loss, .seeds = 60},
    {"regression_loss", case_regression_loss, .seeds = 30},
    {"classify", case_classify, .seeds = 60, .untyped = true},
    {"confusion", case_count_confusion, .seeds = 40, .untyped = true},
};

static const OpTestCase UPDATE_CASES[] = {
    {"blend", case_blend, .seeds = 60, .untyped = true},
    {"adam", case_adam, .seeds = 60, .untyped = true},
    {"sparse adam", case_sparse_adam, .seeds = 20},
    {"adam after overflow", case_adam_after_overflow, .seeds = 20, .untyped = true},
};

const OpTestGroup MAP_TESTS = {"map", MAP_CASES, .count = COUNT_OF(MAP_CASES)};
const OpTestGroup NORM_TESTS = {"norm", NORM_CASES, .count = COUNT_OF(NORM_CASES)};
const OpTestGroup SCORE_TESTS = {"score", SCORE_CASES, .count = COUNT_OF(SCORE_CASES)};
const OpTestGroup UPDATE_TESTS = {"update", UPDATE_CASES, .count = COUNT_OF(UPDATE_CASES)};
