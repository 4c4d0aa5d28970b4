#include "data/csr.h"

#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"

void csr_sum_lengths(int64_t *offsets, int64_t rows) {
    for (int64_t row = 0; row < rows; row++)
        offsets[row + 1] += offsets[row];
}

void csr_list_rows(const int64_t *offsets, int64_t rows, int64_t first, int64_t count,
                   int32_t *row_of) {
    enum { STRIDE = 16 };
    for (int64_t row = csr_find_row(offsets, rows, first), at = 0; at < count; row++) {
        int64_t end = min_i64(count, offsets[row + 1] - first);
        /* Whole strides spare most rows a loop. The next row overwrites what is too much. */
        for (; at < end && at + STRIDE <= count; at += STRIDE)
            for (int i = 0; i < STRIDE; i++)
                row_of[at + i] = (int32_t)row;
        for (; at < end; at++)
            row_of[at] = (int32_t)row;
        at = end;
    }
}

void *csr_pack_values(void *values, size_t size, const int64_t *offsets, const int32_t *lengths,
                      int64_t rows) {
    if (!values)
        return NULL;
    char *bytes = values;
    int64_t kept = 0;
    for (int64_t row = 0; row < rows; kept += lengths[row++])
        memmove(bytes + kept * size, bytes + offsets[row] * size, lengths[row] * size);
    return memory_resize(values, kept, size);
}

void csr_pack_offsets(int64_t *offsets, const int32_t *lengths, int64_t rows) {
    for (int64_t row = 0; row < rows; row++)
        offsets[row + 1] = offsets[row] + lengths[row];
}
