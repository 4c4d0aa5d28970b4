#include "kernels/ops.h"

#include "base/numbers.h"

static const Finish PLAIN = {.activation = ACTIVATION_NONE};

static bool has_shape(Tensor tensor, int64_t rows, int64_t columns) {
    return tensor.rows == rows && tensor.columns == columns;
}

static bool absent_or_shaped(Tensor tensor, int64_t rows, int64_t columns) {
    return !tensor_present(tensor) || has_shape(tensor, rows, columns);
}

static bool runs(const Device *device, Tensor out) {
    return !device->rehearsing && out.rows > 0;
}

static const Finish *checked_finish(const Finish *finish, Tensor out) {
    if (finish == NULL)
        return &PLAIN;
    REQUIRE(absent_or_shaped(finish->addend, min_i64(finish->addend.rows, out.rows), out.columns));
    REQUIRE(absent_or_shaped(finish->bias, 1, out.columns));
    REQUIRE(absent_or_shaped(finish->gate, out.rows, out.columns));
    REQUIRE(finish->dropout.rate == 0 || finish->dropout.nodes.rows >= out.rows);
    return finish;
}

void ops_zero(const Device *device, Tensor out) {
    ops_map(device, out, NO_TENSOR, NULL);
}

void ops_map(const Device *device, Tensor out, Tensor input, const Finish *finish) {
    REQUIRE(absent_or_shaped(input, out.rows, out.columns));
    finish = checked_finish(finish, out);
    if (runs(device, out))
        device->backend->map(out, input, finish);
}

void ops_spmm(const Device *device, Tensor out, const Sparse *matrix, Tensor input,
              const Finish *finish, Poll poll) {
    REQUIRE(out.rows == matrix->rows && has_shape(input, matrix->columns, out.columns));
    finish = checked_finish(finish, out);
    if (sparse_entries(matrix) == 0)
        ops_map(device, out, NO_TENSOR, finish);
    else if (runs(device, out))
        device->backend->spmm(out, matrix, input, finish, poll);
}

void ops_linear(const Device *device, Tensor out, const Term *terms, int count,
                const Finish *finish) {
    REQUIRE(count >= 1 && count <= MAX_TERMS);
    for (int i = 0; i < count; i++) {
        REQUIRE(tensor_present(terms[i].input) && terms[i].input.rows == out.rows);
        REQUIRE(has_shape(terms[i].weight, out.columns, terms[i].input.columns));
        REQUIRE(absent_or_shaped(terms[i].bias, 1, out.columns));
    }
    finish = checked_finish(finish, out);
    if (runs(device, out))
        device->backend->linear(out, terms, count, finish);
}

void ops_linear_backward(const Device *device, Tensor out, Tensor input, const GradientTerm *terms,
                         int count, const Finish *finish) {
    REQUIRE(count >= 1 && count <= MAX_TERMS);
    REQUIRE(absent_or_shaped(out, input.rows, input.columns));
    GradientTerm with_rows[MAX_TERMS];
    int kept = 0;
    for (int i = 0; i < count; i++) {
        const GradientTerm *term = &terms[i];
        REQUIRE(term->gradient.rows <= input.rows);
        REQUIRE(has_shape(term->weight, term->gradient.columns, input.columns));
        REQUIRE(has_shape(term->weight_gradient, term->gradient.columns, input.columns));
        if (term->gradient.rows > 0)
            with_rows[kept++] = *term;
        else
            ops_zero(device, term->weight_gradient);
    }
    finish = checked_finish(finish, out);
    if (kept == 0)
        ops_map(device, out, NO_TENSOR, finish);
    else if (runs(device, input))
        device->backend->linear_backward(out, input, with_rows, kept, finish);
}

void ops_moments(const Device *device, Tensor out, const Moments *moments) {
    Tensor input = moments->input;
    REQUIRE(out.rows >= 1 && out.rows <= 2 && out.columns == input.columns);
    REQUIRE(absent_or_shaped(moments->mean, 1, input.columns));
    REQUIRE(absent_or_shaped(moments->factor, input.rows, input.columns));
    if (input.rows == 0)
        ops_zero(device, out);
    else if (runs(device, out))
        device->backend->moments(out, moments);
}

void ops_column_sum(const Device *device, Tensor out, Tensor input) {
    REQUIRE(out.rows == 1);
    ops_moments(device, out, &(Moments){.input = input, .scale = 1});
}

void ops_blend(const Device *device, Tensor out, float out_share, Tensor input, float input_share) {
    REQUIRE(out.rows == 1 && has_shape(input, 1, out.columns));
    if (runs(device, out))
        device->backend->blend(out, out_share, input, input_share);
}

static void check_norm(const Norm *norm, int64_t columns) {
    REQUIRE(has_shape(norm->weight, 1, columns) && has_shape(norm->bias, 1, columns));
    REQUIRE(absent_or_shaped(norm->mean, 1, columns));
    REQUIRE(has_shape(norm->variance, norm->mean.rows, norm->mean.columns));
}

void ops_normalize(const Device *device, Tensor out, Tensor input, const Norm *norm,
                   const Finish *finish) {
    REQUIRE(has_shape(input, out.rows, out.columns));
    check_norm(norm, out.columns);
    finish = checked_finish(finish, out);
    if (runs(device, out))
        device->backend->normalize(out, input, norm, finish);
}

void ops_normalize_backward(const Device *device, Tensor input, const Norm *norm,
                            const NormGradients *gradients) {
    check_norm(norm, input.columns);
    REQUIRE(has_shape(gradients->rows, input.rows, input.columns));
    REQUIRE(has_shape(gradients->moments, 2 * norm->mean.rows, norm->mean.columns));
    if (input.rows == 0) {
        ops_zero(device, gradients->weight);
        ops_zero(device, gradients->bias);
    } else if (runs(device, input)) {
        device->backend->normalize_backward(input, norm, gradients);
    }
}

static void check_side(const Attention *attention, const AttentionSide *side) {
    const Sparse *edges = &side->edges->forward;
    int64_t columns = attention->source_vector.columns;
    REQUIRE(columns % attention->heads == 0 && has_shape(attention->target_vector, 1, columns));
    REQUIRE(has_shape(attention->records, edges->rows, RECORD_FIELDS * attention->heads));
    REQUIRE(has_shape(side->rows, edges->columns, columns));
    REQUIRE(has_shape(side->scores, edges->columns, attention->heads));
    REQUIRE(attention->dropout.rate == 0 ||
            (attention->dropout.nodes.rows >= edges->rows && side->nodes.rows >= edges->columns));
}

void ops_attention_scores(const Device *device, const Attention *attention,
                          const AttentionSide *side) {
    check_side(attention, side);
    if (runs(device, side->scores))
        device->backend->attention_scores(attention, side);
}

void ops_attend(const Device *device, Tensor out, const Attention *attention,
                const AttentionSide *side, const Finish *finish, Poll poll) {
    check_side(attention, side);
    REQUIRE(has_shape(out, attention->records.rows, side->rows.columns));
    finish = checked_finish(finish, out);
    if (runs(device, out))
        device->backend->attend(out, attention, side, finish, poll);
}

void ops_attend_backward_targets(const Device *device, const Attention *attention,
                                 const AttentionSide *sides, int count,
                                 const AttentionGradients *gradients) {
    REQUIRE(count >= 1 && sides[0].own);
    for (int i = 0; i < count; i++)
        check_side(attention, &sides[i]);
    REQUIRE(has_shape(gradients->out, attention->records.rows, sides[0].rows.columns));
    REQUIRE(has_shape(gradients->target_scores, attention->records.rows, attention->heads));
    if (runs(device, gradients->out))
        device->backend->attend_backward_targets(attention, sides, count, gradients);
}

void ops_attend_backward_sources(const Device *device, Tensor out, const Attention *attention,
                                 const AttentionSide *side, const AttentionGradients *gradients,
                                 Poll poll) {
    check_side(attention, side);
    REQUIRE(has_shape(out, side->rows.rows, side->rows.columns));
    if (runs(device, out))
        device->backend->attend_backward_sources(out, attention, side, gradients, poll);
}

void ops_loss(const Device *device, const Loss *loss) {
    int64_t rows = loss->logits.rows, classes = loss->logits.columns;
    REQUIRE(has_shape(loss->labels, rows, loss->labels.type == TYPE_I32 ? 1 : classes));
    REQUIRE(absent_or_shaped(loss->weights, 1, classes));
    REQUIRE(has_shape(loss->losses, rows, 1) && absent_or_shaped(loss->gradient, rows, classes));
    if (runs(device, loss->losses))
        device->backend->loss(loss);
}

void ops_classify(const Device *device, Tensor out, Tensor logits, Tensor picks) {
    REQUIRE(has_shape(out, picks.rows, out.type == TYPE_I32 ? 1 : divide_up(logits.columns, 8)));
    if (runs(device, out))
        device->backend->classify(out, logits, picks);
}

void ops_adam(const Device *device, const AdamStep *step) {
    int64_t count = step->values.columns;
    REQUIRE(has_shape(step->gradients, 1, count) && has_shape(step->means, 1, count) &&
            has_shape(step->squares, 1, count));
    if (runs(device, step->values))
        device->backend->adam(step);
}
