/* LAPACK, loaded only while it is needed. The system's may be OpenBLAS, which starts a pool of
 * threads as it loads, and no other command should pay for that. Local. */
#ifndef TRAIN_INPUT_LAPACK_H
#define TRAIN_INPUT_LAPACK_H

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

/* Fortran passes the length of each string after the other arguments. */
typedef struct {
    void *library;
    void (*dpotrf)(const char *triangle, const int *order, double *matrix, const int *stride,
                   int *info, size_t triangle_length);
    void (*dtrtri)(const char *triangle, const char *diagonal, const int *order, double *matrix,
                   const int *stride, int *info, size_t triangle_length, size_t diagonal_length);
} Lapack;

/* Close it whatever the result. */
MUST_CHECK Status lapack_open(Lapack *lapack);
/* Accepts a zeroed one. */
void lapack_close(Lapack *lapack);

/* Replaces the lower triangle of a symmetric matrix, [order][order], with the inverse of its
 * Cholesky factor. Returns false, and leaves it spoilt, where it is not positive definite. */
bool lapack_invert_cholesky(const Lapack *lapack, double *matrix, int order);

#endif
