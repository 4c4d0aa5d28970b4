/* Which elements dropout keeps: a function of the key, the node and the column alone. Every back
 * end makes the same masks, and none is stored. */
#ifndef KERNELS_DROPOUT_H
#define KERNELS_DROPOUT_H

#include "base/random.h"
#include "kernels/tensor.h"

typedef struct {
    float rate; /* in [0, 1); 0 keeps everything */
    uint32_t threshold;
    uint64_t key;
    Tensor nodes;          /* I32 [at least the rows, 1]: each row's index in the dataset */
    uint32_t first_column; /* where the rows are the ends of wider ones */
} Dropout;

static inline Dropout dropout_make(double rate, uint64_t key, Tensor nodes) {
    return (Dropout){(float)rate, (uint32_t)(rate * 0x1p32), key, nodes, 0};
}

/* What kept elements are multiplied by. */
static inline float dropout_scale(const Dropout *dropout) {
    return (float)(0x1p32 / (0x1p32 - dropout->threshold));
}

/* The hash of a column takes 32-bit steps only, so that it runs in vectors. */
#define DROPOUT_COLUMN_STEP 0x9e3779b9U
#define DROPOUT_MULTIPLIER_1 0x21f0aaadU
#define DROPOUT_MULTIPLIER_2 0x735a2d97U

/* `row_key` is random_at(key, node). */
HOST_DEVICE static inline uint32_t dropout_hash(uint64_t row_key, uint32_t column) {
    uint32_t bits = (uint32_t)row_key + column * DROPOUT_COLUMN_STEP;
    bits = ((bits ^ (bits >> 16)) * DROPOUT_MULTIPLIER_1) ^ (uint32_t)(row_key >> 32);
    return (bits ^ (bits >> 15)) * DROPOUT_MULTIPLIER_2;
}

HOST_DEVICE static inline bool dropout_keeps(const Dropout *dropout, uint64_t row_key,
                                             uint32_t column) {
    return dropout_hash(row_key, dropout->first_column + column) >= dropout->threshold;
}

/* Edge dropout. No kernel that follows edges needs this: a step hands them a thinned copy of each
 * matrix (Sparse.is_thinned). Zeroed, it keeps all edges. */
typedef struct {
    uint64_t key;
    uint32_t threshold;
} EdgeDropout;

static inline EdgeDropout edge_dropout_make(double rate, uint64_t key) {
    return (EdgeDropout){key, (uint32_t)(rate * 0x1p32)};
}

/* For the dataset's indices of an edge's ends, in either order, so that a symmetric matrix stays
 * so. Self loops are always kept. */
HOST_DEVICE static inline bool edge_dropout_keeps(EdgeDropout dropout, int32_t one, int32_t other) {
    uint32_t low = (uint32_t)(one < other ? one : other), high = (uint32_t)(one ^ other) ^ low;
    return (dropout_hash(dropout.key ^ dropout_hash(dropout.key, low), high) >= dropout.threshold) |
           (one == other);
}

#endif
