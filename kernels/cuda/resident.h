/* A sparse matrix on the GPU. Each of its forms is made when it is first asked for, which in a
 * trainer is during a trace, and lasts until the matrix is unplaced. */
#ifndef KERNELS_CUDA_RESIDENT_H
#define KERNELS_CUDA_RESIDENT_H

#include "kernels/cuda/device/launch.h"
#include "kernels/cuda/gpu.h"

/* Consecutive rows, few enough for cuSPARSE's 32-bit indices and for the scratch of their sums. */
typedef struct {
    int64_t first, rows, entries;
    int32_t *row_indices; /* CSR's offsets or COO's rows, counted from this block's start */
    int32_t *columns;
    void *values[TYPE_F16 + 1]; /* for inputs of each type */
} RowBlock;

/* What cuSPARSE keeps for one block of one kind of product. The buffer belongs to the descriptor.
 */
typedef struct {
    cusparseSpMatDescr_t matrix;
    cusparseDnMatDescr_t input, sums;
    void *buffer;
    bool preprocessed;
} Descriptors;

typedef struct Product {
    Tensor input, sums;  /* the shapes that it is for */
    Descriptors *blocks; /* by block; zeroed for one without entries */
    struct Product *next;
} Product;

typedef struct Resident {
    Sparse host; /* borrowed */
    RowBlock *blocks;
    int64_t block_count, most_block_rows;
    /* F32 values are the whole coefficients. 16-bit ones are relative to the largest of their row,
     * so that a mean's are exact and none leaves the type's range; the sums then need this. */
    float *half_row_scale;
    Product *products;
    Segments segments;
    float *values; /* as the host has them */
} Resident;

void resident_place(SparsePair *pair);
void resident_unplace(SparsePair *pair);

/* Makes the blocks, and their values of this type. */
void resident_need_blocks(Resident *resident, ElementType type);
Segments resident_segments(Resident *resident);
/* NULL for ones. */
const float *resident_values(Resident *resident);

#endif
