/* Sparse times dense. A row's sum stays in registers while its sources are gathered. */
#include <omp.h>

#include "kernels/cpu/vector/kernels.h"

enum {
    PANEL_VECTORS = REGISTERS / 2,
    TILE_ROWS = 16,
    CHUNK_ROWS = 8 * TILE_ROWS, /* what a thread takes at a time */
    LINES_AHEAD = 64,           /* how far the prefetches lead */
};

/* `vectors` vectors of each row of the tile, from `column` on. */
INLINE void gather_panel(Tensor tile, const Sparse *matrix, int64_t first, Tensor input,
                         int64_t column, ElementType type, int vectors) {
    const int lines = (int)divide_up(type_size(type) * vectors * LANES, 64);
    const int64_t ahead = LINES_AHEAD / (lines < 4 ? 4 : lines);
    const int64_t last = sparse_entries(matrix) - 1;
    const int32_t *indices = matrix->indices;
    const float *values = matrix->values, *column_scale = matrix->column_scale;
    const char *panel = tensor_address(input, 0, column);
    const int64_t row_bytes = tensor_row_bytes(input);
    for (int64_t row = first; row < first + tile.rows; row++) {
        Vec sums[PANEL_VECTORS] = {0};
        for (int64_t at = matrix->offsets[row]; at < matrix->offsets[row + 1]; at++) {
            const char *soon = panel + indices[min_i64(at + ahead, last)] * row_bytes;
            UNROLL
            for (int line = 0; line < lines; line++)
                __builtin_prefetch(soon + (int64_t)64 * line);
            const void *source = opaque(panel + indices[at] * row_bytes);
            float weight = column_scale != NULL ? column_scale[indices[at]] : 1;
            if (values != NULL)
                weight *= values[at];
            UNROLL
            for (int v = 0; v < vectors; v++)
                sums[v] += weight * vec_load_as(type, source, (int64_t)v * LANES);
        }
        float scale = matrix->row_scale != NULL ? matrix->row_scale[row] : 1;
        float *to = host_floats(tile, row - first) + column;
        UNROLL
        for (int v = 0; v < vectors; v++)
            vec_store(to + (int64_t)v * LANES, sums[v] * scale);
    }
}

static void gather_tile(Tensor tile, const Sparse *matrix, int64_t first, Tensor input) {
    int64_t vectors = divide_up(tile.columns, LANES);
    int64_t panels = divide_up(vectors, PANEL_VECTORS);
    for (int64_t panel = 0; panel < panels; panel++) {
        int64_t start = vectors * panel / panels;
        WITH_CONSTANT_TYPE(
            input.type, WITH_CONSTANT_COUNT(
                            vectors * (panel + 1) / panels - start, PANEL_VECTORS,
                            gather_panel(tile, matrix, first, input, start * LANES, TYPE, COUNT)));
    }
}

void cpu_spmm(Tensor out, const Sparse *matrix, Tensor input, const Finish *finish, Poll poll) {
    int64_t width = round_up(out.columns, LANES);
    Team team =
        team_gather((sparse_entries(matrix) + out.rows) * width, tile_floats(TILE_ROWS, width));
#pragma omp parallel for num_threads(team.threads) schedule(dynamic)
    for (int64_t chunk = 0; chunk < out.rows; chunk += CHUNK_ROWS) {
        int thread = omp_get_thread_num();
        int64_t end = min_i64(chunk + CHUNK_ROWS, out.rows);
        for (int64_t first = chunk; first < end; first += TILE_ROWS) {
            Tensor tile =
                tile_at(team_scratch(&team, thread), min_i64(TILE_ROWS, end - first), out.columns);
            gather_tile(tile, matrix, first, input);
            tile_finish(out, first, tile, finish);
        }
        team_poll(poll);
    }
}
