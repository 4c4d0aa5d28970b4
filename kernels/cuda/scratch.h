/* How the GPU divides its work, and upper bounds on what it takes besides the tensors. This needs
 * no CUDA. */
#ifndef KERNELS_CUDA_SCRATCH_H
#define KERNELS_CUDA_SCRATCH_H

#include "base/numbers.h"
#include "kernels/tensor.h"

#ifndef CHUNK_FLOATS
#define CHUNK_FLOATS (32 << 20)
#endif
#ifndef SPMM_BLOCK_ROWS
#define SPMM_BLOCK_ROWS (1 << 18)
#endif

/* For one term. */
static inline int64_t gpu_dense_scratch_floats(int64_t rows, Tensor weight) {
    int64_t in = round_up(weight.columns, 16), out = round_up(weight.rows, 16);
    return in * out + min_i64(rows * (in + out), 2 * (int64_t)CHUNK_FLOATS);
}

static inline int64_t gpu_sparse_scratch_floats(Tensor out) {
    return min_i64(out.rows, SPMM_BLOCK_ROWS) * round_up(out.columns, 16);
}

/* An index, a value and a row for each entry, and one index more for cuSPARSE. */
static inline int64_t gpu_matrix_bytes(int64_t rows, int64_t entries, ElementType type) {
    int64_t index = sizeof(int32_t);
    return rows * 3 * index + entries * (3 * index + type_size(type));
}

#endif
