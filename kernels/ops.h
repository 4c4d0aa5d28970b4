/* The operations of kernels/backend.h, for any shapes that fit: no rows and no entries are valid.
 * A NULL finish is the plain one. */
#ifndef KERNELS_OPS_H
#define KERNELS_OPS_H

#include "kernels/device.h"

void ops_zero(const Device *device, Tensor out);
void ops_map(const Device *device, Tensor out, Tensor input, const Finish *finish);
void ops_spmm(const Device *device, Tensor out, const Sparse *matrix, Tensor input,
              const Finish *finish, Poll poll);
void ops_linear(const Device *device, Tensor out, const Term *terms, int count,
                const Finish *finish);
void ops_linear_backward(const Device *device, Tensor out, Tensor input, const GradientTerm *terms,
                         int count, const Finish *finish);
void ops_column_sum(const Device *device, Tensor out, Tensor input);
void ops_loss(const Device *device, const Loss *loss);
void ops_classify(const Device *device, Tensor out, Tensor logits, Tensor picks);
void ops_adam(const Device *device, const AdamStep *step);

#endif
