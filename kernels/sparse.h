/* Sparse matrices, built in host memory. */
#ifndef KERNELS_SPARSE_H
#define KERNELS_SPARSE_H

#include <stdbool.h>
#include <stdint.h>

/* diag(row_scale) * values * diag(column_scale), in CSR form. An absent array stands for ones, so
 * an unweighted graph stores no number per edge. Columns may come in any order within a row. */
typedef struct {
    int32_t rows, columns;
    int64_t *offsets;    /* [rows + 1] */
    int32_t *indices;    /* [entries] */
    float *values;       /* [entries], or NULL */
    float *row_scale;    /* [rows], or NULL */
    float *column_scale; /* [columns], or NULL */
} Sparse;

static inline int64_t sparse_entries(const Sparse *matrix) {
    return matrix->offsets[matrix->rows];
}

/* A matrix and its transpose, which shares the scales and, where they are symmetric, the entries.
 */
typedef struct {
    Sparse forward, backward;
} SparsePair;

/* Takes over the arrays of `matrix`. `backward` stays zeroed unless `with_transpose`. */
SparsePair sparse_pair_make(Sparse matrix, bool with_transpose);
void sparse_pair_free(SparsePair *pair);

#endif
