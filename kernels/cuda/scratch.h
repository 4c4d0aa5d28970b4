/* Upper bounds on what the GPU takes besides the tensors. This needs no CUDA. */
#ifndef KERNELS_CUDA_SCRATCH_H
#define KERNELS_CUDA_SCRATCH_H

#include "kernels/cuda/division.h"

/* cuSPARSE takes a matrix in blocks of at most so many rows. */
#ifndef SPMM_BLOCK_ROWS
#define SPMM_BLOCK_ROWS (1 << 18)
#endif

/* For one term: its weight or that weight's gradient, and what a norm or a sum of its rows needs.
 */
static inline int64_t gpu_dense_scratch_floats(int64_t rows, Tensor weight) {
    int64_t in = round_up(weight.columns, 64), out = round_up(weight.rows, 64);
    int64_t wider = max_i64(in, out);
    return (in + 1) * out + (wider > PANEL ? 4 * rows : 0) +
           MOST_SUMS * min_i64(rows * wider, (int64_t)MOST_SUM_BLOCKS * PANEL + wider);
}

/* Of all matrices with at most so many entries. A hub's segments are more than half full. */
static inline int64_t gpu_most_hub_segments(int64_t entries) {
    return 2 * max_i64(min_i64(entries / LEAST_SEGMENT_EDGES + 1, SEGMENTS_WANTED),
                       entries / MOST_SEGMENT_EDGES + 1);
}

static inline int64_t gpu_hub_scratch_floats(int64_t entries, int64_t columns) {
    return gpu_most_hub_segments(entries) * round_up(columns, 16);
}

static inline int64_t gpu_attention_scratch_floats(int64_t entries, Tensor out, int64_t heads) {
    return gpu_hub_scratch_floats(entries, out.columns) +
           (gpu_most_hub_segments(entries) + out.rows) * heads * FOUND_VALUES +
           2 * min_i64(out.rows, MOST_SUM_BLOCKS) * out.columns;
}

/* By target, two sums for each hub's segment, and where there are remote rows for each target too.
 * By source, one for each hub's segment, and the parts' sums for the parameters. */
static inline int64_t gpu_attention_v2_scratch_floats(int64_t entries, Tensor targets,
                                                      int64_t heads, int64_t features, int64_t own,
                                                      int64_t remote) {
    int64_t in_hubs = gpu_most_hub_segments(entries);
    int64_t parts = attention_parts(max_i64(own, remote) + in_hubs, heads, targets.columns / heads);
    int64_t rows =
        max_i64(2 * (in_hubs + (remote > 0 ? targets.rows : 0)), in_hubs + parts * (1 + features));
    return rows * round_up(targets.columns, 16) + (in_hubs + targets.rows) * heads * FOUND_VALUES;
}

/* A block's sums, and an aligned copy of the input. */
static inline int64_t gpu_cusparse_scratch_floats(Tensor out, int64_t sources) {
    return min_i64(out.rows, SPMM_BLOCK_ROWS) * round_up(out.columns, 16) +
           (out.columns % SLICE != 0 ? sources * round_up(out.columns, SLICE) : 0);
}

/* Without the scales. */
static inline int64_t gpu_matrix_bytes(int64_t rows, int64_t entries, int64_t entry_bytes) {
    return (rows + 2 * gpu_most_hub_segments(entries)) * VECTOR_BYTES + entries * entry_bytes;
}

/* An index, a value and a row for each entry, and one index more for cuSPARSE's own buffer. */
static inline int64_t gpu_cusparse_matrix_bytes(int64_t rows, int64_t entries, ElementType type) {
    int64_t index = sizeof(int32_t);
    return rows * 3 * index + entries * (3 * index + type_size(type));
}

#endif
