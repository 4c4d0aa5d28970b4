/* Plain loops with sums in double precision: the definition of each operation. */
#ifndef KERNELS_REF_REF_H
#define KERNELS_REF_REF_H

#include "kernels/backend.h"

extern const Backend REF_BACKEND;

#endif
