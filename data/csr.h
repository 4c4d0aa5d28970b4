/* Steps in building sparse rows, whose entries are [offsets[i], offsets[i + 1]). */
#ifndef DATA_CSR_H
#define DATA_CSR_H

#include <stddef.h>
#include <stdint.h>

/* Turns the lengths in offsets[1..rows] into offsets. */
void csr_sum_lengths(int64_t *offsets, int64_t rows);

/* Together these close the gaps behind rows that have shrunk to lengths[rows]: first pack each
 * array of values, and then the offsets. The first returns the resized array, or NULL for NULL. */
void *csr_pack_values(void *values, size_t size, const int64_t *offsets, const int32_t *lengths,
                      int64_t rows);
void csr_pack_offsets(int64_t *offsets, const int32_t *lengths, int64_t rows);

#endif
