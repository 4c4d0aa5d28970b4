/* How the GPU's kernels divide their work. This needs no CUDA. */
#ifndef KERNELS_CUDA_DIVISION_H
#define KERNELS_CUDA_DIVISION_H

#include "base/numbers.h"
#include "kernels/tensor.h"

enum {
    WARP = 32,
    BLOCK_THREADS = 128,
    VECTOR_BYTES = 16,
    SLICE = 8,            /* the columns of a lane */
    PANEL = WARP * SLICE, /* the most columns of a group of lanes */
    ROWS_IN_FLIGHT = 4,   /* that a group loads before it adds any */
    MOST_SUMS = 3,        /* over rows, in one kernel */
    FOUND_VALUES = 3,     /* that attention keeps of a segment, for each head */
};

HOST_DEVICE static inline bool rows_are_aligned(Tensor tensor) {
    return ((uintptr_t)tensor.data | (uintptr_t)tensor_row_bytes(tensor)) % VECTOR_BYTES == 0;
}

/* A shape without memory, whose rows all start a vector. */
static inline Tensor tensor_aligned(ElementType type, int64_t rows, int64_t columns) {
    Tensor shape = tensor_packed(type, rows, columns);
    shape.stride = round_up(columns, VECTOR_BYTES / type_size(type));
    return shape;
}

HOST_DEVICE static inline int64_t panels_in(int64_t columns) {
    return (int64_t)((uint64_t)(columns + PANEL - 1) / PANEL);
}

/* Of the smallest group that holds so many columns, or else a panel. */
HOST_DEVICE static inline int lanes_for(int64_t columns) {
    return columns > PANEL / 2    ? WARP
           : columns > PANEL / 4  ? WARP / 2
           : columns > PANEL / 8  ? WARP / 4
           : columns > PANEL / 16 ? WARP / 8
           : columns > SLICE      ? 2
                                  : 1;
}

/* A group that follows edges has a lane for each row in flight. */
HOST_DEVICE static inline int gather_lanes(int64_t columns) {
    return (int)max_i64(lanes_for(columns), ROWS_IN_FLIGHT);
}

/* The longest segment must not hold up a small matrix, nor a large one's hubs need much scratch. */
#ifndef LEAST_SEGMENT_EDGES
#define LEAST_SEGMENT_EDGES 128
#endif
enum { MOST_SEGMENT_EDGES = 1024, SEGMENTS_WANTED = 1 << 16 };

static inline int32_t segment_edges(int64_t entries) {
    return (int32_t)min_i64(max_i64(divide_up(entries, SEGMENTS_WANTED), LEAST_SEGMENT_EDGES),
                            MOST_SEGMENT_EDGES);
}

/* Some of cuBLASLt's kernels give 32 rows to each of at most 65535 blocks. */
#ifndef MOST_GEMM_ROWS
#define MOST_GEMM_ROWS (1 << 20)
#endif

/* Sums over rows take up to so many blocks: several for each processor of any GPU. */
#ifndef MOST_SUM_BLOCKS
#define MOST_SUM_BLOCKS 2048
#endif

/* GATv2 deals so many segments to parts that have as many warps in all. */
static inline int64_t attention_parts(int64_t segments, int64_t heads, int64_t width) {
    return min_i64(segments,
                   divide_up((int64_t)MOST_SUM_BLOCKS * WARP, heads * gather_lanes(width)));
}

#endif
