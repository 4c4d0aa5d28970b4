/* A sparse matrix on the GPU. Each of its forms is made when it is first asked for, which in a
 * trainer is during a trace, and lasts until the matrix is unplaced. */
#ifndef KERNELS_CUDA_RESIDENT_H
#define KERNELS_CUDA_RESIDENT_H

#include "kernels/cuda/device/launch.h"

/* The fastest panel for inputs of one shape. */
typedef struct Tuning {
    Tensor input;
    int64_t panel;
    struct Tuning *next;
} Tuning;

typedef struct Resident {
    Sparse host;              /* borrowed */
    struct Resident *owner;   /* of the segments and values: itself, or a symmetric twin */
    DeviceMatrix matrix;      /* as far as it is made */
    struct Resident *forward; /* of its pair, which has the features */
    const float *features;
    const int64_t *feature_rows;
    Tuning *tunings;
    struct RowBlocks *row_blocks; /* cuSPARSE's form, or NULL */
} Resident;

void resident_place(SparsePair *pair);
void resident_unplace(SparsePair *pair);

/* The pattern alone, or with the values and scales. The matrix is placed, and has rows. */
Segments resident_segments(const Sparse *matrix);
DeviceMatrix resident_matrix(const Sparse *matrix);
/* Their values are absent where the matrix has none. */
EntryFeatures resident_features(const Sparse *matrix);

#endif
