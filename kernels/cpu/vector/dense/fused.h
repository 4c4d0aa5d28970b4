/* Both gradients of a layer whose input came from ReLU and dropout. The weight's is a product with
 * the input's nonzeros, and the input's is wanted at those same places. So the two share their
 * lists and their loads, as an SpMM and an SDDMM do in FusedMM (Rahman et al. 2021). */
#ifndef KERNELS_CPU_VECTOR_DENSE_FUSED_H
#define KERNELS_CPU_VECTOR_DENSE_FUSED_H

#include "kernels/cpu/scratch.h"
#include "kernels/cpu/vector/dense/product.h"

#define factor_plan_fused FOR_ISA(factor_plan_fused)
#define fused_cost FOR_ISA(fused_cost)
#define product_fused FOR_ISA(product_fused)

/* `share` of the left factor is nonzero. A row costs fused_cost, and that of each factor. */
Factor factor_plan_fused(int64_t depth, int64_t width, double share);
double fused_cost(int64_t depth, double share);

typedef struct {
    Tensor right;         /* [at most the left's rows, width], of any type; the rest is zero */
    const Factor *weight; /* [the left's columns, width] */
    Tensor sums;          /* a tile of that shape */
    float *packed;        /* scratch for a tile of the left's rows and that width */
} FusedTerm;

static inline int64_t fused_floats(int64_t rows) {
    return rows * FUSED_COLUMNS * LANES + lists_floats(FUSED_COLUMNS, rows);
}

/* For each term, sums += left' * right. Then each nonzero of the tile `left` is replaced by that
 * element of the sum of right * weight'. There is a term, and `scratch` has fused_floats. */
void product_fused(Tensor left, const FusedTerm *terms, int count, Prefetch *prefetch,
                   float *scratch);

#endif
