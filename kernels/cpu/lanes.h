/* What the kernels without a compress instruction look up. */
#ifndef KERNELS_CPU_LANES_H
#define KERNELS_CPU_LANES_H

#include <stdint.h>

/* For each byte, the numbers of its set bits, one to a byte from the lowest on; then zeros. */
extern const uint64_t SET_BITS[256];

#endif
