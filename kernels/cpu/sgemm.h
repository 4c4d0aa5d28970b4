/* Dense products from oneDNN, each on the thread that calls from inside a parallel region. */
#ifndef KERNELS_CPU_SGEMM_H
#define KERNELS_CPU_SGEMM_H

#include "kernels/tensor.h"

/* Holds oneDNN to AVX2, or else to SSE. It obeys only before its first product. */
void sgemm_limit(bool allow_avx2);

/* out = a * b, or out += a * b. `form` has a letter for each of a and b: T where it is stored
 * transposed, else N. No dimension is 0. */
void sgemm(Tensor out, const char form[2], Tensor a, Tensor b, bool accumulate);

#endif
