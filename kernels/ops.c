#include "kernels/ops.h"

#include "kernels/cpu/scratch.h"
#include "kernels/differences.h"
#include "kernels/ops_private.h"

static bool fuses_norms(const Device *device) {
    return device->backend->fuses_norms && !device->unfused;
}

void ops_zero(const Device *device, Tensor out) {
    /* A back end may keep scratch as wide as a row, and a model's weights are all one row. */
    enum { MOST_COLUMNS = 1 << 16 };
    for (int64_t first = 0; first < out.columns; first += MOST_COLUMNS)
        ops_map(device, tensor_columns(out, first, min_i64(MOST_COLUMNS, out.columns - first)),
                NO_TENSOR, NULL);
}

void ops_map(const Device *device, Tensor out, Tensor input, const Epilogue *epilogue) {
    REQUIRE(absent_or_shaped(input, out.rows, out.columns));
    epilogue = checked_epilogue(epilogue, out);
    if (runs(device, out))
        map_once(device, out, input, epilogue);
}

static void check_pairs(const RowPairs *rows, Tensor from, Tensor to) {
    REQUIRE(from.columns == to.columns);
    REQUIRE(tensor_present(rows->from) ? has_shape(rows->from, rows->count, 1)
                                       : rows->count <= from.rows);
    REQUIRE(tensor_present(rows->to) ? has_shape(rows->to, rows->count, 1)
                                     : rows->count <= to.rows);
}

void ops_copy_rows(const Device *device, Tensor out, Tensor input, const RowPairs *rows) {
    check_pairs(rows, input, out);
    if (rows->count > 0 && runs(device, out))
        PERFORM(device, copy_rows(out, input, rows), WORK_COPY_ROWS, 0,
                (double)rows->count * (row_bytes(out) + row_bytes(input)));
}

bool ops_spmm_suits_in_place(const Device *device, const Sparse *matrix, int64_t entries) {
    return device_is_host(device) && !device->unfused && matrix->rows == matrix->columns &&
           cpu_prefers_panels(matrix, entries);
}

void ops_spmm(const Device *device, Tensor out, const Sparse *matrix, Tensor input,
              const Epilogue *epilogue, Poll poll) {
    REQUIRE(out.rows == matrix->rows && has_shape(input, matrix->columns, out.columns));
    epilogue = checked_epilogue(epilogue, out);
    counter_add_sparse_product(device->counter, out, input);
    if (!runs(device, out))
        return;
    if (sparse_entries(matrix) == 0) {
        ops_map(device, out, NO_TENSOR, epilogue);
    } else {
        Epilogue fused = fused_steps(device, epilogue);
        PERFORM(device, spmm(out, matrix, input, &fused, poll), WORK_SPMM,
                gather_flops(matrix, input),
                gather_bytes(matrix, input) + epilogue_bytes(out, &fused));
        unfused_steps(device, out, epilogue);
    }
}

static void linear_once(const Device *device, Tensor out, const Term *terms, int count,
                        const Epilogue *epilogue) {
    double flops = 0, bytes = epilogue_bytes(out, epilogue);
    for (int i = 0; i < count; i++) {
        flops += product_flops(out.rows, terms[i].weight);
        bytes += bytes_of(terms[i].input);
    }
    PERFORM(device, linear(out, terms, count, epilogue), WORK_LINEAR, flops, bytes);
}

static void linear_terms(const Device *device, Tensor out, const Term *terms, int count,
                         const Epilogue *epilogue) {
    if (!device->unfused) {
        linear_once(device, out, terms, count, epilogue);
        return;
    }
    for (int i = 0; i < count; i++) {
        Epilogue sum = {.addend = i == 0 ? epilogue->addend : out, .activation = ACTIVATION_NONE};
        linear_once(device, out, &(Term){terms[i].input, terms[i].weight, NO_TENSOR}, 1, &sum);
        unfused_steps(device, out,
                      &(Epilogue){.bias = terms[i].bias, .activation = ACTIVATION_NONE});
    }
    unfused_steps(device, out, epilogue);
}

void ops_linear(const Device *device, Tensor out, const Term *terms, int count,
                const Epilogue *epilogue) {
    REQUIRE(count >= 1 && count <= MAX_TERMS);
    Tensor weights[MAX_TERMS];
    for (int i = 0; i < count; i++) {
        weights[i] = terms[i].weight;
        REQUIRE(tensor_present(terms[i].input) && terms[i].input.rows == out.rows);
        REQUIRE(has_shape(terms[i].weight, out.columns, terms[i].input.columns));
        REQUIRE(absent_or_shaped(terms[i].bias, 1, out.columns));
    }
    counter_add_dense_product(device->counter, out.rows, weights, count);
    epilogue = checked_dense_epilogue(epilogue, out);
    if (!runs(device, out))
        return;
    if (epilogue->norm == NULL || fuses_norms(device)) {
        linear_terms(device, out, terms, count, epilogue);
        return;
    }
    Epilogue before = epilogue_before_norm(epilogue), after = epilogue_after_norm(epilogue);
    linear_terms(device, epilogue->norm->sums, terms, count, &before);
    ops_normalize(device, out, epilogue->norm->sums, &epilogue->norm->norm, &after);
}

bool ops_linear_may_overwrite_gate(const Device *device, const Epilogue *epilogue) {
    return !device->unfused && (device_is_host(device) || epilogue->activation == ACTIVATION_NONE);
}

static void undo_norm(const Device *device, Tensor out, const NormEpilogue *norm) {
    if (tensor_present(norm->norm.weight))
        ops_normalize_backward(device, norm->sums, &norm->norm,
                               &(NormGradients){.rows = out,
                                                .weight = norm->weight_gradient,
                                                .bias = norm->bias_gradient});
    if (tensor_present(norm->moments)) {
        Moments moments = norm_epilogue_moments(norm, norm->sums, out);
        ops_moments(device, norm->moments, &moments);
    }
}

void ops_linear_backward(const Device *device, Tensor out, Tensor input, const GradientTerm *terms,
                         int count, const Epilogue *epilogue) {
    REQUIRE(count >= 1 && count <= MAX_TERMS);
    REQUIRE(absent_or_shaped(out, input.rows, input.columns));
    GradientTerm with_rows[MAX_TERMS];
    Tensor weights[MAX_TERMS];
    int kept = 0;
    double flops = 0, bytes = bytes_of(input);
    for (int i = 0; i < count; i++) {
        const GradientTerm *term = &terms[i];
        weights[i] = term->weight;
        REQUIRE(term->gradient.rows <= input.rows);
        REQUIRE(has_shape(term->weight, term->gradient.columns, input.columns));
        REQUIRE(has_shape(term->weight_gradient, term->gradient.columns, input.columns));
        flops += (tensor_present(out) ? 2 : 1) * product_flops(term->gradient.rows, term->weight);
        bytes += bytes_of(term->gradient);
        REQUIRE(absent_or_shaped(term->bias_gradient, 1, term->gradient.columns));
        with_rows[kept] = *term;
        if (tensor_present(term->bias_gradient) && (device->unfused || term->gradient.rows == 0)) {
            ops_column_sum(device, term->bias_gradient, term->gradient);
            with_rows[kept].bias_gradient = NO_TENSOR;
        }
        if (term->gradient.rows > 0)
            kept++;
        else
            ops_zero(device, term->weight_gradient);
    }
    counter_add_dense_product(device->counter, input.rows, weights, count);
    Epilogue steps = *checked_dense_epilogue(epilogue, out);
    const NormEpilogue *norm = steps.norm;
    if (kept == 0 || !fuses_norms(device))
        steps.norm = NULL;
    if (kept == 0) {
        ops_map(device, out, NO_TENSOR, &steps);
    } else if (runs(device, input)) {
        Epilogue fused = fused_steps(device, &steps);
        PERFORM(device, linear_backward(out, input, with_rows, kept, &fused), WORK_LINEAR_BACKWARD,
                flops, bytes + bytes_of(out));
        unfused_steps(device, out, &steps);
    }
    if (norm != steps.norm)
        undo_norm(device, out, norm);
}

static void check_sparse_input(const SparseInput *input, Tensor rows, Tensor weight) {
    const Sparse *matrix = &input->entries->forward;
    REQUIRE(rows.rows <= matrix->rows && has_shape(weight, rows.columns, matrix->columns));
    REQUIRE(matrix->row_scale == NULL && matrix->column_scale == NULL);
    REQUIRE(input->dropout.rate == 0 || input->dropout.nodes.rows >= rows.rows);
}

void ops_sparse_linear(const Device *device, Tensor out, const SparseTerm *term,
                       const Epilogue *epilogue) {
    check_sparse_input(&term->input, out, term->weight);
    REQUIRE(absent_or_shaped(term->bias, 1, out.columns));
    epilogue = checked_epilogue(epilogue, out);
    counter_add_sparse_linear(device->counter, out.rows, term->weight);
    if (!runs(device, out))
        return;
    const Sparse *matrix = &term->input.entries->forward;
    Epilogue fused = fused_steps(device, epilogue);
    PERFORM(device, sparse_linear(out, term, &fused), WORK_SPARSE_LINEAR, gather_flops(matrix, out),
            gather_bytes(matrix, out) + 2 * bytes_of(term->weight) + epilogue_bytes(out, &fused));
    unfused_steps(device, out, epilogue);
}

void ops_sparse_linear_backward(const Device *device, const SparseInput *input,
                                const GradientTerm *term) {
    Tensor gradient = term->gradient, out = term->weight_gradient;
    const Sparse *transpose = &input->entries->backward;
    check_sparse_input(input, gradient, out);
    REQUIRE(transpose->rows == out.columns);
    counter_add_sparse_linear(device->counter, gradient.rows, out);
    if (gradient.rows == 0)
        ops_zero(device, out);
    else if (runs(device, out))
        PERFORM(device, sparse_linear_backward(input, term), WORK_SPARSE_LINEAR_BACKWARD,
                gather_flops(transpose, gradient),
                gather_bytes(transpose, gradient) + bytes_of(out));
}

void ops_moments(const Device *device, Tensor out, const Moments *moments) {
    Tensor input = moments->input;
    REQUIRE(out.rows >= 1 && out.rows <= 2 && out.columns == input.columns);
    REQUIRE(absent_or_shaped(moments->mean, 1, input.columns));
    REQUIRE(absent_or_shaped(moments->factor, input.rows, input.columns));
    if (input.rows == 0)
        ops_zero(device, out);
    else if (runs(device, out))
        PERFORM(device, moments(out, moments), WORK_MOMENTS, 0,
                bytes_of(input) + bytes_of(moments->factor));
}

void ops_column_sum(const Device *device, Tensor out, Tensor input) {
    REQUIRE(out.rows == 1);
    ops_moments(device, out, &(Moments){.input = input, .scale = 1});
}

void ops_blend(const Device *device, Tensor out, float out_share, Tensor input, float input_share) {
    REQUIRE(out.rows == 1 && has_shape(input, 1, out.columns));
    if (runs(device, out))
        PERFORM(device, blend(out, out_share, input, input_share), WORK_BLEND, 0,
                3 * bytes_of(out));
}

static void check_norm(const Norm *norm, int64_t columns) {
    REQUIRE(has_shape(norm->weight, 1, columns) && has_shape(norm->bias, 1, columns));
    REQUIRE(absent_or_shaped(norm->mean, 1, columns));
    REQUIRE(has_shape(norm->variance, norm->mean.rows, norm->mean.columns));
}

void ops_normalize(const Device *device, Tensor out, Tensor input, const Norm *norm,
                   const Epilogue *epilogue) {
    REQUIRE(has_shape(input, out.rows, out.columns));
    check_norm(norm, out.columns);
    epilogue = checked_epilogue(epilogue, out);
    if (!runs(device, out))
        return;
    Epilogue fused = fused_steps(device, epilogue);
    PERFORM(device, normalize(out, input, norm, &fused), WORK_NORMALIZE, 0,
            bytes_of(input) + epilogue_bytes(out, &fused));
    unfused_steps(device, out, epilogue);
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
        PERFORM(device, normalize_backward(input, norm, gradients), WORK_NORMALIZE_BACKWARD, 0,
                bytes_of(input) + 2 * bytes_of(gradients->rows));
    }
}

static void check_side(const Attention *attention, const AttentionSide *side) {
    const Sparse *edges = &side->edges->forward;
    int64_t columns = attention->source_vector.columns;
    REQUIRE(columns % attention->heads == 0);
    REQUIRE(has_shape(attention->records, edges->rows, RECORD_FIELDS * attention->heads));
    REQUIRE(has_shape(side->rows, edges->columns, columns));
    REQUIRE(absent_or_shaped(attention->edge_vectors, attention->heads, edges->feature_count) &&
            attention->edge_vectors.stride == attention->edge_vectors.columns);
    if (attention_is_v2(attention)) {
        REQUIRE(has_shape(attention->target_rows, edges->rows, columns));
        REQUIRE(absent_or_shaped(attention->edge_weight, edges->feature_count, columns));
    } else {
        REQUIRE(has_shape(attention->target_vector, 1, columns));
        REQUIRE(has_shape(side->scores, edges->columns, attention->heads));
    }
    REQUIRE(attention->dropout.rate == 0 ||
            (attention->dropout.nodes.rows >= edges->rows && side->nodes.rows >= edges->columns));
}

void ops_attention_scores(const Device *device, const Attention *attention,
                          const AttentionSide *side) {
    check_side(attention, side);
    if (runs(device, side->scores))
        PERFORM(device, attention_scores(attention, side), WORK_ATTENTION_SCORES,
                product_flops(side->rows.rows + (side->own ? attention->records.rows : 0),
                              attention->source_vector),
                bytes_of(side->rows));
}

/* GATv2 adds two rows and takes a dot product for each score, after the features' product. */
static double score_flops(const Attention *attention, const Sparse *edges) {
    return attention_is_v2(attention) ? (double)(2 + attention->edge_weight.rows) *
                                            gather_flops(edges, attention->target_rows)
                                      : 0;
}

void ops_attend(const Device *device, Tensor out, const Attention *attention,
                const AttentionSide *side, const Epilogue *epilogue, Poll poll) {
    check_side(attention, side);
    REQUIRE(has_shape(out, attention->records.rows, side->rows.columns));
    epilogue = checked_epilogue(epilogue, out);
    counter_add_attention(device->counter, out, attention->heads);
    if (!runs(device, out))
        return;
    const Sparse *edges = &side->edges->forward;
    Epilogue fused = fused_steps(device, epilogue);
    PERFORM(device, attend(out, attention, side, &fused, poll), WORK_ATTEND,
            gather_flops(edges, side->rows) + score_flops(attention, edges),
            gather_bytes(edges, side->rows) + epilogue_bytes(out, &fused));
    unfused_steps(device, out, epilogue);
}

void ops_attend_backward_targets(const Device *device, const Attention *attention,
                                 const AttentionSide *sides, int count,
                                 const AttentionGradients *gradients) {
    REQUIRE(count >= 1 && sides[0].own);
    double flops = 0, bytes = bytes_of(gradients->out);
    for (int i = 0; i < count; i++) {
        check_side(attention, &sides[i]);
        if (!runs(device, gradients->out))
            continue; /* a trace's matrices may be shapes alone */
        flops += 2 * gather_flops(&sides[i].edges->forward, sides[i].rows) +
                 score_flops(attention, &sides[i].edges->forward);
        bytes += gather_bytes(&sides[i].edges->forward, sides[i].rows);
    }
    REQUIRE(has_shape(gradients->out, attention->records.rows, sides[0].rows.columns));
    if (attention_is_v2(attention)) {
        REQUIRE(has_shape(gradients->target_rows, gradients->out.rows, gradients->out.columns));
        counter_add_attention_v2(device->counter, attention, sides, count);
    } else {
        REQUIRE(has_shape(gradients->target_scores, attention->records.rows, attention->heads));
    }
    if (runs(device, gradients->out))
        PERFORM(device, attend_backward_targets(attention, sides, count, gradients),
                WORK_ATTEND_BACKWARD_TARGETS, flops, bytes);
}

void ops_attend_backward_sources(const Device *device, Tensor out, const Attention *attention,
                                 const AttentionSide *side, const AttentionGradients *gradients,
                                 Poll poll) {
    check_side(attention, side);
    REQUIRE(has_shape(out, side->rows.rows, side->rows.columns));
    REQUIRE(absent_or_shaped(gradients->source_scores, out.rows, attention->heads));
    Tensor vectors = attention->edge_vectors;
    REQUIRE(has_shape(gradients->edge_vectors, vectors.rows, vectors.columns) &&
            gradients->edge_vectors.stride == vectors.stride);
    counter_add_attention(device->counter, out, attention->heads);
    if (tensor_present(vectors))
        counter_add_edge_vectors(device->counter, vectors);
    const Sparse *edges = &side->edges->backward;
    if (runs(device, out))
        PERFORM(device, attend_backward_sources(out, attention, side, gradients, poll),
                WORK_ATTEND_BACKWARD_SOURCES,
                2 * gather_flops(edges, out) + score_flops(attention, edges),
                (1 + attention_is_v2(attention)) * gather_bytes(edges, gradients->out) +
                    2 * bytes_of(out));
}

void ops_attention_scores_backward(const Device *device, Tensor out, Tensor sums,
                                   const Attention *attention, const AttentionSide *side,
                                   const AttentionGradients *gradients) {
    check_side(attention, side);
    REQUIRE(has_shape(out, side->rows.rows, side->rows.columns) &&
            has_shape(sums, out.rows, out.columns));
    REQUIRE(has_shape(gradients->source_scores, out.rows, attention->heads));
    REQUIRE(has_shape(gradients->target_scores, attention->records.rows, attention->heads));
    counter_add_attention(device->counter, out, attention->heads);
    if (runs(device, out))
        PERFORM(device, attention_scores_backward(out, sums, attention, side, gradients),
                WORK_ATTENTION_SCORES_BACKWARD,
                4 * product_flops(out.rows, attention->source_vector),
                bytes_of(side->rows) + bytes_of(sums) + bytes_of(out));
}

void ops_pack(const Device *device, Tensor packed, Tensor rows, Quantisation quantisation) {
    REQUIRE(has_shape(packed, rows.rows, quantisation_row_bytes(quantisation.bits, rows.columns)));
    if (runs(device, packed))
        PERFORM(device, pack(packed, rows, quantisation), WORK_PACK, 0,
                bytes_of(packed) + bytes_of(rows));
}

void ops_unpack(const Device *device, Tensor rows, Tensor packed, int bits) {
    REQUIRE(has_shape(packed, rows.rows, quantisation_row_bytes(bits, rows.columns)));
    if (runs(device, rows))
        PERFORM(device, unpack(rows, packed, bits), WORK_UNPACK, 0,
                bytes_of(packed) + bytes_of(rows));
}

void ops_measure_drift(const Device *device, const Drift *drift) {
    int64_t rows = drift->rows.rows, columns = drift->rows.columns;
    REQUIRE(has_shape(drift->means, rows, columns) && has_shape(drift->held, rows, columns));
    REQUIRE(has_shape(drift->sizes, rows, DRIFT_FIELDS));
    if (runs(device, drift->sizes))
        PERFORM(device, measure_drift(drift), WORK_DRIFT, 0, 4 * bytes_of(drift->rows));
}

static void check_differences(Tensor packed, Tensor held, Tensor list) {
    REQUIRE(has_shape(list, packed.rows, 1) && packed.rows <= held.rows);
    REQUIRE(packed.columns == difference_row_bytes(held.columns));
}

void ops_pack_differences(const Device *device, Tensor packed, Tensor rows, Tensor held,
                          Tensor list) {
    check_differences(packed, held, list);
    REQUIRE(has_shape(rows, held.rows, held.columns));
    if (runs(device, packed))
        PERFORM(device, pack_differences(packed, rows, held, list), WORK_PACK, 0,
                bytes_of(packed) + 2 * (double)packed.rows * row_bytes(held));
}

void ops_add_differences(const Device *device, Tensor held, Tensor packed, Tensor list) {
    check_differences(packed, held, list);
    if (runs(device, packed))
        PERFORM(device, add_differences(held, packed, list), WORK_UNPACK, 0,
                bytes_of(packed) + 2 * (double)packed.rows * row_bytes(held));
}

void ops_loss(const Device *device, const Loss *loss) {
    int64_t rows = loss->logits.rows, classes = loss->logits.columns;
    REQUIRE(has_shape(loss->labels, rows, loss->labels.type == TYPE_I32 ? 1 : classes));
    REQUIRE(absent_or_shaped(loss->weights, 1, classes));
    REQUIRE(loss->labels.type != TYPE_F32 || !tensor_present(loss->weights));
    REQUIRE(has_shape(loss->losses, rows, 1) && absent_or_shaped(loss->gradient, rows, classes));
    REQUIRE(absent_or_shaped(loss->total, 1, 1));
    if (runs(device, loss->losses))
        PERFORM(device, loss(loss), WORK_LOSS, 0,
                bytes_of(loss->logits) + bytes_of(loss->labels) + bytes_of(loss->gradient));
    if (tensor_present(loss->total) && (rows == 0 || !device->backend->totals_losses))
        ops_column_sum(device, loss->total, loss->losses);
}

void ops_classify(const Device *device, Tensor out, Tensor logits, Tensor picks,
                  Tensor thresholds) {
    REQUIRE(has_shape(out, picks.rows, out.type == TYPE_I32 ? 1 : divide_up(logits.columns, 8)));
    REQUIRE(absent_or_shaped(thresholds, 1, logits.columns));
    if (runs(device, out))
        PERFORM(device, classify(out, logits, picks, thresholds), WORK_CLASSIFY, 0,
                (double)out.rows * row_bytes(logits));
}

void ops_count_confusion(const Device *device, Tensor counts, const ConfusionCounts *confusion) {
    Tensor true_labels = confusion->true_labels;
    REQUIRE(has_shape(confusion->predictions, true_labels.rows, true_labels.columns) &&
            has_shape(confusion->groups, true_labels.rows, 1));
    REQUIRE(true_labels.type == TYPE_I32
                ? !tensor_present(confusion->known)
                : has_shape(confusion->known, true_labels.rows, true_labels.columns));
    if (runs(device, counts))
        PERFORM(device, confusion(counts, confusion), WORK_CONFUSION, 0,
                2 * bytes_of(true_labels) + bytes_of(confusion->known));
}

void ops_adam(const Device *device, const AdamStep *step) {
    int64_t count = step->values.columns;
    REQUIRE(has_shape(step->gradients, 1, count) && has_shape(step->means, 1, count) &&
            has_shape(step->squares, 1, count));
    if (runs(device, step->values))
        PERFORM(device, adam(step), WORK_ADAM, 0, 7 * bytes_of(step->values));
}

void ops_sparse_adam(const Device *device, const SparseAdamStep *step) {
    Tensor values = step->values;
    check_pairs(&step->rows, values, step->gradients);
    REQUIRE(has_shape(step->means, values.rows, values.columns) &&
            has_shape(step->squares, values.rows, values.columns));
    if (step->rows.count > 0 && runs(device, values))
        PERFORM(device, sparse_adam(step), WORK_SPARSE_ADAM, 0,
                7 * (double)step->rows.count * row_bytes(values));
}
