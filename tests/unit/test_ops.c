/* Each operation of each back end against kernels/ref, on seeded cases: odd widths, padded strides,
 * no rows, hubs, and NaN wherever nothing may be read or written. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "kernels/ops.h"

enum { MAX_TENSORS = 32, CASES = 60 };

/* One run of a case on one device. The same seed draws the same case. */
typedef struct {
    Device device;
    uint64_t key, drawn;
    Tensor blocks[MAX_TENSORS]; /* each tensor with the padding round it */
    int block_count;
    float tolerance; /* as a share of a tensor's largest value */
} Trial;

static int64_t draw(Trial *trial, int64_t bound) {
    return (int64_t)random_below(random_at(trial->key, trial->drawn++), bound);
}

static float draw_value(Trial *trial) {
    return (float)(2 * random_unit(random_at(trial->key, trial->drawn++)) - 1);
}

static int64_t draw_width(Trial *trial) {
    static const int64_t WIDTHS[] = {1, 2, 7, 16, 17, 32, 41, 64, 100, 128, 200, 256, 300};
    return WIDTHS[draw(trial, COUNT_OF(WIDTHS))];
}

static int64_t draw_rows(Trial *trial) {
    static const int64_t ROWS[] = {0, 1, 5, 33, 97, 130, 420};
    return ROWS[draw(trial, COUNT_OF(ROWS))];
}

/* A tensor of all bits set, which is NaN, inside a wider and taller block of the same. */
static Tensor blank(Trial *trial, ElementType type, int64_t rows, int64_t columns) {
    Tensor shape = tensor_packed(type, rows + 1, columns + 3 * draw(trial, 2));
    void *bytes = memory_alloc(tensor_bytes(shape), 1);
    memset(bytes, 0xff, (size_t)tensor_bytes(shape));
    assert_true(trial->block_count < MAX_TENSORS);
    Tensor block = device_tensor_from(&trial->device, shape, bytes);
    trial->blocks[trial->block_count++] = block;
    free(bytes);
    return tensor_columns(tensor_rows(block, 0, rows), 0, columns);
}

/* Values in [low, high), of which the share `zeros` is 0. */
static Tensor floats(Trial *trial, int64_t rows, int64_t columns, float low, float high,
                     float zeros) {
    Tensor tensor = blank(trial, TYPE_F32, rows, columns);
    float *values = NEW_ARRAY(float, rows *columns);
    for (int64_t i = 0; i < rows * columns; i++)
        values[i] =
            fabsf(draw_value(trial)) < zeros ? 0 : low + (high - low) * fabsf(draw_value(trial));
    device_upload(&trial->device, tensor, values);
    free(values);
    return tensor;
}

static Tensor dense(Trial *trial, int64_t rows, int64_t columns) {
    return floats(trial, rows, columns, -1, 1, 0);
}

/* Dense, or as sparse as activations and bags of words are. */
static Tensor activations(Trial *trial, int64_t rows, int64_t columns) {
    static const float ZEROS[] = {0, 0.75F, 0.99F};
    return floats(trial, rows, columns, -1, 1, ZEROS[draw(trial, COUNT_OF(ZEROS))]);
}

static Tensor maybe_dense(Trial *trial, int64_t rows, int64_t columns) {
    return draw(trial, 2) ? dense(trial, rows, columns) : NO_TENSOR;
}

static Tensor integers(Trial *trial, ElementType type, int64_t rows, int64_t columns, int64_t low,
                       int64_t end) {
    Tensor tensor = blank(trial, type, rows, columns);
    void *values = memory_alloc(rows * columns, sizeof(int32_t));
    for (int64_t i = 0; i < rows * columns; i++) {
        int64_t value = low + draw(trial, end - low);
        if (type == TYPE_I32)
            ((int32_t *)values)[i] = (int32_t)value;
        else
            ((int8_t *)values)[i] = (int8_t)value;
    }
    device_upload(&trial->device, tensor, values);
    free(values);
    return tensor;
}

/* Any mix of steps. The addend or the gate may be `out`, which then gets values to start with. */
static Finish draw_finish(Trial *trial, Tensor out) {
    Finish finish = {.activation = (Activation)draw(trial, 3)};
    if (draw(trial, 2))
        finish.dropout = dropout_make(0.3, 99, integers(trial, TYPE_I32, out.rows, 1, 0, 1 << 30));
    int64_t in_place = draw(trial, 4);
    if (draw(trial, 2)) {
        /* A gate is the result of the same steps. */
        finish.gate = in_place == 0 ? out : blank(trial, TYPE_F32, out.rows, out.columns);
        Finish forward = {.activation = finish.activation, .dropout = finish.dropout};
        ops_map(&trial->device, finish.gate, dense(trial, out.rows, out.columns), &forward);
    } else {
        finish.bias = maybe_dense(trial, 1, out.columns);
    }
    finish.addend = maybe_dense(trial, draw(trial, out.rows + 1), out.columns);
    if (in_place == 1 && tensor_present(finish.addend)) {
        Tensor start = tensor_rows(out, 0, finish.addend.rows);
        ops_map(&trial->device, start, finish.addend, NULL);
        finish.addend = start;
    }
    return finish;
}

static Tensor any_output(Trial *trial) {
    int64_t rows = draw_rows(trial);
    return blank(trial, TYPE_F32, rows, draw_width(trial));
}

static void case_map(Trial *trial) {
    Tensor out = any_output(trial);
    Finish finish = draw_finish(trial, out);
    ops_map(&trial->device, out, maybe_dense(trial, out.rows, out.columns), &finish);
}

static float *maybe_host_values(Trial *trial, int64_t count) {
    float *values = draw(trial, 2) ? NEW_ARRAY(float, count) : NULL;
    for (int64_t i = 0; values != NULL && i < count; i++)
        values[i] = draw_value(trial);
    return values;
}

/* Rows without entries, ordinary ones, and a few hubs. */
static Sparse draw_matrix(Trial *trial, int64_t rows, int64_t columns, int least_degree) {
    Sparse matrix = {.rows = (int32_t)rows,
                     .columns = (int32_t)columns,
                     .offsets = NEW_ZEROED(int64_t, rows + 1)};
    for (int64_t row = 0; row < rows; row++) {
        int64_t degree = draw(trial, 100) == 0 ? 700 : draw(trial, 3) * draw(trial, 7);
        matrix.offsets[row + 1] = matrix.offsets[row] + (columns > 0 ? least_degree + degree : 0);
    }
    matrix.indices = NEW_ARRAY(int32_t, sparse_entries(&matrix));
    for (int64_t at = 0; at < sparse_entries(&matrix); at++)
        matrix.indices[at] = (int32_t)draw(trial, columns);
    matrix.values = maybe_host_values(trial, sparse_entries(&matrix));
    matrix.row_scale = maybe_host_values(trial, rows);
    matrix.column_scale = maybe_host_values(trial, columns);
    return matrix;
}

static void case_spmm(Trial *trial) {
    Tensor out = any_output(trial);
    Tensor input = dense(trial, draw_rows(trial), out.columns);
    bool transposed = draw(trial, 2);
    SparsePair pair = sparse_pair_make(transposed ? draw_matrix(trial, input.rows, out.rows, 0)
                                                  : draw_matrix(trial, out.rows, input.rows, 0),
                                       true);
    Finish finish = draw_finish(trial, out);
    ops_spmm(&trial->device, out, transposed ? &pair.backward : &pair.forward, input, &finish,
             (Poll){0});
    sparse_pair_free(&pair);
}

static void case_linear(Trial *trial) {
    Tensor out = any_output(trial);
    Term terms[MAX_TERMS];
    int count = 1 + (int)draw(trial, MAX_TERMS);
    for (int i = 0; i < count; i++) {
        terms[i].input = activations(trial, out.rows, draw_width(trial));
        terms[i].weight = dense(trial, out.columns, terms[i].input.columns);
        terms[i].bias = maybe_dense(trial, 1, out.columns);
    }
    Finish finish = draw_finish(trial, out);
    ops_linear(&trial->device, out, terms, count, &finish);
}

static void case_linear_backward(Trial *trial) {
    Tensor out = any_output(trial);
    Finish finish = draw_finish(trial, out);
    Tensor input =
        tensor_present(finish.gate) ? finish.gate : activations(trial, out.rows, out.columns);
    GradientTerm terms[MAX_TERMS];
    int count = 1 + (int)draw(trial, MAX_TERMS);
    for (int i = 0; i < count; i++) {
        int64_t rows = draw(trial, 2) ? out.rows : draw(trial, out.rows + 1);
        terms[i].gradient = activations(trial, rows, draw_width(trial));
        terms[i].weight = dense(trial, terms[i].gradient.columns, out.columns);
        terms[i].weight_gradient = blank(trial, TYPE_F32, terms[i].gradient.columns, out.columns);
    }
    bool passes_on = draw(trial, 4) > 0;
    ops_linear_backward(&trial->device, passes_on ? out : NO_TENSOR, input, terms, count,
                        passes_on ? &finish : NULL);
}

static void case_moments(Trial *trial) {
    int64_t sums = 1 + draw(trial, 2);
    Tensor out = blank(trial, TYPE_F32, sums, draw_width(trial));
    Moments moments = {.input = dense(trial, draw_rows(trial), out.columns), .scale = 0.3};
    moments.mean = maybe_dense(trial, 1, out.columns);
    moments.factor = maybe_dense(trial, moments.input.rows, out.columns);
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
    ops_normalize(&trial->device, out, dense(trial, out.rows, out.columns), &norm, &finish);
}

static void case_normalize_backward(Trial *trial) {
    int64_t rows = draw_rows(trial), columns = draw_width(trial);
    Norm norm = draw_norm(trial, columns);
    NormGradients gradients = {.rows = dense(trial, rows, columns)};
    gradients.moments = tensor_present(norm.mean) ? dense(trial, 2, columns) : NO_TENSOR;
    gradients.weight = blank(trial, TYPE_F32, 1, columns);
    gradients.bias = blank(trial, TYPE_F32, 1, columns);
    ops_normalize_backward(&trial->device, dense(trial, rows, columns), &norm, &gradients);
}

static AttentionSide draw_side(Trial *trial, const Attention *attention, SparsePair *edges,
                               bool own) {
    int64_t targets = attention->records.rows, sources = draw_rows(trial) + (own ? targets : 0);
    *edges = sparse_pair_make(draw_matrix(trial, targets, sources, own), true);
    AttentionSide side = {.edges = edges, .own = own};
    side.rows = dense(trial, sources, attention->source_vector.columns);
    side.scores = blank(trial, TYPE_F32, sources, attention->heads);
    side.nodes = integers(trial, TYPE_I32, sources, 1, 0, 1 << 30);
    ops_attention_scores(&trial->device, attention, &side);
    return side;
}

/* All four operations, as a layer on one of several ranks calls them. */
static void case_attention(Trial *trial) {
    static const int64_t HEADS[] = {1, 2, 3, 4, 7, 8}, WIDTHS[] = {1, 5, 8, 16, 19, 32, 70};
    const Device *device = &trial->device;
    trial->tolerance = 1e-4F; /* a score's gradient is the difference of two larger sums */
    Attention attention = {.heads = HEADS[draw(trial, COUNT_OF(HEADS))]};
    int64_t columns = attention.heads * WIDTHS[draw(trial, COUNT_OF(WIDTHS))];
    int64_t targets = min_i64(draw_rows(trial), 150);
    attention.source_vector = dense(trial, 1, columns);
    attention.target_vector = dense(trial, 1, columns);
    attention.records = blank(trial, TYPE_F32, targets, RECORD_FIELDS * attention.heads);
    if (draw(trial, 2))
        attention.dropout = dropout_make(0.4, 3, integers(trial, TYPE_I32, targets, 1, 0, 1 << 30));
    SparsePair edges[2];
    AttentionSide sides[2];
    for (int i = 0; i < 2; i++)
        sides[i] = draw_side(trial, &attention, &edges[i], i == 0);

    Tensor out = blank(trial, TYPE_F32, targets, columns);
    Finish finish = {.bias = dense(trial, 1, columns), .activation = ACTIVATION_ELU};
    ops_attend(device, out, &attention, &sides[0], NULL, (Poll){0});
    ops_attend(device, out, &attention, &sides[1], &finish, (Poll){0});

    AttentionGradients gradients = {.out = dense(trial, targets, columns)};
    gradients.target_scores = blank(trial, TYPE_F32, targets, attention.heads);
    gradients.source_vector = dense(trial, 1, columns);
    gradients.target_vector = dense(trial, 1, columns);
    ops_attend_backward_targets(device, &attention, sides, 2, &gradients);
    ops_attend_backward_sources(device, blank(trial, TYPE_F32, sides[1].rows.rows, columns),
                                &attention, &sides[1], &gradients, (Poll){0});
    ops_attend_backward_sources(device, sides[0].rows, &attention, &sides[0], &gradients,
                                (Poll){0});
    for (int i = 0; i < 2; i++)
        sparse_pair_free(&edges[i]);
}

static void case_loss(Trial *trial) {
    int64_t rows = draw_rows(trial), classes = draw_width(trial);
    float range = draw(trial, 2) ? 3 : 200;
    Loss loss = {.logits = floats(trial, rows, classes, -range, range, 0.1F), .scale = 0.7F};
    loss.labels = draw(trial, 2) ? integers(trial, TYPE_I32, rows, 1, -1, classes)
                                 : integers(trial, TYPE_I8, rows, classes, -1, 2);
    loss.weights = draw(trial, 2) ? floats(trial, 1, classes, 0, 5, 0) : NO_TENSOR;
    loss.losses = blank(trial, TYPE_F32, rows, 1);
    loss.gradient = draw(trial, 2) ? loss.logits : NO_TENSOR;
    ops_loss(&trial->device, &loss);
}

static void case_classify(Trial *trial) {
    int64_t picked = draw_rows(trial), classes = draw_width(trial);
    /* Half are 0, and sometimes none is larger: ties. */
    Tensor logits = floats(trial, 50, classes, -1, (float)draw(trial, 2), 0.5F);
    Tensor out = draw(trial, 2) ? blank(trial, TYPE_I32, picked, 1)
                                : blank(trial, TYPE_I8, picked, divide_up(classes, 8));
    ops_classify(&trial->device, out, logits, integers(trial, TYPE_I32, picked, 1, 0, 50));
}

static void case_adam(Trial *trial) {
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
    ops_adam(&trial->device, &step);
}

/* Whole blocks, so inputs and padding must have stayed as they were too. */
static bool blocks_agree(const Trial *expected, const Trial *actual, int index) {
    Tensor block = expected->blocks[index];
    float *want = memory_alloc(tensor_bytes(block), 1), *got = memory_alloc(tensor_bytes(block), 1);
    device_download(&expected->device, want, block);
    device_download(&actual->device, got, actual->blocks[index]);
    bool agree = block.type == TYPE_F32 || memcmp(want, got, (size_t)tensor_bytes(block)) == 0;
    int64_t count = block.type == TYPE_F32 ? block.rows * block.columns : 0;
    float largest = 0;
    for (int64_t i = 0; i < count; i++)
        largest = fmaxf(largest, fabsf(want[i]));
    for (int64_t i = 0; i < count && agree; i++)
        agree = isnan(want[i]) ? isnan(got[i])
                               : fabsf(want[i] - got[i]) <= 1e-6F + expected->tolerance * largest;
    free(want);
    free(got);
    return agree;
}

typedef void Case(Trial *trial);

static Trial run_case(const Device *device, Case *run, int seed) {
    Trial trial = {.device = *device, .key = random_mix(seed + 1), .tolerance = 1e-5F};
    run(&trial);
    return trial;
}

static void trial_free(Trial *trial) {
    for (int i = 0; i < trial->block_count; i++)
        device_free(&trial->device, &trial->blocks[i]);
}

/* The number of cases in which a device differs from the reference. */
static int count_failures(const Device *devices, int device_count, Case *run) {
    Device reference;
    assert_int_equal(device_open("ref", &reference), STATUS_OK);
    int failures = 0;
    for (int seed = 0; seed < CASES; seed++) {
        Trial expected = run_case(&reference, run, seed);
        for (int d = 0; d < device_count; d++) {
            Trial actual = run_case(&devices[d], run, seed);
            int block = 0;
            while (block < expected.block_count && blocks_agree(&expected, &actual, block))
                block++;
            if (block < expected.block_count && failures++ == 0)
                print_message("%s differs at seed %d, in tensor %d\n", devices[d].backend->kernels,
                              seed, block);
            trial_free(&actual);
        }
        trial_free(&expected);
    }
    return failures;
}

static Device tuned[3];
static int tuned_count;

static int open_devices(void **state) {
    (void)state;
    static const char *const NAMES[] = {"avx512", "avx2", "portable"};
    for (int i = 0; i < COUNT_OF(NAMES); i++)
        tuned_count += device_open(NAMES[i], &tuned[tuned_count]) == STATUS_OK;
    return tuned_count > 0 ? 0 : -1;
}

typedef struct {
    Case *run;
} CaseState;

static void matches_the_reference(void **state) {
    assert_int_equal(count_failures(tuned, tuned_count, ((CaseState *)*state)->run), 0);
}

static void moments_without_last_row(Tensor out, const Moments *moments) {
    Moments fewer = *moments;
    fewer.input.rows = max_i64(fewer.input.rows - 1, 1);
    tuned[0].backend->moments(out, &fewer);
}

static void map_past_the_end(Tensor out, Tensor input, const Finish *finish) {
    tuned[0].backend->map(out, input, finish);
    tuned[0].backend->map(tensor_rows(out, out.rows, 1), NO_TENSOR, &PLAIN_FINISH);
}

static void the_comparison_notices_faults(void **state) {
    (void)state;
    Backend faulty = *tuned[0].backend;
    faulty.kernels = "a deliberate fault";
    faulty.moments = moments_without_last_row;
    faulty.map = map_past_the_end;
    Device device = {.backend = &faulty};
    assert_true(count_failures(&device, 1, case_moments) > CASES / 2);
    assert_true(count_failures(&device, 1, case_map) > CASES / 2);
}

/* Outputs this large are stored past the caches, by code that the small cases never reach. */
static void case_large_map(Trial *trial) {
    Tensor out = device_tensor(&trial->device, tensor_packed(TYPE_F32, 70000, 64));
    trial->blocks[trial->block_count++] = out;
    Finish finish = {.bias = dense(trial, 1, out.columns), .activation = ACTIVATION_RELU};
    finish.dropout = dropout_make(0.5, 7, integers(trial, TYPE_I32, out.rows, 1, 0, 1 << 30));
    ops_map(&trial->device, out, NO_TENSOR, &finish);
}

static void large_outputs_match_the_reference(void **state) {
    (void)state;
    Device reference;
    assert_int_equal(device_open("ref", &reference), STATUS_OK);
    Trial expected = run_case(&reference, case_large_map, 0);
    for (int d = 0; d < tuned_count; d++) {
        Trial actual = run_case(&tuned[d], case_large_map, 0);
        assert_true(blocks_agree(&expected, &actual, 0));
        trial_free(&actual);
    }
    trial_free(&expected);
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

#define OPERATION(name)                                                                            \
    {                                                                                              \
#name " matches the reference", matches_the_reference, NULL, NULL, &(CaseState) {          \
            case_##name                                                                            \
        }                                                                                          \
    }

int main(void) {
    const struct CMUnitTest tests[] = {
        OPERATION(map),
        OPERATION(spmm),
        OPERATION(linear),
        OPERATION(linear_backward),
        OPERATION(moments),
        OPERATION(blend),
        OPERATION(normalize),
        OPERATION(normalize_backward),
        OPERATION(attention),
        OPERATION(loss),
        OPERATION(classify),
        OPERATION(adam),
        cmocka_unit_test(large_outputs_match_the_reference),
        cmocka_unit_test(the_comparison_notices_faults),
        cmocka_unit_test(dropout_keeps_its_share_independently),
    };
    return cmocka_run_group_tests(tests, open_devices, NULL);
}
