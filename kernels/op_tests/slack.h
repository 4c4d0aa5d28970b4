/* What a device may lose where it rounds the factors of a product further than the reference does.
 * Each element gets its own bound: the largest relative error of a term, times the sum of the
 * terms' sizes, times the finish's steepest slope. Call these before the operation. They do nothing
 * unless the trial's setting says that the device rounds so. */
#ifndef KERNELS_OP_TESTS_SLACK_H
#define KERNELS_OP_TESTS_SLACK_H

#include "kernels/op_tests/op_test.h"

void slack_of_spmm(Trial *trial, Tensor out, const Sparse *matrix, Tensor input,
                   const Finish *finish);
void slack_of_linear(Trial *trial, Tensor out, const Term *terms, int count, const Finish *finish);
/* `out` may be absent. */
void slack_of_linear_backward(Trial *trial, Tensor out, Tensor input, const GradientTerm *terms,
                              int count, const Finish *finish);

#endif
