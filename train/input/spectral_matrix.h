/* The matrix of a spectral embedding, S A S. A is the adjacency with each edge taken both ways at
 * half its weight, and S has the inverse roots of A's degrees, each raised by one constant. Without
 * that constant the leading eigenvectors only mark small components and loose ends (Zhang and Rohe
 * 2018). All calls are collective, and a status is the same on every rank. */
#ifndef TRAIN_INPUT_SPECTRAL_MATRIX_H
#define TRAIN_INPUT_SPECTRAL_MATRIX_H

#include "train/graph/aggregate.h"

typedef struct {
    Engine *engine;
    const RankGraph *graph;
    Block *block;
    bool is_directed;
    bool *has_edges;    /* [the shard's nodes] */
    int64_t connected;  /* the nodes of all ranks that have edges */
    Tensor rows, spare; /* F32 [the shard's nodes, width], packed and uninitialised */
    int64_t counted_host_bytes, counted_device_bytes; /* of the block, in a dry run */
} SpectralMatrix;

/* For a graph without parallel edges, which may be counted. Close it whatever the result. */
MUST_CHECK Status spectral_matrix_open(SpectralMatrix *matrix, Engine *engine,
                                       const RankGraph *graph, int64_t width);
void spectral_matrix_close(SpectralMatrix *matrix); /* local */

/* Inside a pass: spare = the matrix * rows, plus spare if it `adds`. */
void spectral_matrix_multiply(const SpectralMatrix *matrix, bool adds);

#endif
