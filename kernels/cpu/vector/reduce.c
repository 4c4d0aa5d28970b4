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

INLINE void add_moments(float *run, const Moments *moments, int64_t row, int64_t width, bool both) {
    const float *mean = moments->mean.data;
    const void *input = host_row(moments->input, row),
               *factor = tensor_address(moments->factor, row, 0);
    for (int64_t column = 0; column < width; column += LANES) {
        Vec centred = vec_load_as(moments->input.type, input, column);
        if (mean != NULL)
            centred -= vec_load(mean + column);
        Vec first = factor != NULL ? vec_load_as(moments->factor.type, factor, column) : centred;
        vec_store(run + column, vec_load(run + column) + first);
        if (both)
            vec_store(run + width + column, vec_load(run + width + column) + first * centred);
    }
}

void sums_add_rows(ColumnSums sums, int64_t first, Tensor rows) {
    const Moments plain = {.input = rows};
    for (int64_t row = 0; row < rows.rows; row++)
        add_moments(sums.run + first, &plain, row, round_up(rows.columns, LANES), false);
}

void cpu_moments(Tensor out, const Moments *moments) {
    int64_t rows = moments->input.rows, width = round_up(out.columns, LANES);
    Team team = team_gather(rows * width, sums_floats(out.rows * width));
#pragma omp parallel for num_threads(team.threads)
    for (int share = 0; share < team.threads; share++) {
        ColumnSums sums = sums_start(team_scratch(&team, share), out.rows * width);
        int64_t end = team_share(&team, share + 1, rows);
        for (int64_t first = team_share(&team, share, rows); first < end; first += SUMS_RUN_ROWS) {
            for (int64_t row = first; row < min_i64(first + SUMS_RUN_ROWS, end); row++)
                add_moments(sums.run, moments, row, width, out.rows > 1);
            sums_flush(sums);
        }
    }
    for (int64_t row = 0; row < out.rows; row++)
        sums_collect(tensor_rows(out, row, 1), &team, row * width, moments->scale);
}
