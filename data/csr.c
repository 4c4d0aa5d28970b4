#include "data/csr.h"

#include <string.h>

#include "base/memory.h"

void csr_sum_lengths(int64_t *offsets, int64_t rows) {
    for (int64_t row = 0; row < rows; row++)
        offsets[row + 1] += offsets[row];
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
