/* Rows of a sparse matrix (CSR), in arrays that grow. A zeroed one has no rows. */
#ifndef DATA_SPARSE_ROWS_H
#define DATA_SPARSE_ROWS_H

#include <stdint.h>

/* The entries of row i are [offsets[i], offsets[i + 1]), by rising column, and none is zero. */
typedef struct {
    int64_t count;
    int64_t *offsets; /* [count + 1] from 0; may be NULL without rows */
    int32_t *columns;
    float *values;
    int64_t row_room, entry_room;
} SparseRows;

static inline int64_t sparse_rows_entries(const SparseRows *rows) {
    return rows->count > 0 ? rows->offsets[rows->count] : 0;
}

/* Makes room for so many further rows and entries. */
void sparse_rows_reserve(SparseRows *rows, int64_t more_rows, int64_t more_entries);
/* Appends the nonzero values of dense[count][width]. */
void sparse_rows_append_dense(SparseRows *rows, const float *dense, int64_t count, int64_t width);
/* Appends one row of another. */
void sparse_rows_append_row(SparseRows *rows, const SparseRows *from, int64_t row);
/* Fills dense[count][width] with the rows from `first` on. */
void sparse_rows_expand(const SparseRows *rows, int64_t first, int64_t count, int64_t width,
                        float *dense);
void sparse_rows_free(SparseRows *rows);

int64_t count_nonzero(const float *values, int64_t count);

#endif
