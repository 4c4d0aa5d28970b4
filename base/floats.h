/* Checks of many floats at once. */
#ifndef BASE_FLOATS_H
#define BASE_FLOATS_H

#include <float.h>
#include <math.h>
#include <stdint.h>

/* The place of the first value that is NaN or infinite, or `count`. */
static inline int64_t floats_find_not_finite(const float *values, int64_t count) {
    enum { RUN = 32 }; /* loops of a fixed length are vectorised */
    int64_t at = 0;
    for (; at + RUN <= count; at += RUN) {
        int finite = 0;
        for (int i = 0; i < RUN; i++)
            finite += fabsf(values[at + i]) <= FLT_MAX;
        if (finite < RUN)
            break;
    }
    while (at < count && isfinite(values[at]))
        at++;
    return at;
}

#endif
