/* Max aggregation in the reference back end. */
#ifndef KERNELS_REF_MAXIMA_H
#define KERNELS_REF_MAXIMA_H

#include "kernels/backend.h"

void ref_maxima(const Maxima *maxima, const Sparse *matrix, Tensor input, Poll poll);
void ref_maxima_backward(Tensor out, const Sparse *transpose, Tensor input,
                         const MaximaGradient *gradient, const Epilogue *epilogue, Poll poll);
void ref_divide(Tensor rows, Tensor divisors);

#endif
