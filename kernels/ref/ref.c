#include "kernels/ref/ref.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "kernels/ref/attention.h"
#include "kernels/ref/differences.h"
#include "kernels/ref/element.h"
#include "kernels/ref/maxima.h"
#include "kernels/ref/running_max.h"
#include "kernels/ref/thinning.h"

static double or_one(const float *values, int64_t index) {
    return values != NULL ? values[index] : 1;
}

static double activate(Activation activation, double value) {
    if (activation == ACTIVATION_NONE || !(value < 0))
        return value;
    return activation == ACTIVATION_ELU ? expm1(value) : 0;
}

static double slope_at_result(Activation activation, double result) {
    if (activation == ACTIVATION_NONE || result > 0)
        return 1;
    return activation == ACTIVATION_ELU ? result + 1 : 0;
}

static bool is_kept(const Dropout *dropout, int64_t row, int64_t column) {
    return dropout->rate == 0 ||
           dropout_keeps(dropout, random_at(dropout->key, *host_integers(dropout->nodes, row)),
                         (uint32_t)column);
}

void element_epilogue(Tensor out, int64_t row, int64_t column, double sum,
                      const Epilogue *epilogue) {
    if (row < epilogue->addend.rows)
        sum += element(epilogue->addend, row, column);
    if (tensor_present(epilogue->bias))
        sum += element(epilogue->bias, 0, column);

    const Dropout *dropout = &epilogue->dropout;
    double scale = dropout_scale(dropout);
    if (tensor_present(epilogue->gate))
        sum *= slope_at_result(epilogue->activation, element(epilogue->gate, row, column) / scale);
    else
        sum = activate(epilogue->activation, sum);

    element_set(out, row, column, is_kept(dropout, row, column) ? sum * scale : 0);
}

static void ref_map(Tensor out, Tensor input, const Epilogue *epilogue) {
    for (int64_t row = 0; row < out.rows; row++)
        for (int64_t column = 0; column < out.columns; column++)
            element_epilogue(out, row, column,
                             tensor_present(input) ? element(input, row, column) : 0, epilogue);
}

static void ref_spmm(Tensor out, const Sparse *matrix, Tensor input, const Epilogue *epilogue,
                     Poll poll) {
    (void)poll;
    double *sources = NEW_ARRAY(double, input.rows);
    for (int64_t column = 0; column < out.columns; column++) {
        for (int64_t source = 0; source < input.rows; source++)
            sources[source] = or_one(matrix->column_scale, source) * element(input, source, column);
        for (int64_t row = 0; row < out.rows; row++) {
            double sum = 0;
            for (int64_t at = matrix->offsets[row]; at < matrix->offsets[row + 1]; at++)
                sum += or_one(matrix->values, at) * sources[matrix->indices[at]];
            element_epilogue(out, row, column, sum * or_one(matrix->row_scale, row), epilogue);
        }
    }
    free(sources);
}

static double product(Tensor rows, int64_t row, int64_t column, double weight) {
    return element(rows, row, column) * float_rounded(rows.type, (float)weight);
}

static void ref_linear(Tensor out, const Term *terms, int count, const Epilogue *epilogue) {
    for (int64_t row = 0; row < out.rows; row++) {
        for (int64_t column = 0; column < out.columns; column++) {
            double sum = 0;
            for (const Term *term = terms; term < terms + count; term++) {
                for (int64_t k = 0; k < term->input.columns; k++)
                    sum += product(term->input, row, k, element(term->weight, column, k));
                if (tensor_present(term->bias))
                    sum += element(term->bias, 0, column);
            }
            element_epilogue(out, row, column, sum, epilogue);
        }
    }
}

static void weight_gradient(const GradientTerm *term, Tensor input) {
    for (int64_t k = 0; k < term->gradient.columns; k++) {
        for (int64_t column = 0; column < input.columns; column++) {
            double sum = 0;
            for (int64_t row = 0; row < term->gradient.rows; row++)
                sum += element(term->gradient, row, k) * element(input, row, column);
            host_floats(term->weight_gradient, k)[column] = (float)sum;
        }
        double sum = 0;
        for (int64_t row = 0; row < term->gradient.rows; row++)
            sum += element(term->gradient, row, k);
        if (tensor_present(term->bias_gradient))
            element_set(term->bias_gradient, 0, k, sum);
    }
}

static void ref_linear_backward(Tensor out, Tensor input, const GradientTerm *terms, int count,
                                const Epilogue *epilogue) {
    for (int i = 0; i < count; i++)
        weight_gradient(&terms[i], input);
    for (int64_t row = 0; row < out.rows; row++) {
        for (int64_t column = 0; column < out.columns; column++) {
            double sum = 0;
            for (const GradientTerm *term = terms; term < terms + count; term++)
                for (int64_t k = 0; row < term->gradient.rows && k < term->gradient.columns; k++)
                    sum += product(term->gradient, row, k, element(term->weight, k, column));
            element_epilogue(out, row, column, sum, epilogue);
        }
    }
}

static double dropped_entry(const SparseInput *input, int64_t row, int64_t at) {
    const Sparse *matrix = &input->entries->forward;
    const Dropout *dropout = &input->dropout;
    return is_kept(dropout, row, matrix->indices[at])
               ? or_one(matrix->values, at) * dropout_scale(dropout)
               : 0;
}

static void ref_sparse_linear(Tensor out, const SparseTerm *term, const Epilogue *epilogue) {
    const Sparse *matrix = &term->input.entries->forward;
    for (int64_t row = 0; row < out.rows; row++) {
        for (int64_t column = 0; column < out.columns; column++) {
            double sum = tensor_present(term->bias) ? element(term->bias, 0, column) : 0;
            for (int64_t at = matrix->offsets[row]; at < matrix->offsets[row + 1]; at++)
                sum += dropped_entry(&term->input, row, at) *
                       element(term->weight, column, matrix->indices[at]);
            element_epilogue(out, row, column, sum, epilogue);
        }
    }
}

static void ref_sparse_linear_backward(const SparseInput *input, const GradientTerm *term) {
    const Sparse *matrix = &input->entries->forward;
    for (int64_t k = 0; k < term->gradient.columns; k++) {
        double *sums = NEW_ZEROED(double, matrix->columns);
        for (int64_t row = 0; row < term->gradient.rows; row++)
            for (int64_t at = matrix->offsets[row]; at < matrix->offsets[row + 1]; at++)
                sums[matrix->indices[at]] +=
                    element(term->gradient, row, k) * dropped_entry(input, row, at);
        for (int64_t column = 0; column < matrix->columns; column++)
            element_set(term->weight_gradient, k, column, sums[column]);
        free(sums);
    }
}

static void ref_moments(Tensor out, const Moments *moments) {
    for (int64_t column = 0; column < out.columns; column++) {
        double mean = tensor_present(moments->mean) ? element(moments->mean, 0, column) : 0;
        double sums[2] = {0};
        for (int64_t row = 0; row < moments->input.rows; row++) {
            double centred = element(moments->input, row, column) - mean;
            double factor =
                tensor_present(moments->factor) ? element(moments->factor, row, column) : centred;
            sums[0] += factor;
            sums[1] += factor * centred;
        }
        element_set(out, 0, column, sums[0] * moments->scale);
        if (out.rows > 1)
            element_set(out, 1, column, sums[1] * moments->scale);
    }
}

static void ref_blend(Tensor out, float out_share, Tensor input, float input_share) {
    for (int64_t i = 0; i < out.columns; i++)
        element_set(out, 0, i, element(out, 0, i) * out_share + element(input, 0, i) * input_share);
}

typedef struct {
    double mean, deviation;
} Spread;

static Spread row_spread(Tensor input, int64_t row) {
    double mean = 0, variance = 0, count = (double)input.columns;
    for (int64_t column = 0; column < input.columns; column++)
        mean += element(input, row, column) / count;
    for (int64_t column = 0; column < input.columns; column++)
        variance += pow(element(input, row, column) - mean, 2) / count;
    return (Spread){mean, sqrt(variance + NORM_EPSILON)};
}

static Spread spread_at(const Norm *norm, int64_t column, Spread of_row) {
    if (!tensor_present(norm->mean))
        return of_row;
    return (Spread){element(norm->mean, 0, column),
                    sqrt(element(norm->variance, 0, column) + NORM_EPSILON)};
}

static double standardised(Tensor input, int64_t row, int64_t column, Spread spread) {
    return (element(input, row, column) - spread.mean) / spread.deviation;
}

static void ref_normalize(Tensor out, Tensor input, const Norm *norm, const Epilogue *epilogue) {
    for (int64_t row = 0; row < out.rows; row++) {
        Spread of_row = row_spread(input, row);
        for (int64_t column = 0; column < out.columns; column++) {
            double value = standardised(input, row, column, spread_at(norm, column, of_row));
            value = value * element(norm->weight, 0, column) + element(norm->bias, 0, column);
            element_epilogue(out, row, column, value, epilogue);
        }
    }
}

static void normalize_backward_row(Tensor input, int64_t row, const Norm *norm,
                                   const NormGradients *gradients) {
    Spread of_row = row_spread(input, row);
    double mean = 0, slope = 0, count = (double)input.columns;
    for (int64_t column = 0; column < input.columns; column++) {
        double scaled = element(gradients->rows, row, column) * element(norm->weight, 0, column);
        mean += scaled / count;
        slope += scaled * standardised(input, row, column, of_row) / count;
    }
    for (int64_t column = 0; column < input.columns; column++) {
        Spread spread = spread_at(norm, column, of_row);
        double weight = element(norm->weight, 0, column);
        if (tensor_present(norm->mean)) {
            mean = weight * element(gradients->moments, 0, column);
            slope = weight * element(gradients->moments, 1, column) / spread.deviation;
        }
        double rest = weight * element(gradients->rows, row, column) - mean -
                      slope * standardised(input, row, column, spread);
        element_set(gradients->rows, row, column, rest / spread.deviation);
    }
}

static void ref_normalize_backward(Tensor input, const Norm *norm, const NormGradients *gradients) {
    float *weight = gradients->weight.data;
    memset(weight, 0, (size_t)input.columns * sizeof(float));
    ref_moments(gradients->bias, &(Moments){.input = gradients->rows, .scale = 1});
    for (int64_t row = 0; row < input.rows; row++) {
        Spread of_row = row_spread(input, row);
        for (int64_t column = 0; column < input.columns; column++)
            weight[column] +=
                (float)(element(gradients->rows, row, column) *
                        standardised(input, row, column, spread_at(norm, column, of_row)));
        normalize_backward_row(input, row, norm, gradients);
    }
}

static int32_t first_largest(const float *values, int64_t count) {
    int32_t best = 0;
    for (int32_t i = 1; i < count; i++)
        if (values[i] > values[best])
            best = i;
    return best;
}

static double cross_entropy(const Loss *loss, int64_t row) {
    const float *logits = host_floats(loss->logits, row);
    int64_t classes = loss->logits.columns;
    int32_t label = *host_integers(loss->labels, row);
    double weight = label < 0 ? 0 : loss->scale * or_one(loss->weights.data, label);
    double largest = logits[first_largest(logits, classes)], total = 0;
    for (int64_t c = 0; c < classes; c++)
        total += exp(logits[c] - largest);
    double result = label < 0 ? 0 : weight * (log(total) + largest - logits[label]);
    for (int64_t c = 0; c < loss->gradient.columns; c++)
        element_set(loss->gradient, row, c,
                    label < 0 ? 0 : weight * (exp(logits[c] - largest) / total - (c == label)));
    return result;
}

static double binary_cross_entropy(const Loss *loss, int64_t row) {
    double result = 0;
    for (int64_t c = 0; c < loss->logits.columns; c++) {
        int8_t label = host_bytes(loss->labels, row)[c];
        double gradient = 0;
        if (label >= 0) {
            double sign = label > 0 ? -1 : 1;
            double weight = loss->scale * (label > 0 ? or_one(loss->weights.data, c) : 1);
            double error = sign * element(loss->logits, row, c);
            result += weight * (fmax(error, 0) + log1p(exp(-fabs(error))));
            gradient = weight * sign / (1 + exp(-error));
        }
        if (tensor_present(loss->gradient))
            element_set(loss->gradient, row, c, gradient);
    }
    return result;
}

static double regression_loss(const Loss *loss, int64_t row) {
    double result = 0;
    for (int64_t c = 0; c < loss->logits.columns; c++) {
        double target = element(loss->labels, row, c);
        double error = isnan(target) ? 0 : element(loss->logits, row, c) - target;
        double value = error * error, slope = 2 * error;
        if (loss->kind == LOSS_HUBER && fabs(error) <= 1) {
            value /= 2;
            slope /= 2;
        } else if (loss->kind != LOSS_MSE) {
            value = fabs(error) - (loss->kind == LOSS_HUBER ? 0.5 : 0);
            slope = (error > 0) - (error < 0);
        }
        result += loss->scale * value;
        if (tensor_present(loss->gradient))
            element_set(loss->gradient, row, c, loss->scale * slope);
    }
    return result;
}

static void ref_loss(const Loss *loss) {
    for (int64_t row = 0; row < loss->logits.rows; row++)
        *host_floats(loss->losses, row) =
            (float)(loss->labels.type == TYPE_I32   ? cross_entropy(loss, row)
                    : loss->labels.type == TYPE_F32 ? regression_loss(loss, row)
                                                    : binary_cross_entropy(loss, row));
}

static void ref_classify(Tensor out, Tensor logits, Tensor picks, Tensor thresholds) {
    for (int64_t row = 0; row < out.rows; row++) {
        const float *values = host_floats(logits, *host_integers(picks, row));
        if (out.type == TYPE_I32) {
            *host_integers(out, row) = first_largest(values, logits.columns);
            continue;
        }
        uint8_t *bits = (uint8_t *)host_bytes(out, row);
        memset(bits, 0, (size_t)out.columns);
        for (int64_t c = 0; c < logits.columns; c++)
            bits[c / 8] |=
                (uint8_t)((values[c] > (tensor_present(thresholds) ? element(thresholds, 0, c) : 0))
                          << (c % 8));
    }
}

static void ref_adam(const AdamStep *step) {
    float *values = step->values.data, *means = step->means.data, *squares = step->squares.data;
    double clipping = 1;
    if (tensor_present(step->square_norm) && !isfinite(element(step->square_norm, 0, 0)))
        return;
    if (tensor_present(step->square_norm))
        clipping =
            fmin(1, step->max_norm / (sqrt(element(step->square_norm, 0, 0)) + CLIP_EPSILON));
    for (int64_t i = 0; i < step->values.columns; i++) {
        double gradient =
            element(step->gradients, 0, i) * clipping + (double)step->decay * values[i];
        double mean = means[i] + step->beta1_rest * (gradient - means[i]);
        double square = squares[i] + step->beta2_rest * (gradient * gradient - squares[i]);
        means[i] = (float)mean;
        squares[i] = (float)square;
        values[i] =
            (float)((double)values[i] * step->shrink -
                    step->step * mean / (sqrt(square) * step->square_scale + step->epsilon));
    }
}

static void ref_copy_rows(Tensor out, Tensor input, const RowPairs *rows) {
    for (int64_t i = 0; i < rows->count; i++)
        for (int64_t column = 0; column < out.columns; column++)
            element_set(out, listed_row(rows->to, i), column,
                        element(input, listed_row(rows->from, i), column));
}

static void ref_sparse_adam(const SparseAdamStep *step) {
    if (tensor_present(step->square_norm) && !isfinite(element(step->square_norm, 0, 0)))
        return;
    for (int64_t i = 0; i < step->rows.count; i++) {
        int64_t row = listed_row(step->rows.from, i);
        for (int64_t column = 0; column < step->values.columns; column++) {
            double gradient = element(step->gradients, listed_row(step->rows.to, i), column) *
                              step->gradient_scale;
            if (!isfinite(gradient))
                continue;
            double mean = element(step->means, row, column),
                   square = element(step->squares, row, column);
            mean += step->beta1_rest * (gradient - mean);
            square += step->beta2_rest * (gradient * gradient - square);
            element_set(step->means, row, column, mean);
            element_set(step->squares, row, column, square);
            element_set(step->values, row, column,
                        element(step->values, row, column) -
                            step->step * mean / (sqrt(square) + step->epsilon));
        }
    }
}

static Levels row_levels(Tensor rows, int64_t row, int bits) {
    float lowest = INFINITY, highest = -INFINITY;
    for (int64_t column = 0; column < rows.columns; column++) {
        float value = (float)element(rows, row, column);
        if (!isfinite(value))
            return levels_spanning(0, INFINITY, bits);
        lowest = fminf(lowest, value);
        highest = fmaxf(highest, value);
    }
    return levels_spanning(lowest, highest, bits);
}

static void ref_pack(Tensor packed, Tensor rows, Quantisation quantisation) {
    int bits = quantisation.bits;
    for (int64_t row = 0; row < rows.rows; row++) {
        uint8_t *out = memset(host_row(packed, row), 0, (size_t)packed.columns);
        Levels levels = bits < 16 ? row_levels(rows, row, bits) : (Levels){0};
        if (bits < 16) {
            levels_store(out, levels);
            out += QUANTISATION_HEADER_BYTES;
        }
        for (int64_t column = 0; column < rows.columns; column++) {
            float value = (float)element(rows, row, column);
            uint32_t noise = quantisation_noise(random_at(quantisation.key, row), (uint32_t)column);
            uint32_t code = bits < 16 ? levels_choose(levels, bits, value, noise)
                                      : quantisation_narrow(value, noise);
            out[column * bits / 8] |= (uint8_t)(code << column * bits % 8);
            if (bits == 16)
                out[2 * column + 1] = (uint8_t)(code >> 8);
        }
    }
}

static void ref_unpack(Tensor rows, Tensor packed, int bits) {
    for (int64_t row = 0; row < rows.rows; row++)
        for (int64_t column = 0; column < rows.columns; column++)
            element_set(rows, row, column,
                        quantisation_unpack(host_row(packed, row), bits, column));
}

const Backend REF_BACKEND = {
    .device = "cpu",
    .kernels = "ref",
    .allocate = host_allocate,
    .release = host_release,
    .upload = host_upload,
    .download = host_download,
    .upload_rows = host_upload_rows,
    .map = ref_map,
    .copy_rows = ref_copy_rows,
    .spmm = ref_spmm,
    .linear = ref_linear,
    .linear_backward = ref_linear_backward,
    .sparse_linear = ref_sparse_linear,
    .sparse_linear_backward = ref_sparse_linear_backward,
    .moments = ref_moments,
    .blend = ref_blend,
    .normalize = ref_normalize,
    .normalize_backward = ref_normalize_backward,
    .maxima = ref_maxima,
    .maxima_backward = ref_maxima_backward,
    .share_maxima = ref_share_maxima,
    .attention_scores = ref_attention_scores,
    .attend = ref_attend,
    .attend_backward_targets = ref_attend_backward_targets,
    .attend_backward_sources = ref_attend_backward_sources,
    .attention_scores_backward = ref_attention_scores_backward,
    .raise_maximum = ref_raise_maximum,
    .pick_winners = ref_pick_winners,
    .thin = ref_thin,
    .add_degrees = ref_add_degrees,
    .average_features = ref_average_features,
    .pack = ref_pack,
    .unpack = ref_unpack,
    .measure_drift = ref_measure_drift,
    .pack_differences = ref_pack_differences,
    .add_differences = ref_add_differences,
    .loss = ref_loss,
    .classify = ref_classify,
    .confusion = host_count_confusion,
    .adam = ref_adam,
    .sparse_adam = ref_sparse_adam,
};
