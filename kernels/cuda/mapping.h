/* Arrays of the host, pinned where they lie for kernels to read. For the main thread. */
#ifndef KERNELS_CUDA_MAPPING_H
#define KERNELS_CUDA_MAPPING_H

#include <stdint.h>

#include "base/error.h"

/* Gives the array's address on the device; NULL for an absent or empty one, and after a failure. An
 * array may be taken several times, and must neither change nor go until its last release. */
MUST_CHECK Status mapping_take(const void *array, int64_t bytes, const void **on_device);
/* Accepts NULL. No kernel may be using it. */
void mapping_release(const void *on_device);

#endif
