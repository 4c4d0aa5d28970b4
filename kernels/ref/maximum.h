/* The reference definitions of an elementwise maximum. */
#ifndef KERNELS_REF_MAXIMUM_H
#define KERNELS_REF_MAXIMUM_H

#include "kernels/backend.h"

void ref_raise_maximum(const Maximum *maximum, Tensor input);
void ref_pick_winners(Tensor out, const Maximum *maximum, const Epilogue *epilogue);

#endif
