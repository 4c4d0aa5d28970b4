/* Arrays of integers as wide as the loaded METIS takes them. A site's library may have 64-bit
 * indices under the same name as the 32-bit one whose header we were built with, or the reverse. */
#ifndef PARTITION_INDICES_H
#define PARTITION_INDICES_H

#include <stdint.h>

#include "base/error.h"

typedef struct {
    void *values;
    int bits;
} Indices;

/* Asks the library. 32 or 64, unless it is no METIS 5. */
int indices_bits(void);
/* Refuses a library of any other width. */
MUST_CHECK Status indices_check_library(void);
/* Uninitialised. The caller frees the values. */
Indices indices_new(int64_t count);

static inline void indices_set(Indices indices, int64_t at, int64_t value) {
    if (indices.bits == 64)
        ((int64_t *)indices.values)[at] = value;
    else
        ((int32_t *)indices.values)[at] = (int32_t)value;
}

static inline int64_t indices_at(Indices indices, int64_t at) {
    return indices.bits == 64 ? ((int64_t *)indices.values)[at] : ((int32_t *)indices.values)[at];
}

#endif
