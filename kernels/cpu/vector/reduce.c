/* Sums over rows. */
#include "kernels/cpu/vector/kernels.h"

void sums_flush(ColumnSums sums) {
    for (int64_t i = 0; i < sums.count; i++)
        sums.totals[i] += sums.run[i];
    memset(sums.run, 0, (size_t)sums.count * sizeof(float));
}

void sums_collect(Tensor out, const Team *team, int64_t first, double scale) {
    for (int64_t column = 0; column < out.columns; column++) {
        double sum = 0;
        for (int share = 0; share < team->threads; share++)
            sum += ((const double *)(void *)team_scratch(team, share))[first + column];
        host_floats(out, 0)[column] = (float)(sum * scale);
    }
}

enum { GROUP = 4 }; /* rows that are added to the run at once */

/* The input and the factor have this type, unless they are `mixed`. */
typedef struct {
    ElementType type;
    bool mixed, has_factor, both;
} Variant;

INLINE void add_group(float *run, const Moments *moments, int64_t first, int rows,
                      Variant variant) {
    const Tensor input = moments->input, factor = moments->factor;
    const float *mean = moments->mean.data;
    const int64_t width = round_up(input.columns, LANES);
    const void *inputs[GROUP], *factors[GROUP];
    UNROLL
    for (int i = 0; i < rows; i++) {
        inputs[i] = host_row(input, first + i);
        factors[i] = variant.has_factor ? host_row(factor, first + i) : NULL;
    }
    for (int64_t column = 0; column < width; column += LANES) {
        Vec centre = mean != NULL ? vec_load(mean + column) : (Vec){0};
        Vec sum = vec_load(run + column),
            product = variant.both ? vec_load(run + width + column) : (Vec){0};
        UNROLL
        for (int i = 0; i < rows; i++) {
            Vec centred = vec_load_as(variant.type, inputs[i], column) - centre;
            Vec value = variant.has_factor ? vec_load_as(variant.mixed ? factor.type : variant.type,
                                                         factors[i], column)
                                           : centred;
            sum += value;
            product += value * centred;
        }
        vec_store(run + column, sum);
        if (variant.both)
            vec_store(run + width + column, product);
    }
}

INLINE void add_rows(float *run, const Moments *moments, Variant variant) {
    int64_t row = 0;
    for (; row + GROUP <= moments->input.rows; row += GROUP)
        add_group(run, moments, row, GROUP, variant);
    for (; row < moments->input.rows; row++)
        add_group(run, moments, row, 1, variant);
}

INLINE void add_typed(float *run, const Moments *moments, bool both, ElementType type) {
    if (tensor_present(moments->factor))
        add_rows(run, moments, (Variant){type, moments->factor.type != type, true, both});
    else
        add_rows(run, moments, (Variant){type, false, false, both});
}

void sums_add_moments(ColumnSums sums, int64_t first, const Moments *moments, int64_t count) {
    WITH_CONSTANT_TYPE(moments->input.type, add_typed(sums.run + first, moments, count > 1, TYPE));
}

void cpu_moments(Tensor out, const Moments *moments) {
    int64_t rows = moments->input.rows, width = round_up(out.columns, LANES);
    Team team = team_gather(rows * width, sums_floats(out.rows * width));
#pragma omp parallel for num_threads(team.threads)
    for (int share = 0; share < team.threads; share++) {
        ColumnSums sums = sums_start(team_scratch(&team, share), out.rows * width);
        int64_t end = team_share(&team, share + 1, rows);
        for (int64_t first = team_share(&team, share, rows); first < end; first += SUMS_RUN_ROWS) {
            Moments run = *moments;
            run.input = tensor_rows(run.input, first, min_i64(SUMS_RUN_ROWS, end - first));
            run.factor = tensor_rows(run.factor, first, run.input.rows);
            sums_add_moments(sums, 0, &run, out.rows);
            sums_flush(sums);
        }
    }
    for (int64_t row = 0; row < out.rows; row++)
        sums_collect(tensor_rows(out, row, 1), &team, row * width, moments->scale);
}
