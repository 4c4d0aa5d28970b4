/* The memory of a device that only counts, as for a dry run. Each call does nothing for a NULL
 * counter, so code that allocates can also say what a dry run has to add. */
#ifndef KERNELS_COUNTER_H
#define KERNELS_COUNTER_H

#include "kernels/attention.h"

/* Without a GPU, both are the host. */
typedef enum { PLACE_HOST, PLACE_DEVICE, PLACE_COUNT } Place;

/* Bytes of an element, for the sizes of arrays. */
enum { INDEX_BYTES = sizeof(int32_t), OFFSET_BYTES = sizeof(int64_t), FLOAT_BYTES = sizeof(float) };

/* What a rank runs on. */
typedef struct {
    bool gpu;
    bool cusparse; /* aggregates on the GPU */
    int threads;
    ElementType rows_type;
} Platform;

typedef struct {
    Platform platform;
    int64_t held[PLACE_COUNT], peak[PLACE_COUNT];
    int64_t dense_scratch, sparse_scratch; /* in floats, held on the device; they only grow */
    int64_t most_entries;                  /* of a placed matrix */
} MemoryCounter;

/* Negative bytes are given back. */
void counter_hold(MemoryCounter *counter, Place place, int64_t bytes);
void counter_hold_briefly(MemoryCounter *counter, Place place, int64_t bytes);

/* The back end's scratch. */
void counter_add_dense_product(MemoryCounter *counter, int64_t rows, const Tensor *weights,
                               int terms);
void counter_add_sparse_product(MemoryCounter *counter, Tensor out, Tensor input);
void counter_add_maxima(MemoryCounter *counter, Tensor gathered);
void counter_add_scattered_sums(MemoryCounter *counter, Tensor out);
void counter_add_attention(MemoryCounter *counter, Tensor out, int64_t heads);
void counter_add_edge_vectors(MemoryCounter *counter, Tensor vectors);
/* Of its backward pass. */
void counter_add_attention_v2(MemoryCounter *counter, const Attention *attention,
                              const AttentionSide *sides, int count);
void counter_add_sparse_linear(MemoryCounter *counter, int64_t rows, Tensor weight);
/* A CPU's, for sparse matrices of at most this size. */
void counter_add_panels(MemoryCounter *counter, int64_t columns, int64_t entries);
/* A GPU's copy, as device_place makes it, without the scales. */
void counter_add_placed_matrix(MemoryCounter *counter, int64_t rows, int64_t entries,
                               int64_t entry_bytes);

#endif
