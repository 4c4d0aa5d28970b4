/* The tiles and panels of the products in vector/, and upper bounds on the scratch that they take.
 */
#ifndef KERNELS_CPU_SCRATCH_H
#define KERNELS_CPU_SCRATCH_H

#include "base/numbers.h"
#include "kernels/sparse.h"
#include "kernels/tensor.h"

enum { DENSE_TILE_ROWS = 96, DENSE_TILE_STEP = 24, DENSE_TILE_FLOATS = 256 << 10 };
/* Fused products keep a vector for each element of so many columns of a tile. */
enum { FUSED_COLUMNS = 64 };

enum {
    PANEL_COLUMNS = 32, /* of floats */
    PANEL_DEGREE = 28,  /* the uses of a source from which its copy into a panel pays */
};

static inline bool cpu_prefers_panels(const Sparse *matrix, int64_t entries) {
    return entries >= PANEL_DEGREE * max_i64(matrix->rows, matrix->columns);
}

/* A few columns of wide rows crowd into a few of the cache's sets, so their copy pays much sooner.
 */
enum { SLICE_DEGREE = 4 };

static inline bool cpu_is_slice(Tensor input) {
    return input.stride >= 4 * max_i64(input.columns, PANEL_COLUMNS);
}

static inline bool cpu_gathers_panels(const Sparse *matrix, Tensor input) {
    int64_t entries = sparse_entries(matrix);
    return cpu_prefers_panels(matrix, entries) ||
           (cpu_is_slice(input) && entries >= SLICE_DEGREE * input.rows);
}

/* The most entries that a thread thins at a time. */
enum { THINNED_RUN = 1 << 15 };

/* The columns for which a thread holds the gradient of all sources of a maximum. */
enum { SCATTER_COLUMNS = 16 };

static inline int64_t cpu_hub_segments(int threads) {
    return (int64_t)16 * threads;
}

static inline int64_t cpu_tile_rows(int64_t rows, int64_t widest, int threads) {
    int64_t wanted = min_i64(divide_up(rows, threads), divide_up(DENSE_TILE_FLOATS, widest));
    return min_i64(round_up(wanted, DENSE_TILE_STEP), DENSE_TILE_ROWS);
}

/* For one term: the packed weights, and for each thread their gradients and some tiles of rows. */
static inline int64_t cpu_dense_scratch_floats(int64_t rows, Tensor weight, int threads) {
    int64_t in = round_up(weight.columns, 16), out = round_up(weight.rows, 16);
    int64_t tile_rows = cpu_tile_rows(rows, max_i64(weight.columns, weight.rows), threads);
    return 2 * in * out +
           threads * (in * out + tile_rows * (5 * (in + out) + (int64_t)16 * FUSED_COLUMNS));
}

/* For each thread, ten tiles of a strip's rows, and the sums for the parameters. */
static inline int64_t cpu_attention_v2_scratch_floats(int64_t columns, int64_t heads,
                                                      int64_t features, int threads) {
    return threads * ((int64_t)10 * STRIP_ROWS + 1 + features) *
           (heads * round_up(columns / heads, 16) + 48);
}

/* For a matrix with at most so many columns and entries. */
static inline int64_t cpu_sparse_scratch_floats(int64_t columns, int64_t entries) {
    return min_i64(columns, entries / PANEL_DEGREE) * PANEL_COLUMNS;
}

#endif
