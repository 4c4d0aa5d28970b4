/* Products of tiles, on one thread. The right factor is packed in blocks of rows and panels of
 * columns, so that one panel of one block stays in the first cache while the left factor goes by.
 *
 * After ReLU and dropout most of a left factor is zero, and so is most of a bag of words. A product
 * over the lists of its nonzeros runs at about two thirds of the dense rate per multiplication. */
#ifndef KERNELS_CPU_VECTOR_PRODUCT_H
#define KERNELS_CPU_VECTOR_PRODUCT_H

#include "kernels/cpu/vector/tiles.h"

#define factor_plan FOR_ISA(factor_plan)
#define factor_plan_sampled FOR_ISA(factor_plan_sampled)
#define factor_pack FOR_ISA(factor_pack)
#define product_add FOR_ISA(product_add)
#define product_add_flipped FOR_ISA(product_add_flipped)
#define product_sampled FOR_ISA(product_sampled)

typedef enum {
    METHOD_DENSE,
    METHOD_LISTS,
    METHOD_PAIRS,   /* dense, with the processor's bf16 products */
    METHOD_LIBRARY, /* dense, by oneDNN, from a factor of one block and one panel */
} Method;

/* The layout of a right factor, [depth, width], and how to multiply by it. */
typedef struct {
    Method method;
    double cost; /* for each row of the left factor, in dense vector multiplications */
    int64_t depth, width;
    int64_t block_depth, panels, stride;
    float *data; /* factor_floats of them, from the caller */
} Factor;

/* `share` of the left factor is nonzero, and `type` is that of both factors' values. */
Factor factor_plan(int64_t depth, int64_t width, double share, ElementType type);
/* For product_sampled, where `share` of the result is wanted. Factors that are used together have
 * one `widest`. */
Factor factor_plan_sampled(int64_t depth, int64_t width, int64_t widest, double share);

static inline int64_t factor_floats(const Factor *factor) {
    return round_up(factor->panels * (factor->depth + 1) * factor->stride, 16);
}

/* From [depth, width] or, in floats, from its transpose. `from` may have fewer rows than planned,
 * which lowers the depth. The values are rounded to `type`. */
void factor_pack(Factor *factor, Tensor from, bool transposed, ElementType type);

/* Rows that are needed next. Products bring them into cache at an even pace while they compute. */
typedef struct {
    Tensor rows[MAX_TERMS + 1];
    int count;
    double pace; /* bytes for each unit of a Factor's cost */
    int at;
    int64_t done; /* bytes of rows[at] */
} Prefetch;

static inline int64_t product_floats(int64_t rows, const Factor *factor) {
    return lists_floats(rows, min_i64(factor->block_depth, LIST_COLUMNS));
}

/* out = left * factor, or out += that. `out` is a tile, and `scratch` has product_floats. */
void product_add(Tensor out, Tensor left, const Factor *factor, bool accumulate, Prefetch *prefetch,
                 float *scratch);
/* out += left' * factor, where the method is METHOD_DENSE. */
void product_add_flipped(Tensor out, Tensor left, const Factor *factor, Prefetch *prefetch);
/* out = the sum of lefts[i] * factors[i]' where `wanted` is nonzero, and else 0. A left factor may
 * have fewer rows. */
void product_sampled(Tensor out, Tensor wanted, const Tensor *lefts, const Factor *factors,
                     int count, Prefetch *prefetch, float *scratch);

#endif
