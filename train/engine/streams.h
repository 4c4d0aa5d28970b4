/* The independent random streams of a seed. Their numbers are part of every run's result. */
#ifndef TRAIN_ENGINE_STREAMS_H
#define TRAIN_ENGINE_STREAMS_H

#include "base/random.h"

typedef enum {
    STREAM_DROPOUT = 1,
    STREAM_WEIGHTS = 2,
    STREAM_QUANTISATION = 3,
    STREAM_EMBEDDINGS = 4,
    STREAM_BATCHES = 5,
    STREAM_NEIGHBOURS = 6,
    STREAM_EVALUATION = 7,
    STREAM_SEARCH = 8,
    STREAM_LABELS = 16
} Stream;

static inline uint64_t stream_key(int64_t seed, Stream stream) {
    return random_at((uint64_t)seed, stream);
}

#endif
