/* Counter-based random numbers: each is a pure function of a key and a position, so that no
 * result depends on the thread, rank or partition that draws it. */
#ifndef BASE_RANDOM_H
#define BASE_RANDOM_H

#include <stdint.h>

#include "base/host_device.h"

/* The finaliser of SplitMix64. */
HOST_DEVICE static inline uint64_t random_mix(uint64_t bits) {
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31);
}

/* 64 random bits, which also serve as the key of a stream of their own. */
HOST_DEVICE static inline uint64_t random_at(uint64_t key, uint64_t position) {
    return random_mix(key + (position + 1) * 0x9e3779b97f4a7c15U);
}

/* Uniform in [0, 1). */
static inline double random_unit(uint64_t bits) {
    return (double)(bits >> 11) * 0x1p-53;
}

/* Uniform in [0, bound). */
HOST_DEVICE static inline uint64_t random_below(uint64_t bits, uint64_t bound) {
    __extension__ typedef unsigned __int128 Wide;
    return (uint64_t)(((Wide)bits * bound) >> 64);
}

#endif
