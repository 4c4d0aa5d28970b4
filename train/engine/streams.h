/* The independent random streams of a seed. Their numbers are part of every run's result. */
#ifndef TRAIN_ENGINE_STREAMS_H
#define TRAIN_ENGINE_STREAMS_H

#include "kernels/dropout.h"

typedef enum {
    STREAM_DROPOUT = 1,
    STREAM_WEIGHTS = 2,
    STREAM_QUANTISATION = 3,
    STREAM_EMBEDDINGS = 4,
    STREAM_BATCHES = 5,
    STREAM_NEIGHBOURS = 6,
    STREAM_EVALUATION = 7,
    STREAM_SEARCH = 8,
    STREAM_EDGES = 9,
    STREAM_LABELS = 16
} Stream;

static inline uint64_t stream_key(int64_t seed, Stream stream) {
    return random_at((uint64_t)seed, stream);
}

static inline EdgeDropout edge_dropout_of_step(int64_t seed, int64_t step, double rate) {
    return edge_dropout_make(rate, random_at(stream_key(seed, STREAM_EDGES), (uint64_t)step));
}

#endif
