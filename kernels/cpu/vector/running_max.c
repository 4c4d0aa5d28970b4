/* An elementwise maximum of several tensors, and its gradient. */
#include <omp.h>

#include "kernels/cpu/vector/kernels.h"

enum { TILE_ROWS = 16 };

void cpu_raise_maximum(const RunningMax *maximum, Tensor input) {
    const Tensor values = maximum->values, winners = maximum->winners;
    const bool begins = maximum->number == 0;
    const Vec number = vec_all((float)maximum->number);
#pragma omp parallel for num_threads(team_gather(input.rows *input.columns, 0).threads)
    for (int64_t row = 0; row < input.rows; row++) {
        void *largest = host_row(values, row);
        for (int64_t column = 0; column < input.columns; column += LANES) {
            Vec value = vec_load_as(input.type, host_row(input, row), column);
            Vec old = begins ? value : vec_load_as(values.type, largest, column);
            /* NOLINTNEXTLINE(misc-redundant-expression): it finds NaN */
            Mask stays = (value <= old) | (old != old);
            vec_store_as(values.type, largest, column, vec_select(stays, old, value),
                         input.columns - column);
            if (!tensor_present(winners))
                continue;
            float *winner = host_floats(winners, row) + column;
            vec_store_first(winner, begins ? number : vec_select(stays, vec_load(winner), number),
                            input.columns - column);
        }
    }
}

void cpu_pick_winners(Tensor out, const RunningMax *maximum, const Epilogue *epilogue) {
    const Tensor values = maximum->values, winners = maximum->winners;
    const Vec number = vec_all((float)maximum->number);
    Team team = team_gather(out.rows * out.columns, tile_floats(TILE_ROWS, out.columns));
#pragma omp parallel for num_threads(team.threads)
    for (int64_t first = 0; first < out.rows; first += TILE_ROWS) {
        Tensor tile = tile_at(team_scratch(&team, omp_get_thread_num()),
                              min_i64(TILE_ROWS, out.rows - first), out.columns);
        for (int64_t i = 0; i < tile.rows; i++)
            for (int64_t column = 0; column < out.columns; column += LANES)
                vec_store(host_floats(tile, i) + column,
                          vec_keep(vec_load(host_floats(winners, first + i) + column) == number,
                                   vec_load_as(values.type, host_row(values, first + i), column)));
        tile_epilogue(out, first, tile, epilogue);
    }
}
