/* A maximum that one source alone reaches has a note of that source in the place of its ties. The
 * backward pass can then add each share to its source, without a look at the other edges. */
#ifndef KERNELS_CPU_VECTOR_SPARSE_WINNERS_H
#define KERNELS_CPU_VECTOR_SPARSE_WINNERS_H

#include "kernels/cpu/scratch.h"
#include "kernels/cpu/vector/tiles.h"

#define winners_scatter FOR_ISA(winners_scatter)

/* A note is the first one less the source. Those of both turns are exact as floats. */
enum { NOTED_SOURCES = 1 << 23 };

static inline int32_t first_note(const Maxima *maxima) {
    return maxima->is_first ? -1 : -1 - NOTED_SOURCES;
}

/* They pay at high degrees. In 16 bits, too many sources tie. */
static inline bool takes_notes(const Maxima *maxima, const Sparse *matrix) {
    return tensor_present(maxima->ties) && maxima->ties.type == TYPE_F32 &&
           maxima->values.type == TYPE_F32 && matrix->columns <= NOTED_SOURCES &&
           cpu_prefers_panels(matrix, sparse_entries(matrix));
}

/* For a few columns of wide rows, which the processor does not fetch ahead by itself. */
static inline void prefetch_columns(Tensor tensor, int64_t first_row, int64_t rows, int64_t column,
                                    int64_t columns) {
    for (int64_t row = first_row; row < min_i64(first_row + rows, tensor.rows); row++)
        for (int64_t at = column; at < column + columns; at += 64 / type_size(tensor.type))
            __builtin_prefetch(tensor_address(tensor, row, at));
}

/* Does maxima_backward and returns true, unless following the transpose would be faster. */
bool winners_scatter(Tensor out, const Sparse *matrix, Tensor input, const MaximaGradient *gradient,
                     const Epilogue *epilogue, Poll poll);

#endif
