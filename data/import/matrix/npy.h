/* NumPy's element types and array headers. */
#ifndef DATA_IMPORT_MATRIX_NPY_H
#define DATA_IMPORT_MATRIX_NPY_H

#include <stdbool.h>
#include <stdint.h>

#include "base/text.h"

typedef struct {
    char kind;    /* 'b' for bool, 'i', 'u' or 'f' */
    int size;     /* in bytes */
    bool swapped; /* not in this machine's byte order */
} NpyType;

enum { NPY_MAX_RANK = 4, NPY_MAX_ELEMENT_BYTES = 16 };

typedef struct {
    char descr[16]; /* the type as written: "<f4" */
    bool fortran_order;
    int rank;
    int64_t dims[NPY_MAX_RANK];
    int64_t elements;
} NpyHeader;

/* Reads a header's dict. Returns false for a damaged one. A structured type's descr is "record". */
bool npy_parse_header(const char *text, NpyHeader *header);
/* "(2708, 1433)", cut short if need be. */
ShortText npy_shape_text(const NpyHeader *header);

/* Returns false for anything but real numbers and bools. */
bool npy_parse_type(const char *descr, NpyType *type);
/* From here on, a float of so many bits stands for several whole numbers. 0 bits are no float. */
static inline int64_t npy_exact_below(int float_bits) {
    return float_bits == 0 ? INT64_MAX
                           : INT64_C(1) << (float_bits == 16   ? 11
                                            : float_bits == 32 ? 24
                                                               : 53);
}
/* Exact for every float up to 64 bits and every integer up to 2^53. `bytes` may be unaligned. */
void npy_convert(NpyType type, const void *bytes, int64_t count, double *values);
/* For integers and bools. An unsigned value past 2^63 - 1 wraps to a negative one. */
void npy_convert_integers(NpyType type, const void *bytes, int64_t count, int64_t *integers);

#endif
