/* Edge dropout on a device: each step copies the entries that it keeps to a second matrix, which
 * all operations take like any other. */
#ifndef KERNELS_THINNING_H
#define KERNELS_THINNING_H

#include <math.h>

#include "kernels/dropout.h"
#include "kernels/sparse.h"

typedef struct {
    const Sparse *full;
    /* I32 [at least the rows or columns, 1]: each one's index in the dataset. Without the second,
     * the columns are those indices. */
    Tensor row_nodes, column_nodes;
    EdgeDropout dropout;
    /* F32 [1, targets * relations], optional. An entry's value is then that of its target and
     * relation here, where the source's number modulo `relations` is the relation. */
    Tensor values;
    int32_t relations;
    bool transposed; /* the rows are the sources */
} Thinning;

HOST_DEVICE static inline float thinning_value(const Thinning *thinning, int64_t row,
                                               int64_t column) {
    int64_t target = thinning->transposed ? column : row,
            source = thinning->transposed ? row : column;
    const float *values = (const float *)thinning->values.data;
    return values[target * thinning->relations + source % thinning->relations];
}

typedef enum { DEGREE_ITSELF, DEGREE_INVERSE, DEGREE_INVERSE_ROOT } DegreePower;

/* The inverse of a degree that is not positive is 0. */
HOST_DEVICE static inline float degree_power(double degree, DegreePower power) {
    if (power == DEGREE_ITSELF)
        return (float)degree;
    return degree > 0 ? (float)(1 / (power == DEGREE_INVERSE ? degree : sqrt(degree))) : 0;
}

/* A thinned copy of the pair, with all entries at first and without scales. It shares its entries
 * with its transpose where the full one does, and `has_one_order` says that row i and column i are
 * one node. It borrows the features, and for an accelerator the indices and values too. */
SparsePair thinned_pair_make(const SparsePair *full, bool has_one_order, bool on_host);
void thinned_pair_free(SparsePair *pair, bool on_host);

#endif
