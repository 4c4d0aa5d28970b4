/* Dense products, forward and backward. The zeros in an operand choose among their methods. */
#include "kernels/op_tests/random_inputs.h"
#include "kernels/op_tests/slack.h"

typedef int64_t DrawWidth(Trial *trial);

/* Dense, or as sparse as activations and bags of words are. */
static Tensor activations(Trial *trial, ElementType type, int64_t rows, int64_t columns) {
    static const float ZEROS[] = {0, 0, 0.75F, 0.99F};
    Tensor tensor = blank(trial, type, rows, columns);
    return fill(trial, tensor, -1, 1, DRAW_FROM(trial, ZEROS));
}

static void forward(Trial *trial, Tensor out, DrawWidth *draw_depth, int most_terms) {
    Term terms[MAX_TERMS];
    int count = 1 + (int)draw(trial, most_terms);
    for (int i = 0; i < count; i++) {
        ElementType type = draw_type(trial);
        terms[i].input = activations(trial, type, out.rows, draw_depth(trial));
        terms[i].weight = dense(trial, out.columns, terms[i].input.columns);
        terms[i].bias = maybe_dense(trial, 1, out.columns);
    }
    Finish finish = draw_finish(trial, out);
    slack_of_linear(trial, out, terms, count, &finish);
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
                       : activations(trial, draw_type(trial), out.rows, out.columns);
    GradientTerm terms[MAX_TERMS];
    int count = 1 + (int)draw(trial, most_terms);
    for (int i = 0; i < count; i++) {
        int64_t rows = draw(trial, 2) ? out.rows : draw(trial, out.rows + 1);
        terms[i].gradient = activations(trial, input.type, rows, draw_outputs(trial));
        terms[i].weight = dense(trial, terms[i].gradient.columns, out.columns);
        terms[i].weight_gradient = blank(trial, TYPE_F32, terms[i].gradient.columns, out.columns);
    }
    bool passes_on = draw(trial, 4) > 0;
    slack_of_linear_backward(trial, passes_on ? out : NO_TENSOR, input, terms, count, &finish);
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
        Tensor gradient =
            blank(trial, finish.gate.type, i == 0 ? out.rows : 250, i == 0 ? 300 : 100);
        terms[i].gradient = fill(trial, gradient, -1, 1, 0);
        terms[i].weight = dense(trial, terms[i].gradient.columns, out.columns);
        terms[i].weight_gradient = blank(trial, TYPE_F32, terms[i].gradient.columns, out.columns);
    }
    slack_of_linear_backward(trial, out, finish.gate, terms, 2, &finish);
    ops_linear_backward(&trial->device, out, finish.gate, terms, 2, &finish);
}

static const TrialCase CASES[] = {
    {"linear", case_linear, .seeds = 60, .streamed_seeds = 20, .unfused_seeds = 40},
    {"tall linear", case_tall_linear, .seeds = 6},
    {"wide linear", case_wide_linear, .seeds = 6},
    {"backward", case_backward, .seeds = 60, .streamed_seeds = 20, .unfused_seeds = 40},
    {"tall backward", case_tall_backward, .seeds = 6},
    {"wide backward", case_wide_backward, .seeds = 6},
    {"tall sampled backward", case_tall_sampled_backward, .seeds = 3},
};

const TrialGroup PRODUCT_TRIALS = {"linear", CASES, COUNT_OF(CASES), .multiplies = true};
