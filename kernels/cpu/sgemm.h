/* Dense products from oneDNN, each on the thread that calls from inside a parallel region. */
#ifndef KERNELS_CPU_SGEMM_H
#define KERNELS_CPU_SGEMM_H

#include "kernels/tensor.h"

/* out = a * b, or out += a * b. No dimension is 0. */
void sgemm(Tensor out, Tensor a, Tensor b, bool accumulate);

#endif
