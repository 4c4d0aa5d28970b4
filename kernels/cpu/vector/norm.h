/* Norms of a few rows, on one thread. */
#ifndef KERNELS_CPU_VECTOR_NORM_H
#define KERNELS_CPU_VECTOR_NORM_H

#include "kernels/cpu/vector/tiles.h"

#define norm_invert FOR_ISA(norm_invert)
#define norm_rows FOR_ISA(norm_rows)
#define norm_rows_backward FOR_ISA(norm_rows_backward)

/* Where the norm has statistics, 1 / the deviation of each column, in whole vectors. */
void norm_invert(float *inverses, const Norm *norm);

enum { NORM_TILE_ROWS = 32 };

/* out = epilogue(norm(rows)), from its row `first` on. `scratch` is for a tile of NORM_TILE_ROWS.
 */
void norm_rows(Tensor out, int64_t first, Tensor rows, const Norm *norm, const float *inverses,
               const Epilogue *epilogue, float *scratch);
/* As normalize_backward, but adds to `run` the weight's gradient and then the bias's, each in whole
 * vectors. `scratch` is for two such tiles. */
void norm_rows_backward(Tensor input, const Norm *norm, const float *inverses,
                        const NormGradients *gradients, float *run, float *scratch);

#endif
