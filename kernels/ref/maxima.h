/* Max aggregation in the reference back end. */
#ifndef KERNELS_REF_MAXIMA_H
#define KERNELS_REF_MAXIMA_H

#include "kernels/backend.h"

void ref_maxima(const Maxima *maxima, const Sparse *matrix, Tensor input, Poll poll);
void ref_maxima_backward(Tensor out, const SparsePair *edges, Tensor input,
                         const MaximaGradient *gradient, const Epilogue *epilogue, Poll poll);
void ref_share_maxima(Tensor gradient, Tensor ties);

#endif
