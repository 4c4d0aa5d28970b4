/* Edges dealt into buckets of consecutive targets. Placing each edge straight in its row would miss
 * the cache several times for each, while a bucket's work fits in it. */
#ifndef DATA_DATASET_EDGE_BUCKETS_H
#define DATA_DATASET_EDGE_BUCKETS_H

#include "data/dataset/dataset_edges.h"

typedef struct {
    uint32_t *keys;  /* the target's place in its bucket, above the source */
    float *weights;  /* or NULL */
    uint16_t *types; /* or NULL */
} KeyedEdges;

/* Bucket b has the targets from b << row_bits on. It spans [starts[b], starts[b + 1]), and has its
 * edges from firsts[b] on, in the stream's order. */
typedef struct {
    int source_bits, row_bits;
    int64_t count;
    int64_t *starts; /* [count + 1] */
    int64_t *firsts; /* [count] */
    KeyedEdges edges;
} EdgeBuckets;

/* Each bucket begins with room for the edges that its rows have by room[nodes + 1], which are
 * offsets, or NULL. `label` is for progress, which a call within a team does not show. Free the
 * buckets whatever the result. */
MUST_CHECK Status edge_buckets_fill(const EdgeStream *stream, int64_t nodes, const int64_t *room,
                                    const char *label, EdgeBuckets *buckets);
void edge_buckets_free(EdgeBuckets *buckets);

/* One thread's room to sort in. A zeroed one is empty. */
typedef struct {
    KeyedEdges edges;
    int64_t capacity;
} BucketScratch;

/* Sorts a bucket by target, source and type, and keeps equal edges in their order. The result lies
 * in the bucket or in the scratch. */
KeyedEdges edge_buckets_sort(const EdgeBuckets *buckets, int64_t bucket, BucketScratch *scratch);
void bucket_scratch_free(BucketScratch *scratch);

static inline KeyedEdges edge_buckets_from(const EdgeBuckets *buckets, int64_t edge) {
    KeyedEdges all = buckets->edges;
    return (KeyedEdges){all.keys + edge, all.weights ? all.weights + edge : NULL,
                        all.types ? all.types + edge : NULL};
}

static inline int64_t edge_buckets_length(const EdgeBuckets *buckets, int64_t bucket) {
    return buckets->starts[bucket + 1] - buckets->firsts[bucket];
}

static inline Node key_source(uint32_t key, int source_bits) {
    return (Node)(key & ((UINT32_C(1) << source_bits) - 1));
}

#endif
