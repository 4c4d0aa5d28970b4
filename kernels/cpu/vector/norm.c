/* Layer norm and batch norm. A row's own statistics are made again whenever they are needed. Rows
 * go in groups of four, since those statistics end in a long chain of dependent steps. */
#include <omp.h>

#include "kernels/cpu/vector/kernels.h"

enum { GROUP = 4, TILE_ROWS = 32 };

/* Past the end of a tile, its last row stands in. */
typedef struct {
    const float *of[GROUP];
} Group;

INLINE Group group_at(Tensor tile, int64_t first) {
    Group rows;
    UNROLL
    for (int i = 0; i < GROUP; i++)
        rows.of[i] = host_floats(tile, min_i64(first + i, tile.rows - 1));
    return rows;
}

INLINE Quad group_means(const Vec *sums, int64_t columns) {
    return vec_sums(sums[0], sums[1], sums[2], sums[3]) / (float)columns;
}

/* The means and 1 / deviation: of each row of a group or, where the norm has statistics, of each
 * column. */
typedef struct {
    Quad row_means, row_inverses;
    const float *column_means, *column_inverses;
} Spread;

INLINE void measure_rows(Spread *spread, Group rows, int64_t columns) {
    Vec sums[GROUP] = {0}, squares[GROUP] = {0};
    for (int64_t at = 0; at < columns; at += LANES) {
        UNROLL
        for (int i = 0; i < GROUP; i++)
            sums[i] += vec_keep(vec_first_lanes(columns - at), vec_load(rows.of[i] + at));
    }
    spread->row_means = group_means(sums, columns);
    for (int64_t at = 0; at < columns; at += LANES) {
        UNROLL
        for (int i = 0; i < GROUP; i++) {
            Vec centred = vec_keep(vec_first_lanes(columns - at),
                                   vec_load(rows.of[i] + at) - spread->row_means[i]);
            squares[i] += centred * centred;
        }
    }
    Quad variances = group_means(squares, columns) + NORM_EPSILON;
    UNROLL
    for (int i = 0; i < GROUP; i++)
        variances[i] = sqrtf(variances[i]);
    spread->row_inverses = 1 / variances;
}

/* `inverses` is scratch for a row. */
static Spread measure_columns(const Norm *norm, float *inverses) {
    for (int64_t i = 0; i < norm->variance.columns; i += LANES)
        vec_store(inverses + i,
                  1 / vec_sqrt(vec_load(host_floats(norm->variance, 0) + i) + NORM_EPSILON));
    return (Spread){.column_means = norm->mean.data, .column_inverses = inverses};
}

INLINE void standardise(Vec values[GROUP], Group rows, int64_t at, const Spread *spread,
                        bool by_rows) {
    UNROLL
    for (int i = 0; i < GROUP; i++) {
        Vec value = vec_load(rows.of[i] + at);
        values[i] = by_rows ? (value - spread->row_means[i]) * spread->row_inverses[i]
                            : (value - vec_load(spread->column_means + at)) *
                                  vec_load(spread->column_inverses + at);
    }
}

/* The tile has room for whole groups, and may be `input`. */
INLINE void normalize_tile(Tensor tile, Tensor input, const Norm *norm, Spread spread,
                           bool by_rows) {
    const float *weight = norm->weight.data, *bias = norm->bias.data;
    for (int64_t first = 0; first < tile.rows; first += GROUP) {
        Group rows = group_at(input, first);
        if (by_rows)
            measure_rows(&spread, rows, tile.columns);
        for (int64_t at = 0; at < tile.columns; at += LANES) {
            Vec values[GROUP], scale = vec_load(weight + at), shift = vec_load(bias + at);
            standardise(values, rows, at, &spread, by_rows);
            UNROLL
            for (int i = 0; i < GROUP; i++)
                vec_store(host_floats(tile, first + i) + at, values[i] * scale + shift);
        }
    }
}

void cpu_normalize(Tensor out, Tensor input, const Norm *norm, const Epilogue *epilogue) {
    int64_t width = round_up(out.columns, LANES);
    Team team =
        team_gather_sharing(2 * out.rows * width, tile_floats(TILE_ROWS, out.columns), width);
    Spread spread = measure_columns(norm, team.shared);
#pragma omp parallel for num_threads(team.threads)
    for (int64_t first = 0; first < out.rows; first += TILE_ROWS) {
        Tensor tile = tile_at(team_scratch(&team, omp_get_thread_num()),
                              min_i64(TILE_ROWS, out.rows - first), out.columns);
        Tensor rows = tile_load(tensor_rows(input, first, tile.rows), tile.data);
        if (tensor_present(norm->mean))
            normalize_tile(tile, rows, norm, spread, false);
        else
            normalize_tile(tile, rows, norm, spread, true);
        tile_epilogue(out, first, tile, epilogue);
    }
}

/* Backward */

typedef struct {
    Tensor input, rows; /* as floats; the rows' gradients become those of the input */
    const float *weight;
    const float *means, *slopes; /* the gradients' moments, where the norm has statistics */
    float *of_weight, *of_bias;  /* sums over the rows so far */
} Backward;

/* The means of the weighted gradient, and of that times the standardised row. */
INLINE void measure_gradients(Quad *means, Quad *slopes, const Backward *job, Group rows,
                              Group gradients, const Spread *spread) {
    Vec sums[GROUP] = {0}, products[GROUP] = {0};
    for (int64_t at = 0; at < job->rows.columns; at += LANES) {
        Mask within = vec_first_lanes(job->rows.columns - at);
        Vec values[GROUP];
        standardise(values, rows, at, spread, true);
        UNROLL
        for (int i = 0; i < GROUP; i++) {
            Vec scaled =
                vec_keep(within, vec_load(gradients.of[i] + at) * vec_load(job->weight + at));
            sums[i] += scaled;
            products[i] += scaled * vec_keep(within, values[i]);
        }
    }
    *means = group_means(sums, job->rows.columns);
    *slopes = group_means(products, job->rows.columns);
}

INLINE void undo_group(const Backward *job, int64_t first, int64_t count, Spread spread,
                       bool by_rows) {
    Group rows = group_at(job->input, first), gradients = group_at(job->rows, first);
    Quad means = {0}, slopes = {0};
    if (by_rows) {
        measure_rows(&spread, rows, job->rows.columns);
        measure_gradients(&means, &slopes, job, rows, gradients, &spread);
    }
    for (int64_t at = 0; at < job->rows.columns; at += LANES) {
        Vec values[GROUP], weight = vec_load(job->weight + at);
        Vec of_weight = vec_load(job->of_weight + at), of_bias = vec_load(job->of_bias + at);
        standardise(values, rows, at, &spread, by_rows);
        UNROLL
        for (int i = 0; i < count; i++) {
            Vec gradient = vec_load(gradients.of[i] + at), result;
            of_weight += gradient * values[i];
            of_bias += gradient;
            if (by_rows) {
                result =
                    (gradient * weight - means[i] - slopes[i] * values[i]) * spread.row_inverses[i];
            } else {
                Vec inverse = vec_load(spread.column_inverses + at);
                result = (gradient - vec_load(job->means + at) -
                          values[i] * inverse * vec_load(job->slopes + at)) *
                         inverse * weight;
            }
            vec_store_first(host_floats(job->rows, first + i) + at, result, job->rows.columns - at);
        }
        vec_store(job->of_weight + at, of_weight);
        vec_store(job->of_bias + at, of_bias);
    }
}

INLINE void undo_tile(Backward job, Spread spread, bool by_rows) {
    int64_t first = 0;
    for (; first + GROUP <= job.rows.rows; first += GROUP)
        undo_group(&job, first, GROUP, spread, by_rows);
    for (; first < job.rows.rows; first++)
        undo_group(&job, first, 1, spread, by_rows);
}

void cpu_normalize_backward(Tensor input, const Norm *norm, const NormGradients *gradients) {
    int64_t width = round_up(input.columns, LANES), sums_end = sums_floats(2 * width);
    int64_t tile_size = tile_floats(SUMS_RUN_ROWS, input.columns);
    Team team = team_gather_sharing(4 * input.rows * width, sums_end + 2 * tile_size, width);
    Spread spread = measure_columns(norm, team.shared);
#pragma omp parallel for num_threads(team.threads)
    for (int share = 0; share < team.threads; share++) {
        float *tiles = team_scratch(&team, share) + sums_end;
        ColumnSums sums = sums_start(team_scratch(&team, share), 2 * width);
        int64_t end = team_share(&team, share + 1, input.rows);
        for (int64_t first = team_share(&team, share, input.rows); first < end;
             first += SUMS_RUN_ROWS) {
            int64_t count = min_i64(SUMS_RUN_ROWS, end - first);
            Tensor rows = tile_load(tensor_rows(gradients->rows, first, count), tiles);
            Backward job = {.input = tile_load(tensor_rows(input, first, count), tiles + tile_size),
                            .rows = rows,
                            .weight = norm->weight.data,
                            .means = gradients->moments.data,
                            .slopes = tensor_address(gradients->moments, 1, 0),
                            .of_weight = sums.run,
                            .of_bias = sums.run + width};
            if (tensor_present(norm->mean))
                undo_tile(job, spread, false);
            else
                undo_tile(job, spread, true);
            sums_flush(sums);
            if (gradients->rows.type != TYPE_F32)
                tile_epilogue(gradients->rows, first, rows, &PLAIN_EPILOGUE);
        }
    }
    sums_collect(gradients->weight, &team, 0, 1);
    sums_collect(gradients->bias, &team, width, 1);
}
