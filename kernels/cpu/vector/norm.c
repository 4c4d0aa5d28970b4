/* Layer norm and batch norm. A row's own statistics are made again whenever they are needed. */
#include <omp.h>

#include "kernels/cpu/vector/kernels.h"

enum { TILE_ROWS = 16 };

/* Writes (row - mean) / deviation in whole vectors, zero past the end. Returns 1 / deviation. */
INLINE float standardise_row(float *to, const float *row, int64_t columns) {
    Vec sums = {0}, squares = {0};
    for (int64_t i = 0; i < columns; i += LANES)
        sums += vec_keep(vec_first_lanes(columns - i), vec_load(row + i));
    float mean = vec_sum(sums) / (float)columns;
    for (int64_t i = 0; i < columns; i += LANES) {
        Vec centred = vec_keep(vec_first_lanes(columns - i), vec_load(row + i) - mean);
        vec_store(to + i, centred);
        squares += centred * centred;
    }
    float inverse = 1 / sqrtf(vec_sum(squares) / (float)columns + NORM_EPSILON);
    for (int64_t i = 0; i < columns; i += LANES)
        vec_store(to + i, vec_load(to + i) * inverse);
    return inverse;
}

INLINE void standardise_columns(float *to, const float *row, const Norm *norm,
                                const float *inverses) {
    for (int64_t i = 0; i < norm->mean.columns; i += LANES)
        vec_store(to + i, (vec_load(row + i) - vec_load(host_floats(norm->mean, 0) + i)) *
                              vec_load(inverses + i));
}

/* 1 / deviation of each column, where the norm has statistics. */
static void column_inverses(float *inverses, const Norm *norm) {
    for (int64_t i = 0; i < norm->variance.columns; i += LANES)
        vec_store(inverses + i,
                  1 / vec_sqrt(vec_load(host_floats(norm->variance, 0) + i) + NORM_EPSILON));
}

void cpu_normalize(Tensor out, Tensor input, const Norm *norm, const Epilogue *epilogue) {
    int64_t width = round_up(out.columns, LANES);
    int64_t tile_size = tile_floats(TILE_ROWS, out.columns);
    Team team = team_gather_sharing(2 * out.rows * width, tile_size, width);
    const float *weight = norm->weight.data, *bias = norm->bias.data;
    float *inverses = team.shared;
    column_inverses(inverses, norm);
#pragma omp parallel for num_threads(team.threads)
    for (int64_t first = 0; first < out.rows; first += TILE_ROWS) {
        Tensor tile = tile_at(team_scratch(&team, omp_get_thread_num()),
                              min_i64(TILE_ROWS, out.rows - first), out.columns);
        Tensor rows = tile_load(tensor_rows(input, first, tile.rows), tile.data);
        for (int64_t row = 0; row < tile.rows; row++) {
            float *to = host_floats(tile, row);
            if (tensor_present(norm->mean))
                standardise_columns(to, host_floats(rows, row), norm, inverses);
            else
                (void)standardise_row(to, host_floats(rows, row), out.columns);
            for (int64_t i = 0; i < width; i += LANES)
                vec_store(to + i, vec_load(to + i) * vec_load(weight + i) + vec_load(bias + i));
        }
        tile_epilogue(out, first, tile, epilogue);
    }
}

/* Each of these two turns a standardised row into the gradient of the input row. */

INLINE void undo_row(float *row, const float *gradient, const Norm *norm, float inverse) {
    int64_t columns = norm->weight.columns;
    const float *weight = norm->weight.data;
    Vec sums = {0}, products = {0};
    for (int64_t i = 0; i < columns; i += LANES) {
        Vec scaled =
            vec_keep(vec_first_lanes(columns - i), vec_load(gradient + i) * vec_load(weight + i));
        sums += scaled;
        products += scaled * vec_load(row + i);
    }
    float mean = vec_sum(sums) / (float)columns, slope = vec_sum(products) / (float)columns;
    for (int64_t i = 0; i < columns; i += LANES)
        vec_store(row + i, inverse * (vec_load(gradient + i) * vec_load(weight + i) - mean -
                                      slope * vec_load(row + i)));
}

INLINE void undo_columns(float *row, const float *gradient, const Norm *norm, Tensor moments,
                         const float *inverses) {
    for (int64_t i = 0; i < moments.columns; i += LANES) {
        Vec inverse = vec_load(inverses + i);
        Vec rest = vec_load(gradient + i) - vec_load(host_floats(moments, 0) + i) -
                   vec_load(row + i) * inverse * vec_load(host_floats(moments, 1) + i);
        vec_store(row + i, rest * inverse * vec_load(host_floats(norm->weight, 0) + i));
    }
}

void cpu_normalize_backward(Tensor input, const Norm *norm, const NormGradients *gradients) {
    int64_t width = round_up(input.columns, LANES), sums_end = sums_floats(2 * width);
    int64_t tile_size = tile_floats(SUMS_RUN_ROWS, input.columns);
    Team team = team_gather_sharing(4 * input.rows * width, sums_end + 2 * tile_size, width);
    float *inverses = team.shared;
    column_inverses(inverses, norm);
#pragma omp parallel for num_threads(team.threads)
    for (int share = 0; share < team.threads; share++) {
        ColumnSums sums = sums_start(team_scratch(&team, share), 2 * width);
        int64_t end = team_share(&team, share + 1, input.rows);
        for (int64_t first = team_share(&team, share, input.rows); first < end;
             first += SUMS_RUN_ROWS) {
            Tensor tile = tile_at(team_scratch(&team, share) + sums_end,
                                  min_i64(SUMS_RUN_ROWS, end - first), input.columns);
            Tensor rows = tile_load(tensor_rows(input, first, tile.rows), tile.data);
            Tensor of_results = tile_load(tensor_rows(gradients->rows, first, tile.rows),
                                          host_floats(tile, SUMS_RUN_ROWS));
            for (int64_t row = 0; row < tile.rows; row++) {
                const float *gradient = host_floats(of_results, row);
                float *to = host_floats(tile, row), inverse = 0;
                if (tensor_present(norm->mean))
                    standardise_columns(to, host_floats(rows, row), norm, inverses);
                else
                    inverse = standardise_row(to, host_floats(rows, row), input.columns);
                for (int64_t i = 0; i < width; i += LANES) {
                    float *run = sums.run + i;
                    vec_store(run, vec_load(run) + vec_load(gradient + i) * vec_load(to + i));
                    vec_store(run + width, vec_load(run + width) + vec_load(gradient + i));
                }
                if (tensor_present(norm->mean))
                    undo_columns(to, gradient, norm, gradients->moments, inverses);
                else
                    undo_row(to, gradient, norm, inverse);
            }
            sums_flush(sums);
            tile_epilogue(gradients->rows, first, tile, &PLAIN_EPILOGUE);
        }
    }
    sums_collect(gradients->weight, &team, 0, 1);
    sums_collect(gradients->bias, &team, width, 1);
}
