/* Hands out a thread's scratch, or only measures it. */
#ifndef KERNELS_CPU_VECTOR_DENSE_ARENA_H
#define KERNELS_CPU_VECTOR_DENSE_ARENA_H

#include "kernels/cpu/vector/tiles.h"

typedef struct {
    float *memory;
    int64_t used;
    bool measures;
} Arena;

static inline float *arena_take(Arena *arena, int64_t floats) {
    float *start = arena->measures ? NULL : arena->memory + arena->used;
    arena->used += round_up(floats, 16);
    return start;
}

static inline float *arena_tile(Arena *arena, int64_t rows, int64_t columns) {
    return arena_take(arena, tile_floats(rows, columns));
}

#endif
