/* The operations that go through their rows one by one. */
#include <string.h>

#include "kernels/op_tests/random_inputs.h"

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
    trial_adopt(trial, out);
    Finish finish = {.bias = dense(trial, 1, out.columns), .activation = ACTIVATION_RELU};
    finish.dropout = dropout_make(0.1, 7, node_indices(trial, out.rows));
    ops_map(&trial->device, out, NO_TENSOR, &finish);
}

/* The caller frees the result. */
static int32_t *shuffled_rows(Trial *trial, int64_t count) {
    int32_t *rows = NEW_ZEROED(int32_t, count);
    for (int32_t row = 0; row < count; row++) {
        int64_t place = draw(trial, row + 1);
        rows[row] = rows[place];
        rows[place] = row;
    }
    return rows;
}

static Tensor maybe_row_list(Trial *trial, int64_t count, int64_t rows) {
    if (draw(trial, 4) == 0)
        return NO_TENSOR;
    int32_t *shuffled = shuffled_rows(trial, rows);
    Tensor list = blank(trial, TYPE_I32, count, 1);
    device_upload(&trial->device, list, shuffled);
    free(shuffled);
    return list;
}

static RowPairs draw_pairs(Trial *trial, Tensor from, Tensor to) {
    RowPairs rows = {.count = draw(trial, min_i64(from.rows, to.rows) + 1)};
    rows.from = maybe_row_list(trial, rows.count, from.rows);
    rows.to = maybe_row_list(trial, rows.count, to.rows);
    return rows;
}

static void case_copy_rows(Trial *trial) {
    Tensor out = any_output(trial), input = node_rows(trial, draw_rows(trial), out.columns);
    RowPairs rows = draw_pairs(trial, input, out);
    ops_copy_rows(&trial->device, out, input, &rows);
}

static void case_sparse_adam(Trial *trial) {
    int64_t rows = draw_rows(trial), columns = draw_width(trial);
    SparseAdamStep step = {.beta1_rest = 0.1F,
                           .beta2_rest = 0.3F,
                           .epsilon = 0.01F,
                           .step = 0.5F,
                           .gradient_scale = 0.25F};
    step.values = dense(trial, rows, columns);
    step.means = dense(trial, rows, columns);
    step.squares = floats(trial, rows, columns, 0, 1, 0.2F);
    step.gradients = blank(trial, trial->setting.type, draw_rows(trial), columns);
    /* The first row's gradients stay NaN. */
    if (step.gradients.rows > 1)
        fill(trial, tensor_rows(step.gradients, 1, step.gradients.rows - 1), -1, 1, 0);
    step.rows = draw_pairs(trial, step.values, step.gradients);
    if (draw(trial, 2))
        step.square_norm = draw(trial, 3) ? dense(trial, 1, 1) : blank(trial, TYPE_F32, 1, 1);
    ops_sparse_adam(&trial->device, &step);
}

/* Some of the rows, in any order. */
static void case_upload_rows(Trial *trial) {
    Tensor to = any_output(trial);
    int64_t count = draw(trial, to.rows + 1);
    int32_t *rows = shuffled_rows(trial, to.rows);
    float *values = memory_alloc(count * to.columns, sizeof(float));
    for (int64_t i = 0; i < count * to.columns; i++)
        values[i] = draw_value(trial);
    device_upload_rows(&trial->device, to, rows, count, values);
    free(values);
    free(rows);
}

static void case_rounding(Trial *trial) {
    static const int BITS[] = {16, 8, 4};
    Rounding rounding = {DRAW_FROM(trial, BITS), trial->key};
    Tensor out = any_output(trial);
    Tensor rows = fill(trial, blank(trial, out.type, out.rows, out.columns), -3, 5, 0.2F);
    Tensor packed = blank(trial, TYPE_I8, out.rows, rounding_row_bytes(rounding.bits, out.columns));
    ops_pack(&trial->device, packed, rows, rounding);
    ops_unpack(&trial->device, out, packed, rounding.bits);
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
    Tensor thresholds =
        out.type == TYPE_I8 && draw(trial, 2) ? floats(trial, 1, classes, -1, 1, 0.3F) : NO_TENSOR;
    ops_classify(&trial->device, out, logits, integers(trial, TYPE_I32, picked, 1, 0, 50),
                 thresholds);
}

/* Random bits, of which none is set past the last class. */
static Tensor label_bits(Trial *trial, int64_t nodes, int64_t classes, int64_t one_in) {
    Tensor bits = blank(trial, TYPE_I8, nodes, divide_up(classes, 8));
    uint8_t *bytes = NEW_ZEROED(uint8_t, nodes * bits.columns);
    for (int64_t node = 0; node < nodes; node++)
        for (int64_t c = 0; c < classes; c++)
            bytes[node * bits.columns + c / 8] |= (uint8_t)((draw(trial, one_in) == 0) << (c % 8));
    device_upload(&trial->device, bits, bytes);
    free(bytes);
    return bits;
}

static void case_tally(Trial *trial) {
    int64_t classes = draw_width(trial), groups = 1 + draw(trial, 4);
    /* Sometimes so many that threads meet at one count. */
    int64_t nodes = classes < 20 && draw(trial, 4) == 0 ? 3001 : draw_rows(trial);
    Tally tally = {.groups = integers(trial, TYPE_I8, nodes, 1, 0, groups)};
    if (draw(trial, 2)) {
        tally.truths = integers(trial, TYPE_I32, nodes, 1, 0, classes);
        tally.predictions = integers(trial, TYPE_I32, nodes, 1, 0, classes);
    } else {
        int64_t one_in = draw(trial, 2) ? 2 : 2 * classes; /* the second gives exact matches */
        tally.truths = label_bits(trial, nodes, classes, one_in);
        tally.predictions = label_bits(trial, nodes, classes, one_in);
        tally.known = label_bits(trial, nodes, classes, 1 + draw(trial, 2));
    }
    Tensor counts =
        blank(trial, TYPE_I32, groups, TALLY_FIRST_CLASS + TALLY_CLASS_COUNTS * classes);
    ops_tally(&trial->device, counts, &tally);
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
        float *before = trial_download(trial, state[i]);
        ops_adam(&trial->device, &step);
        float *after = trial_download(trial, state[i]);
        trial_expect(trial, memcmp(before, after, (size_t)trial_transfer_bytes(state[i])) == 0,
                     "a step after an overflow changed the state");
        free(before);
        free(after);
    }
}

static const TrialCase MAP_CASES[] = {
    {"map", case_map, .seeds = 60, .streamed_seeds = 60},
    {"map in place", case_map_in_place, .seeds = 10, .streamed_seeds = 10},
    {"upload rows", case_upload_rows, .seeds = 20},
    {"copy rows", case_copy_rows, .seeds = 20},
    {"rounding", case_rounding, .seeds = 30},
    {"large map", case_large_map, .seeds = 1, .large = true},
};

static const TrialCase NORM_CASES[] = {
    {"moments", case_moments, .seeds = 60},
    {"normalize", case_normalize, .seeds = 60, .streamed_seeds = 20, .unfused_seeds = 60},
    {"normalize in place", case_normalize_in_place, .seeds = 20},
    {"normalize backward", case_normalize_backward, .seeds = 60},
};

static const TrialCase SCORE_CASES[] = {
    {"loss", case_loss, .seeds = 60},
    {"classify", case_classify, .seeds = 60, .untyped = true},
    {"tally", case_tally, .seeds = 40, .untyped = true},
};

static const TrialCase UPDATE_CASES[] = {
    {"blend", case_blend, .seeds = 60, .untyped = true},
    {"adam", case_adam, .seeds = 60, .untyped = true},
    {"sparse adam", case_sparse_adam, .seeds = 20},
    {"adam after overflow", case_adam_after_overflow, .seeds = 20, .untyped = true},
};

const TrialGroup MAP_TRIALS = {"map", MAP_CASES, .count = COUNT_OF(MAP_CASES)};
const TrialGroup NORM_TRIALS = {"norm", NORM_CASES, .count = COUNT_OF(NORM_CASES)};
const TrialGroup SCORE_TRIALS = {"score", SCORE_CASES, .count = COUNT_OF(SCORE_CASES)};
const TrialGroup UPDATE_TRIALS = {"update", UPDATE_CASES, .count = COUNT_OF(UPDATE_CASES)};
