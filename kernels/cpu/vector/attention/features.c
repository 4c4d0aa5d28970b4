/* The edges' features: their term of the scores, and the gradient of the vectors that make it. */
#include "kernels/cpu/vector/attention/run.h"

enum { FEATURES_TOGETHER = 8, FEATURES_AHEAD = 48 };

float *transpose_edge_vectors(float *to, const Attention *attention) {
    const Tensor vectors = attention->edge_vectors;
    const int64_t heads = round_up(vectors.rows, QUAD);
    for (int64_t feature = 0; feature < vectors.columns; feature++)
        for (int64_t head = 0; head < heads; head++)
            to[feature * heads + head] =
                head < vectors.rows ? host_floats(vectors, head)[feature] : 0;
    return tensor_present(vectors) ? to : NULL;
}

static void find_features(Run *run) {
    const Sparse edges = *run->edges;
    const int64_t count = run->count, begin = run->begin;
    for (int64_t e = 0; e < count; e++)
        run->features[e] = sparse_features(&edges, begin + e);
    for (int64_t e = count; e % QUAD != 0; e++)
        run->features[e] = run->features[0];
}

/* All passes come here, and so get the same bits. */
void run_score_features(Run *run) {
    find_features(run);
    const int64_t features = run->edges->feature_count, stride = run->stride,
                  heads = round_up(run->attention->heads, QUAD);
    const Sparse edges = *run->edges;
    const int64_t ahead = run->begin + FEATURES_AHEAD;
    const float *vectors = run->edge_vectors + run->head;
    for (int64_t e = 0, count = run->count; e < count; e += QUAD) {
        prefetch_features(&edges, ahead + e, ahead + e + QUAD);
        Quad terms[QUAD] = {0};
        for (int64_t feature = 0; feature < features; feature++) {
            Quad vector = quad_load(vectors + feature * heads);
            UNROLL
            for (int i = 0; i < QUAD; i++)
                terms[i] += run->features[e + i][feature] * vector;
        }
        UNROLL
        for (int i = 0; i < QUAD; i++)
            quad_store(run->of_edges[EDGE_FEATURES] + (e + i) * stride, terms[i]);
    }
}

void run_undo_features(Run *run, float *gradient) {
    const int64_t features = run->edges->feature_count, stride = run->stride, count = run->count;
    float *of_scores = run->of_edges[EDGE_FEATURES];
    for (int64_t at = 0; at < count * stride; at += LANES)
        vec_store(of_scores + at,
                  vec_load(of_scores + at) * vec_load(run->of_edges[EDGE_SLOPED] + at) -
                      vec_load(run->of_edges[EDGE_TERM] + at));
    for (int64_t first = 0; first < features; first += FEATURES_TOGETHER) {
        /* Past an edge's last feature come the next one's, whose sums are left out. */
        Quad sums[FEATURES_TOGETHER] = {0};
        for (int64_t e = 0; e < count; e++) {
            Quad of_score = quad_load(of_scores + e * stride);
            UNROLL
            for (int i = 0; i < FEATURES_TOGETHER; i++)
                sums[i] += run->features[e][first + i] * of_score;
        }
        float found[FEATURES_TOGETHER][QUAD];
        UNROLL
        for (int i = 0; i < FEATURES_TOGETHER; i++)
            quad_store(found[i], sums[i]);
        for (int64_t head = 0; head < run->heads; head++)
            for (int64_t i = 0; i < min_i64(FEATURES_TOGETHER, features - first); i++)
                gradient[(run->head + head) * features + first + i] += found[i][head];
    }
}
