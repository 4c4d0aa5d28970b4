/* A spectral embedding, and its extension to more nodes. Both calls are collective, and their
 * status is the same on every rank. Each takes a graph without parallel edges. */
#ifndef TRAIN_INPUT_SPECTRAL_H
#define TRAIN_INPUT_SPECTRAL_H

#include "train/engine/engine.h"
#include "train/graph/rank_graph.h"

/* The leading eigenvectors of train/input/spectral_matrix.h. Those of close eigenvalues are mixed,
 * and those of eigenvalues near or below 0 fade to zeros. */
typedef struct {
    int64_t width;
    /* [the shard's nodes][width], with columns whose mean square over the nodes with edges is 1 /
     * width. A row of zeros is a node that the embedding does not have. */
    float *vectors;
    double *values; /* [width] each column's Rayleigh quotient */
} Spectrum;

/* Fills the arrays. They depend on the graph and the nodes' order in the dataset alone, up to
 * rounding. For a counted graph it only counts its memory. */
MUST_CHECK Status spectral_find(const Spectrum *spectrum, Engine *engine, const RankGraph *graph);

/* How well an embedding suits a graph. Counts are over all ranks. */
typedef struct {
    int64_t compared;  /* nodes that it has, with a neighbour that it has too */
    int64_t extended;  /* nodes that took a row from their neighbours */
    int64_t unreached; /* nodes that have edges, and still no row */
    /* The mean cosine between a compared node's row and the one that its neighbours would give it:
     * near 1 on the embedding's own graph, and near 0 on an unrelated one. */
    double agreement;
} SpectralFit;

/* Fills vectors[the shard's nodes][width] with the spectrum's. A node that it lacks gets the row
 * that the eigenvalue equation gives it from its neighbours (Nyström's extension), and then serves
 * its own neighbours in turn, for a few hops. */
MUST_CHECK Status spectral_extend(const Spectrum *spectrum, Engine *engine, const RankGraph *graph,
                                  float *vectors, SpectralFit *fit);

/* What scales a row to length 1. One so short that it is mostly error stays short. */
double spectral_row_scale(const float *row, int64_t width);

#endif
