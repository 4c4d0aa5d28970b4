/* Tiles: matrices of floats in a thread's scratch memory, small enough to stay in cache. */
#ifndef KERNELS_CPU_VECTOR_TILES_H
#define KERNELS_CPU_VECTOR_TILES_H

#include "base/numbers.h"
#include "kernels/backend.h"
#include "kernels/cpu/vector/typed.h"
#include "kernels/host.h"

#define tile_load FOR_ISA(tile_load)
#define tile_copy FOR_ISA(tile_copy)
#define tile_transpose FOR_ISA(tile_transpose)
#define tile_epilogue_columns FOR_ISA(tile_epilogue_columns)
#define tile_may_be_output FOR_ISA(tile_may_be_output)
#define nonzero_share FOR_ISA(nonzero_share)

/* Its rows may be written in whole vectors, and a vector past their end. They are an odd number of
 * cache lines apart, so that a column does not crowd into a few of the cache's sets. */
static inline Tensor tile_at(float *scratch, int64_t rows, int64_t columns) {
    return (Tensor){.data = scratch,
                    .rows = rows,
                    .columns = columns,
                    .stride = 16 * (divide_up(columns + LANES, 16) | 1)};
}

static inline int64_t tile_floats(int64_t rows, int64_t columns) {
    return rows * tile_at(NULL, rows, columns).stride;
}

static inline void add_row(float *to, const float *from, int64_t count) {
    for (int64_t i = 0; i < count; i += LANES)
        vec_store_first(to + i, vec_load(to + i) + vec_load(from + i), count - i);
}

/* `rows` as floats: itself, or else a tile in `scratch`. */
Tensor tile_load(Tensor rows, float *scratch);
/* From any floating-point type, with zeros up to the end of each row's last vector. */
void tile_copy(Tensor to, Tensor from);
void tile_transpose(Tensor to, Tensor from);
/* out = epilogue(tile), from row `first` and column `start` on. The tile may be of any type. */
void tile_epilogue_columns(Tensor out, int64_t first, int64_t start, Tensor tile,
                           const Epilogue *epilogue);

static inline void tile_epilogue(Tensor out, int64_t first, Tensor tile, const Epilogue *epilogue) {
    tile_epilogue_columns(out, first, 0, tile, epilogue);
}

/* Whether the epilogue would only copy, so that sums in whole vectors may go straight to `out`. */
bool tile_may_be_output(Tensor out, const Epilogue *epilogue);

/* An estimate from a fixed sample of the rows. */
double nonzero_share(Tensor tensor);

#endif
