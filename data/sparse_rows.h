/* Rows of a sparse matrix (CSR), in arrays that grow. A zeroed one has no rows. */
#ifndef DATA_SPARSE_ROWS_H
#define DATA_SPARSE_ROWS_H

#include <stdbool.h>
#include <stdint.h>

/* The entries of row i are [offsets[i], offsets[i + 1]), by rising column, and none is zero. */
typedef struct {
    int64_t count;
    int64_t *offsets; /* [count + 1] from 0; may be NULL without rows */
    int32_t *columns;
    float *values;
    int64_t row_room, entry_room;
    int64_t unfinished; /* entries of a row that has not been ended */
} SparseRows;

static inline int64_t sparse_rows_entries(const SparseRows *rows) {
    return rows->count > 0 ? rows->offsets[rows->count] : 0;
}

/* Those who stream rows end a block with the row that reaches either number. */
enum { SPARSE_BLOCK_ROWS = 1 << 14, SPARSE_BLOCK_ENTRIES = 1 << 17 };

static inline bool sparse_rows_fill_block(const SparseRows *rows) {
    return rows->count >= SPARSE_BLOCK_ROWS || sparse_rows_entries(rows) >= SPARSE_BLOCK_ENTRIES;
}

/* Keeps the arrays. */
static inline void sparse_rows_clear(SparseRows *rows) {
    rows->count = rows->unfinished = 0;
}

/* Makes room for so many further rows and entries. */
void sparse_rows_reserve(SparseRows *rows, int64_t more_rows, int64_t more_entries);
/* Appends the nonzero values of dense[count][width]. */
void sparse_rows_append_dense(SparseRows *rows, const float *dense, int64_t count, int64_t width);
/* Appends one row of another. */
void sparse_rows_append_row(SparseRows *rows, const SparseRows *from, int64_t row);
/* These build a row from entries in any order. Ending it sorts them, and adds repeated ones in the
 * order in which they came. Zeros stay until they are dropped. */
void sparse_rows_add(SparseRows *rows, int32_t column, float value);
void sparse_rows_end_row(SparseRows *rows);
void sparse_rows_drop_zeros(SparseRows *rows);

float sparse_rows_at(const SparseRows *rows, int64_t row, int64_t column);
/* Fills dense[count][width] with the rows from `first` on. */
void sparse_rows_expand(const SparseRows *rows, int64_t first, int64_t count, int64_t width,
                        float *dense);
void sparse_rows_free(SparseRows *rows);

int64_t count_nonzero(const float *values, int64_t count);

#endif
