/* Sums over rows. */
#include "kernels/cpu/vector/kernels.h"

/* Summed in single precision, before the total takes them in double. */
enum { RUN_ROWS = 64 };

void cpu_column_sum(Tensor out, Tensor input) {
    int64_t width = round_up(input.columns, LANES);
    Team team = team_gather(input.rows * width, 3 * width);
#pragma omp parallel for num_threads(team.threads)
    for (int share = 0; share < team.threads; share++) {
        double *totals = (void *)team_scratch(&team, share);
        float *run = team_scratch(&team, share) + 2 * width;
        memset(totals, 0, (size_t)width * sizeof(double));
        int64_t end = team_share(&team, share + 1, input.rows);
        for (int64_t first = team_share(&team, share, input.rows); first < end; first += RUN_ROWS) {
            memset(run, 0, (size_t)width * sizeof(float));
            for (int64_t row = first; row < min_i64(first + RUN_ROWS, end); row++)
                for (int64_t column = 0; column < width; column += LANES)
                    vec_store(run + column,
                              vec_load(run + column) + vec_load(host_floats(input, row) + column));
            for (int64_t column = 0; column < input.columns; column++)
                totals[column] += run[column];
        }
    }
    for (int64_t column = 0; column < input.columns; column++) {
        double sum = 0;
        for (int share = 0; share < team.threads; share++)
            sum += ((const double *)(void *)team_scratch(&team, share))[column];
        host_floats(out, 0)[column] = (float)sum;
    }
}
