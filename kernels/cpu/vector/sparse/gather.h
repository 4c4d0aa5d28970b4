/* Rows of a sparse matrix times a dense one, on one thread. */
#ifndef KERNELS_CPU_VECTOR_SPARSE_GATHER_H
#define KERNELS_CPU_VECTOR_SPARSE_GATHER_H

#include "kernels/cpu/vector/tiles.h"

#define gather_start FOR_ISA(gather_start)
#define gather_tile FOR_ISA(gather_tile)

typedef struct {
    const Sparse *matrix;
    Tensor input;
    /* The input has the matrix's column scales in it. It is then F32, of at most PANEL_COLUMNS,
     * with its rows scaled_stride apart. */
    bool is_scaled;
    int64_t ahead, last_entry;
} Gather;

static inline int64_t scaled_stride(int64_t columns) {
    int64_t vectors = divide_up(columns, LANES);
    return (vectors == 3 ? 4 : vectors) * LANES;
}

Gather gather_start(const Sparse *matrix, Tensor input, bool is_scaled);
/* The tile receives the product's rows from `first` on. */
void gather_tile(Tensor tile, int64_t first, const Gather *gather);

#endif
