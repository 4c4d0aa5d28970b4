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

enum { ROWS_AHEAD = 6 };

/* So many bytes have left the caches before they are read again. */
enum { STREAMED_COPY_BYTES = 16 << 20 };

INLINE const char *row_ahead(Tensor table, Tensor list, int64_t i, int64_t count) {
    return host_row(table, listed_row(list, min_i64(i + ROWS_AHEAD, count - 1)));
}

/* Prefetches the row `soon` at the same pace. */
INLINE void copy_bytes(char *to, const char *from, const char *soon, int64_t bytes, bool streams) {
    int64_t at = 0;
    for (; at + (int64_t)sizeof(Vec) <= bytes; at += sizeof(Vec)) {
        __builtin_prefetch(soon + at);
        Vec value = vec_load((const float *)(from + at));
        if (streams)
            vec_stream((float *)(to + at), value);
        else
            vec_store((float *)(to + at), value);
    }
    if (at < bytes) {
        __builtin_prefetch(soon + bytes - 1);
        memcpy(to + at, from + at, (size_t)(bytes - at));
    }
}

void cpu_copy_rows(Tensor out, Tensor input, const RowPairs *rows) {
    const RowPairs pairs = *rows;
    const int64_t bytes = out.columns * type_size(out.type);
    const bool streams = pairs.count * bytes >= STREAMED_COPY_BYTES && bytes % 64 == 0 &&
                         tensor_row_bytes(out) % 64 == 0 && (uintptr_t)out.data % 64 == 0;
#pragma omp parallel num_threads(team_gather(pairs.count *out.columns, 0).threads)
    {
#pragma omp for schedule(dynamic, 1024) nowait
        for (int64_t i = 0; i < pairs.count; i++) {
            const void *from = host_row(input, listed_row(pairs.from, i));
            const char *soon = row_ahead(input, pairs.from, i, pairs.count);
            void *to = host_row(out, listed_row(pairs.to, i));
            if (input.type == out.type)
                copy_bytes(to, from, soon, bytes, streams);
            for (int64_t at = 0; input.type != out.type && at < out.columns; at += LANES) {
                __builtin_prefetch(soon + at * type_size(input.type));
                vec_store_as(out.type, to, at, vec_load_as(input.type, from, at), out.columns - at);
            }
        }
        vec_stream_end();
    }
}

INLINE Vec where(Mask chosen, Vec value, Vec otherwise) {
    return (Vec)(((Mask)value & chosen) | ((Mask)otherwise & ~chosen));
}

/* The step comes by value, or each store would have its numbers read again. */
INLINE void update_rows(SparseAdamStep step, int64_t first, int64_t end, ElementType type) {
    const int64_t count = step.rows.count, columns = step.values.columns;
    for (int64_t i = first; i < end; i++) {
        int64_t row = listed_row(step.rows.from, i);
        float *values = host_floats(step.values, row), *means = host_floats(step.means, row);
        float *squares = host_floats(step.squares, row);
        const void *gradients = host_row(step.gradients, listed_row(step.rows.to, i));
        const char *soon[] = {row_ahead(step.values, step.rows.from, i, count),
                              row_ahead(step.means, step.rows.from, i, count),
                              row_ahead(step.squares, step.rows.from, i, count)};
        const char *gradients_soon = row_ahead(step.gradients, step.rows.to, i, count);
        for (int64_t at = 0; at < columns; at += LANES) {
            UNROLL
            for (int table = 0; table < COUNT_OF(soon); table++)
                __builtin_prefetch(soon[table] + at * type_size(TYPE_F32));
            __builtin_prefetch(gradients_soon + at * type_size(type));
            Vec gradient = vec_load_as(type, gradients, at) * step.gradient_scale;
            Mask is_finite = ((Mask)gradient & INT32_MAX) < 0x7f800000;
            Vec value = vec_load(values + at), mean = vec_load(means + at),
                square = vec_load(squares + at);
            mean = where(is_finite, mean + step.beta1_rest * (gradient - mean), mean);
            square =
                where(is_finite, square + step.beta2_rest * (gradient * gradient - square), square);
            value = where(is_finite, value - step.step * mean / (vec_sqrt(square) + step.epsilon),
                          value);
            vec_store_first(means + at, mean, columns - at);
            vec_store_first(squares + at, square, columns - at);
            vec_store_first(values + at, value, columns - at);
        }
    }
}

void cpu_sparse_adam(const SparseAdamStep *step) {
    enum { ROWS_TOGETHER = 512 };
    if (tensor_present(step->square_norm) && !isfinite(*host_floats(step->square_norm, 0)))
        return;
    int64_t count = step->rows.count;
#pragma omp parallel for schedule(dynamic)                                                         \
    num_threads(team_gather(2 * count * step->values.columns, 0).threads)
    for (int64_t first = 0; first < count; first += ROWS_TOGETHER)
        WITH_CONSTANT_TYPE(step->gradients.type,
                           update_rows(*step, first, min_i64(first + ROWS_TOGETHER, count), TYPE));
}
