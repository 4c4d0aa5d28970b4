/* Products of tiles, on one thread. The right factor is packed in blocks of rows and panels of
 * columns, so that one panel of one block stays in the first cache while the left factor goes by.
 *
 * After ReLU and dropout most of a left factor is zero, and so is most of a bag of words. A product
 * over the lists of its nonzeros runs at about three quarters of the dense rate per multiplication.
 */
#ifndef KERNELS_CPU_VECTOR_DENSE_PRODUCT_H
#define KERNELS_CPU_VECTOR_DENSE_PRODUCT_H

#include "kernels/cpu/vector/dense/lists.h"
#include "kernels/cpu/vector/dense/prefetch.h"

#define factor_plan FOR_ISA(factor_plan)
#define factor_lay_out FOR_ISA(factor_lay_out)
#define factor_pack FOR_ISA(factor_pack)
#define product_add FOR_ISA(product_add)
#define product_add_flipped FOR_ISA(product_add_flipped)

typedef enum {
    METHOD_DENSE,
    METHOD_LISTS,
    METHOD_PAIRS, /* dense, with the processor's bf16 products */
} Method;

/* The layout of a right factor, [depth, width], and how to multiply by it. */
typedef struct {
    Method method;
    double cost; /* for each row of the left factor, in dense vector multiplications */
    int64_t depth, width;
    int64_t block_depth, panels, stride;
    float *data; /* factor_floats of them, from the caller */
} Factor;

/* Sets the layout alone, for panels of at most so many vectors. */
Factor factor_lay_out(int64_t depth, int64_t width, int64_t panel_vectors);
/* `share` of the left factor is nonzero, and `type` is that of both factors' values. */
Factor factor_plan(int64_t depth, int64_t width, double share, ElementType type);
static inline int64_t factor_floats(const Factor *factor) {
    return round_up(factor->panels * (factor->depth + 1) * factor->stride, 16);
}

/* Panels start at even vectors, since the dense loop is slow on a single one. */
static inline int64_t panel_start(const Factor *factor, int64_t panel) {
    int64_t pairs = divide_up(factor->width, (int64_t)2 * LANES);
    return min_i64(pairs * panel / factor->panels * 2 * LANES, factor->width);
}

/* The panel's columns of the block that starts at row `first`. */
static inline Tensor panel_at(const Factor *factor, int64_t first, int64_t panel) {
    int64_t rows = min_i64(factor->block_depth, factor->depth - first);
    return (Tensor){.data = factor->data + (first * factor->panels + panel * rows) * factor->stride,
                    .rows = rows,
                    .columns = panel_start(factor, panel + 1) - panel_start(factor, panel),
                    .stride = factor->stride};
}

/* From [depth, width] or, in floats, from its transpose. `from` may have fewer rows than planned,
 * which lowers the depth. The values are rounded to `type`. */
void factor_pack(Factor *factor, Tensor from, bool transposed, ElementType type);

/* A block of the left factor as the loops take it, either way round, and its lists. */
static inline int64_t product_block_floats(int64_t rows, const Factor *factor) {
    return max_i64(tile_floats(rows, factor->block_depth), tile_floats(factor->block_depth, rows));
}

static inline int64_t product_floats(int64_t rows, const Factor *factor) {
    return product_block_floats(rows, factor) + lists_floats(rows, factor->block_depth);
}

/* out = left * factor, or out += that. `out` is a tile, and `scratch` has product_floats for its
 * rows. `left` has the type that the factor was planned for. */
void product_add(Tensor out, Tensor left, const Factor *factor, bool accumulate, Prefetch *prefetch,
                 float *scratch);
/* The same for out += left' * factor. */
void product_add_flipped(Tensor out, Tensor left, const Factor *factor, Prefetch *prefetch,
                         float *scratch);

#endif
