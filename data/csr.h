/* Steps in building sparse rows, whose entries are [offsets[i], offsets[i + 1]). */
#ifndef DATA_CSR_H
#define DATA_CSR_H

#include <stddef.h>
#include <stdint.h>

/* Turns the lengths in offsets[1..rows] into offsets. */
void csr_sum_lengths(int64_t *offsets, int64_t rows);

/* The row of each of the entries [first, first + count). */
void csr_list_rows(const int64_t *offsets, int64_t rows, int64_t first, int64_t count,
                   int32_t *row_of);

/* Together these close the gaps behind rows that have shrunk to lengths[rows]: first pack each
 * array of values, and then the offsets. The first returns the resized array, or NULL for NULL. */
void *csr_pack_values(void *values, size_t size, const int64_t *offsets, const int32_t *lengths,
                      int64_t rows);
void csr_pack_offsets(int64_t *offsets, const int32_t *lengths, int64_t rows);

static inline int64_t csr_integer_at(const void *values, size_t size, int64_t index) {
    return size == sizeof(int64_t) ? ((const int64_t *)values)[index]
                                   : ((const int32_t *)values)[index];
}

/* How many of the rising values[count], of int32_t or int64_t, are below `bound`. It has no branch
 * on the values, since none could be predicted. */
static inline int64_t csr_count_below(const void *values, size_t size, int64_t count,
                                      int64_t bound) {
    int64_t below = 0;
    for (; count > 1; count -= count / 2)
        below += csr_integer_at(values, size, below + count / 2) < bound ? count / 2 : 0;
    return below + (count > 0 && csr_integer_at(values, size, below) < bound);
}

/* The row that has this entry. */
static inline int64_t csr_find_row(const int64_t *offsets, int64_t rows, int64_t entry) {
    return csr_count_below(offsets + 1, sizeof *offsets, rows - 1, entry + 1);
}

#endif
