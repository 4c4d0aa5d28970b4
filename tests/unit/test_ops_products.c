/* Dense products, forward and backward. The zeros in an operand choose among their methods. */
#include "tests/unit/trial_suite.h"

typedef int64_t DrawWidth(Trial *trial);

/* Dense, or as sparse as activations and bags of words are. */
static Tensor activations(Trial *trial, int64_t rows, int64_t columns) {
    static const float ZEROS[] = {0, 0, 0.75F, 0.99F};
    Tensor tensor = blank(trial, draw_type(trial), rows, columns);
    return fill(trial, tensor, -1, 1, DRAW_FROM(trial, ZEROS));
}

static void forward(Trial *trial, Tensor out, DrawWidth *draw_depth, int most_terms) {
    Term terms[MAX_TERMS];
    int count = 1 + (int)draw(trial, most_terms);
    for (int i = 0; i < count; i++) {
        terms[i].input = activations(trial, out.rows, draw_depth(trial));
        terms[i].weight = dense(trial, out.columns, terms[i].input.columns);
        terms[i].bias = maybe_dense(trial, 1, out.columns);
    }
    Finish finish = draw_finish(trial, out);
    ops_linear(&trial->device, out, terms, count, &finish);
}

/* After ReLU and dropout, so that few of the input's gradients are wanted. */
static Finish narrow_gate(Trial *trial, Tensor out) {
    Finish finish = {.activation = ACTIVATION_RELU};
    finish.dropout = dropout_make(draw(trial, 2) ? 0.5 : 0.9, 5, node_indices(trial, out.rows));
    bool in_place = draw(trial, 2) && !trial->setting.unfused;
    open_gate(trial, &finish,
              in_place ? out : blank(trial, draw_type(trial), out.rows, out.columns));
    return finish;
}

static void backward(Trial *trial, Tensor out, DrawWidth *draw_outputs, int most_terms) {
    Finish finish = draw(trial, 3) == 0 ? narrow_gate(trial, out) : draw_finish(trial, out);
    Tensor input = tensor_present(finish.gate) && draw(trial, 4) > 0
                       ? finish.gate
                       : activations(trial, out.rows, out.columns);
    GradientTerm terms[MAX_TERMS];
    int count = 1 + (int)draw(trial, most_terms);
    for (int i = 0; i < count; i++) {
        int64_t rows = draw(trial, 2) ? out.rows : draw(trial, out.rows + 1);
        terms[i].gradient = activations(trial, rows, draw_outputs(trial));
        terms[i].weight = dense(trial, terms[i].gradient.columns, out.columns);
        terms[i].weight_gradient = blank(trial, TYPE_F32, terms[i].gradient.columns, out.columns);
    }
    bool passes_on = draw(trial, 4) > 0;
    ops_linear_backward(&trial->device, passes_on ? out : NO_TENSOR, input, terms, count,
                        passes_on ? &finish : NULL);
}

/* The reference is slow, so wide products get few rows and tall ones few columns. */

static int64_t any_width(Trial *trial) {
    return draw(trial, 2) ? draw_width(trial) : 1 + draw(trial, 100);
}

static Tensor usual_output(Trial *trial) {
    static const int64_t ROWS[] = {0, 1, 5, 24, 33, 61};
    ElementType type = draw_type(trial);
    int64_t rows = DRAW_FROM(trial, ROWS);
    return output(trial, type, rows, any_width(trial));
}

static int64_t small_width(Trial *trial) {
    return 1 + draw(trial, 48);
}

/* Each thread gets several tiles. */
static Tensor tall_output(Trial *trial) {
    ElementType type = draw_type(trial);
    int64_t rows = 600 + draw(trial, 700);
    return output(trial, type, rows, small_width(trial));
}

static int64_t large_width(Trial *trial) {
    static const int64_t WIDTHS[] = {47, 513, 600, 1433};
    return DRAW_FROM(trial, WIDTHS);
}

/* Several blocks of several panels. */
static Tensor wide_output(Trial *trial) {
    ElementType type = draw_type(trial);
    int64_t rows = 1 + draw(trial, 14);
    return output(trial, type, rows, large_width(trial));
}

static void case_linear(Trial *trial) {
    forward(trial, usual_output(trial), any_width, MAX_TERMS);
}

static void case_tall_linear(Trial *trial) {
    forward(trial, tall_output(trial), small_width, MAX_TERMS);
}

static void case_wide_linear(Trial *trial) {
    forward(trial, wide_output(trial), large_width, 2);
}

static void case_backward(Trial *trial) {
    backward(trial, usual_output(trial), any_width, MAX_TERMS);
}

static void case_tall_backward(Trial *trial) {
    backward(trial, tall_output(trial), small_width, MAX_TERMS);
}

static void case_wide_backward(Trial *trial) {
    backward(trial, wide_output(trial), large_width, 2);
}

/* As in a pruned layer of SAGE: the second term's rows end in an earlier tile. */
static void case_tall_sampled_backward(Trial *trial) {
    Tensor out = blank(trial, trial->setting.type, 700, 9 + draw(trial, 16));
    Finish finish = narrow_gate(trial, out);
    GradientTerm terms[2];
    for (int i = 0; i < 2; i++) {
        terms[i].gradient = node_rows(trial, i == 0 ? out.rows : 250, i == 0 ? 300 : 100);
        terms[i].weight = dense(trial, terms[i].gradient.columns, out.columns);
        terms[i].weight_gradient = blank(trial, TYPE_F32, terms[i].gradient.columns, out.columns);
    }
    ops_linear_backward(&trial->device, out, finish.gate, terms, 2, &finish);
}

static void count_work(void *context, Work work, double start) {
    (void)start;
    ((int *)context)[work.kind]++;
}

static void without_fusion_each_term_and_step_is_a_pass(void **state) {
    (void)state;
    for (int unfused = 0; unfused < 2; unfused++) {
        int passes[WORK_KIND_COUNT] = {0};
        Trial trial = {.device = tuned[0].device};
        trial.device.unfused = unfused;
        trial.device.observer = (Observer){count_work, passes};
        Term term = {dense(&trial, 5, 3), dense(&trial, 4, 3), dense(&trial, 1, 4)};
        Finish finish = {.bias = term.bias, .activation = ACTIVATION_RELU};
        finish.dropout = dropout_make(0.5, 1, node_indices(&trial, 5));
        ops_linear(&trial.device, blank(&trial, TYPE_F32, 5, 4), (Term[]){term, term}, 2, &finish);
        assert_int_equal(passes[WORK_LINEAR], unfused ? 2 : 1);
        assert_int_equal(passes[WORK_MAP], unfused ? 5 : 0); /* three biases, ReLU and dropout */
        trial_free(&trial);
    }
}

#define BY_EACH_METHOD(title, count)                                                               \
    IN_EACH_TYPE(title, count), SERIES(title, count, .type = TYPE_BF16, .pairs = true)

int main(void) {
    const struct CMUnitTest tests[] = {
        BY_EACH_METHOD(linear, 60),
        BY_EACH_METHOD(tall_linear, 6),
        BY_EACH_METHOD(wide_linear, 6),
        STREAMED(linear, 20),
        UNFUSED(linear, 40),
        BY_EACH_METHOD(backward, 60),
        BY_EACH_METHOD(tall_backward, 6),
        BY_EACH_METHOD(wide_backward, 6),
        IN_EACH_TYPE(tall_sampled_backward, 3),
        STREAMED(backward, 20),
        UNFUSED(backward, 40),
        cmocka_unit_test(without_fusion_each_term_and_step_is_a_pass),
    };
    return cmocka_run_group_tests(tests, open_devices, NULL);
}
