/* The reference definitions of an elementwise maximum. */
#ifndef KERNELS_REF_RUNNING_MAX_H
#define KERNELS_REF_RUNNING_MAX_H

#include "kernels/backend.h"

void ref_raise_maximum(const RunningMax *maximum, Tensor input);
void ref_pick_winners(Tensor out, const RunningMax *maximum, const Epilogue *epilogue);

#endif
