/* The reference definitions of edge dropout's operations. */
#ifndef KERNELS_REF_THINNING_H
#define KERNELS_REF_THINNING_H

#include "kernels/backend.h"

void ref_thin(const Sparse *kept, const Thinning *thinning);
void ref_add_degrees(Tensor degrees, const Sparse *matrix, DegreePower power);
void ref_average_features(Tensor sums, const Sparse *matrix, bool is_own);

#endif
