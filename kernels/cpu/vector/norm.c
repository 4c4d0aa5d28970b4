/* Layer norm and batch norm. A row's own statistics are made again whenever they are needed. Rows
 * go in groups of four, since those statistics end in a long chain of dependent steps. */
#include "kernels/cpu/vector/norm.h"

#include <omp.h>

#include "kernels/cpu/vector/kernels.h"

enum { GROUP = 4 };

/* The constants of a loop. Rows are `whole` where they end with a vector. */
typedef struct {
    bool by_rows, whole;
} Variant;

#define WITH_CONSTANT_VARIANT(norm, columns, call)                                                 \
    do {                                                                                           \
        if (tensor_present((norm)->mean)) {                                                        \
            const Variant VARIANT = {false, false};                                                \
            call;                                                                                  \
        } else if ((columns) % LANES == 0) {                                                       \
            const Variant VARIANT = {true, true};                                                  \
            call;                                                                                  \
        } else {                                                                                   \
            const Variant VARIANT = {true, false};                                                 \
            call;                                                                                  \
        }                                                                                          \
    } while (0)

/* A row's vector, of which `left` columns remain. */
INLINE Vec within_row(Vec value, int64_t left, Variant variant) {
    return variant.whole ? value : vec_keep(vec_first_lanes(left), value);
}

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

INLINE void measure_rows(Spread *spread, Group rows, int64_t columns, Variant variant) {
    Vec sums[GROUP] = {0}, squares[GROUP] = {0};
    for (int64_t at = 0; at < columns; at += LANES) {
        UNROLL
        for (int i = 0; i < GROUP; i++)
            sums[i] += within_row(vec_load(rows.of[i] + at), columns - at, variant);
    }
    spread->row_means = group_means(sums, columns);
    for (int64_t at = 0; at < columns; at += LANES) {
        UNROLL
        for (int i = 0; i < GROUP; i++) {
            Vec centred =
                within_row(vec_load(rows.of[i] + at) - spread->row_means[i], columns - at, variant);
            squares[i] += centred * centred;
        }
    }
    Quad variances = group_means(squares, columns) + NORM_EPSILON;
    UNROLL
    for (int i = 0; i < GROUP; i++)
        variances[i] = sqrtf(variances[i]);
    spread->row_inverses = 1 / variances;
}

void norm_invert(float *inverses, const Norm *norm) {
    for (int64_t i = 0; i < norm->variance.columns; i += LANES)
        vec_store(inverses + i,
                  1 / vec_sqrt(vec_load(host_floats(norm->variance, 0) + i) + NORM_EPSILON));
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
                           Variant variant) {
    const float *weight = norm->weight.data, *bias = norm->bias.data;
    for (int64_t first = 0; first < tile.rows; first += GROUP) {
        Group rows = group_at(input, first);
        if (variant.by_rows)
            measure_rows(&spread, rows, tile.columns, variant);
        for (int64_t at = 0; at < tile.columns; at += LANES) {
            Vec values[GROUP], scale = vec_load(weight + at), shift = vec_load(bias + at);
            standardise(values, rows, at, &spread, variant.by_rows);
            UNROLL
            for (int i = 0; i < GROUP; i++)
                vec_store(host_floats(tile, first + i) + at, values[i] * scale + shift);
        }
    }
}

void norm_rows(Tensor out, int64_t first, Tensor rows, const Norm *norm, const float *inverses,
               const Epilogue *epilogue, float *scratch) {
    Spread spread = {.column_means = norm->mean.data, .column_inverses = inverses};
    for (int64_t done = 0; done < rows.rows; done += NORM_TILE_ROWS) {
        Tensor tile = tile_at(scratch, min_i64(NORM_TILE_ROWS, rows.rows - done), out.columns);
        Tensor input = tile_load(tensor_rows(rows, done, tile.rows), scratch);
        WITH_CONSTANT_VARIANT(norm, out.columns,
                              normalize_tile(tile, input, norm, spread, VARIANT));
        tile_epilogue(out, first + done, tile, epilogue);
    }
}

void cpu_normalize(Tensor out, Tensor input, const Norm *norm, const Epilogue *epilogue) {
    int64_t width = round_up(out.columns, LANES);
    Team team =
        team_gather_sharing(2 * out.rows * width, tile_floats(NORM_TILE_ROWS, out.columns), width);
    norm_invert(team.shared, norm);
#pragma omp parallel for num_threads(team.threads)
    for (int share = 0; share < team.threads; share++) {
        int64_t first = team_share(&team, share, out.rows);
        int64_t count = team_share(&team, share + 1, out.rows) - first;
        norm_rows(out, first, tensor_rows(input, first, count), norm, team.shared, epilogue,
                  team_scratch(&team, share));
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
                              Group gradients, const Spread *spread, Variant variant) {
    Vec sums[GROUP] = {0}, products[GROUP] = {0};
    for (int64_t at = 0; at < job->rows.columns; at += LANES) {
        int64_t left = job->rows.columns - at;
        Vec values[GROUP];
        standardise(values, rows, at, spread, true);
        UNROLL
        for (int i = 0; i < GROUP; i++) {
            Vec scaled = within_row(vec_load(gradients.of[i] + at) * vec_load(job->weight + at),
                                    left, variant);
            sums[i] += scaled;
            products[i] += scaled * within_row(values[i], left, variant);
        }
    }
    *means = group_means(sums, job->rows.columns);
    *slopes = group_means(products, job->rows.columns);
}

INLINE void undo_group(const Backward *job, int64_t first, int64_t count, Spread spread,
                       Variant variant) {
    Group rows = group_at(job->input, first), gradients = group_at(job->rows, first);
    Quad means = {0}, slopes = {0};
    if (variant.by_rows) {
        measure_rows(&spread, rows, job->rows.columns, variant);
        measure_gradients(&means, &slopes, job, rows, gradients, &spread, variant);
    }
    for (int64_t at = 0; at < job->rows.columns; at += LANES) {
        Vec values[GROUP], weight = vec_load(job->weight + at);
        Vec of_weight = vec_load(job->of_weight + at), of_bias = vec_load(job->of_bias + at);
        standardise(values, rows, at, &spread, variant.by_rows);
        UNROLL
        for (int i = 0; i < count; i++) {
            Vec gradient = vec_load(gradients.of[i] + at), result;
            of_weight += gradient * values[i];
            of_bias += gradient;
            if (variant.by_rows) {
                result =
                    (gradient * weight - means[i] - slopes[i] * values[i]) * spread.row_inverses[i];
            } else {
                Vec inverse = vec_load(spread.column_inverses + at);
                result = (gradient - vec_load(job->means + at) -
                          values[i] * inverse * vec_load(job->slopes + at)) *
                         inverse * weight;
            }
            vec_store_first(host_floats(job->rows, first + i) + at, result,
                            variant.whole ? LANES : job->rows.columns - at);
        }
        vec_store(job->of_weight + at, of_weight);
        vec_store(job->of_bias + at, of_bias);
    }
}

INLINE void undo_tile(Backward job, Spread spread, Variant variant) {
    int64_t first = 0;
    for (; first + GROUP <= job.rows.rows; first += GROUP)
        undo_group(&job, first, GROUP, spread, variant);
    for (; first < job.rows.rows; first++)
        undo_group(&job, first, 1, spread, variant);
}

void norm_rows_backward(Tensor input, const Norm *norm, const float *inverses,
                        const NormGradients *gradients, float *run, float *scratch) {
    Spread spread = {.column_means = norm->mean.data, .column_inverses = inverses};
    for (int64_t first = 0; first < input.rows; first += NORM_TILE_ROWS) {
        int64_t count = min_i64(NORM_TILE_ROWS, input.rows - first);
        Backward job = {.input = tile_load(tensor_rows(input, first, count), scratch),
                        .rows = tile_load(tensor_rows(gradients->rows, first, count),
                                          scratch + tile_floats(NORM_TILE_ROWS, input.columns)),
                        .weight = norm->weight.data,
                        .means = gradients->moments.data,
                        .slopes = tensor_address(gradients->moments, 1, 0),
                        .of_weight = run,
                        .of_bias = run + round_up(input.columns, LANES)};
        WITH_CONSTANT_VARIANT(norm, input.columns, undo_tile(job, spread, VARIANT));
        if (gradients->rows.type != TYPE_F32)
            tile_epilogue(tensor_rows(gradients->rows, first, count), 0, job.rows, &PLAIN_EPILOGUE);
    }
}

void cpu_normalize_backward(Tensor input, const Norm *norm, const NormGradients *gradients) {
    int64_t width = round_up(input.columns, LANES), sums_end = sums_floats(2 * width);
    Team team = team_gather_sharing(
        4 * input.rows * width, sums_end + 2 * tile_floats(NORM_TILE_ROWS, input.columns), width);
    norm_invert(team.shared, norm);
#pragma omp parallel for num_threads(team.threads)
    for (int share = 0; share < team.threads; share++) {
        ColumnSums sums = sums_start(team_scratch(&team, share), 2 * width);
        int64_t end = team_share(&team, share + 1, input.rows);
        for (int64_t first = team_share(&team, share, input.rows); first < end;
             first += SUMS_RUN_ROWS) {
            NormGradients run = *gradients;
            run.rows = tensor_rows(run.rows, first, min_i64(SUMS_RUN_ROWS, end - first));
            norm_rows_backward(tensor_rows(input, first, run.rows.rows), norm, team.shared, &run,
                               sums.run, team_scratch(&team, share) + sums_end);
            sums_flush(sums);
        }
    }
    sums_collect(gradients->weight, &team, 0, 1);
    sums_collect(gradients->bias, &team, width, 1);
}
