/* Where the nonzeros of a tile are. Their values stay in the tile. */
#ifndef KERNELS_CPU_VECTOR_DENSE_LISTS_H
#define KERNELS_CPU_VECTOR_DENSE_LISTS_H

#include "kernels/cpu/vector/tiles.h"

#define lists_of_rows FOR_ISA(lists_of_rows)
#define lists_of_columns FOR_ISA(lists_of_columns)

enum { MOST_LISTED = 256 };

/* A pattern in CSR form, over at most MOST_LISTED indices. */
typedef struct {
    int32_t *starts;  /* [the lists + 1] */
    uint8_t *indices; /* with an arbitrary one after the last */
} Lists;

static inline int64_t lists_floats(int64_t lists, int64_t longest) {
    return lists + 1 + divide_up(lists * longest + 8, 4);
}

/* A list of columns for each row, and a list of rows for each column. */
Lists lists_of_rows(Tensor tile, float *scratch);
Lists lists_of_columns(Tensor tile, float *scratch);

#endif
