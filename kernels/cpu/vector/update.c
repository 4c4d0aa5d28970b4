/* Updates of parameters and running statistics, and the rows of tables. */
#include "kernels/cpu/vector/kernels.h"

void cpu_blend(Tensor out, float out_share, Tensor input, float input_share) {
    float *to = out.data;
    for (int64_t i = 0; i < out.columns; i++)
        to[i] = to[i] * out_share + host_floats(input, 0)[i] * input_share;
}

void cpu_adam(const AdamStep *step) {
    float *values = step->values.data, *means = step->means.data, *squares = step->squares.data;
    const float *gradients = step->gradients.data;
    int64_t count = step->values.columns;
    float clipping = 1;
    if (tensor_present(step->square_norm) && !isfinite(*host_floats(step->square_norm, 0)))
        return;
    if (tensor_present(step->square_norm))
        clipping =
            fminf(1, step->max_norm / (sqrtf(*host_floats(step->square_norm, 0)) + CLIP_EPSILON));
#pragma omp parallel for num_threads(team_gather(2 * count, 0).threads)
    for (int64_t i = 0; i < count; i += LANES) {
        Vec value = vec_load(values + i), mean = vec_load(means + i);
        Vec square = vec_load(squares + i);
        Vec gradient = vec_load(gradients + i) * clipping + step->decay * value;
        mean += step->beta1_rest * (gradient - mean);
        square += step->beta2_rest * (gradient * gradient - square);
        value = value * step->shrink -
                step->step * mean / (vec_sqrt(square) * step->square_scale + step->epsilon);
        vec_store_first(means + i, mean, count - i);
        vec_store_first(squares + i, square, count - i);
        vec_store_first(values + i, value, count - i);
    }
}

enum { ROWS_AHEAD = 10 };

INLINE void fetch_ahead(Tensor table, Tensor list, int64_t i, int64_t count) {
    if (i + ROWS_AHEAD >= count)
        return;
    const char *row = host_row(table, listed_row(list, i + ROWS_AHEAD));
    for (int64_t byte = 0; byte < table.columns * type_size(table.type); byte += 64)
        __builtin_prefetch(row + byte);
}

void cpu_copy_rows(Tensor out, Tensor input, const RowPairs *rows) {
#pragma omp parallel for schedule(dynamic, 1024)                                                   \
    num_threads(team_gather(rows->count *out.columns, 0).threads)
    for (int64_t i = 0; i < rows->count; i++) {
        fetch_ahead(input, rows->from, i, rows->count);
        const void *from = host_row(input, listed_row(rows->from, i));
        void *to = host_row(out, listed_row(rows->to, i));
        if (input.type == out.type)
            memcpy(to, from, (size_t)(out.columns * type_size(out.type)));
        for (int64_t at = 0; input.type != out.type && at < out.columns; at += LANES)
            vec_store_as(out.type, to, at, vec_load_as(input.type, from, at), out.columns - at);
    }
}

INLINE Vec where(Mask chosen, Vec value, Vec otherwise) {
    return (Vec)(((Mask)value & chosen) | ((Mask)otherwise & ~chosen));
}

void cpu_sparse_adam(const SparseAdamStep *step) {
    if (tensor_present(step->square_norm) && !isfinite(*host_floats(step->square_norm, 0)))
        return;
    int64_t count = step->rows.count, columns = step->values.columns;
#pragma omp parallel for schedule(dynamic, 1024)                                                   \
    num_threads(team_gather(2 * count * columns, 0).threads)
    for (int64_t i = 0; i < count; i++) {
        fetch_ahead(step->values, step->rows.from, i, count);
        fetch_ahead(step->means, step->rows.from, i, count);
        fetch_ahead(step->squares, step->rows.from, i, count);
        int64_t row = listed_row(step->rows.from, i);
        float *values = host_floats(step->values, row), *means = host_floats(step->means, row);
        float *squares = host_floats(step->squares, row);
        const void *gradients = host_row(step->gradients, listed_row(step->rows.to, i));
        for (int64_t at = 0; at < columns; at += LANES) {
            Vec gradient = vec_load_as(step->gradients.type, gradients, at) * step->gradient_scale;
            Mask is_finite = ((Mask)gradient & INT32_MAX) < 0x7f800000;
            Vec value = vec_load(values + at), mean = vec_load(means + at),
                square = vec_load(squares + at);
            mean = where(is_finite, mean + step->beta1_rest * (gradient - mean), mean);
            square = where(is_finite, square + step->beta2_rest * (gradient * gradient - square),
                           square);
            value = where(is_finite, value - step->step * mean / (vec_sqrt(square) + step->epsilon),
                          value);
            vec_store_first(means + at, mean, columns - at);
            vec_store_first(squares + at, square, columns - at);
            vec_store_first(values + at, value, columns - at);
        }
    }
}
