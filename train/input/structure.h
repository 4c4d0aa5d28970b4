/* --structure: features made from the graph, which follow a node's own. They are the standardised
 * logarithms of its in-degree and out-degree, and then its row of a spectral embedding. Calls that
 * return a status are collective, and it is the same on every rank. */
#ifndef TRAIN_INPUT_STRUCTURE_H
#define TRAIN_INPUT_STRUCTURE_H

#include "train/input/spectral.h"

typedef enum { STRUCTURE_NONE, STRUCTURE_DEGREE, STRUCTURE_SPECTRAL } StructureKind;
extern const char *const STRUCTURE_NAMES[]; /* ends with NULL */

enum { DEGREE_COLUMNS = 2, LEAST_STRUCTURE_DIM = 2, MAX_STRUCTURE_DIM = 1024 };

typedef struct {
    int kind;    /* StructureKind */
    int64_t dim; /* of a spectral embedding */
} StructureSpec;

static inline int64_t structure_spectral_width(StructureSpec spec) {
    return spec.kind == STRUCTURE_SPECTRAL ? spec.dim : 0;
}

static inline int32_t structure_width(StructureSpec spec) {
    return spec.kind == STRUCTURE_NONE ? 0
                                       : DEGREE_COLUMNS + (int32_t)structure_spectral_width(spec);
}

/* What a model keeps, so that the columns mean the same on another graph. */
typedef struct {
    double degree_mean[DEGREE_COLUMNS], degree_deviation[DEGREE_COLUMNS];
    Spectrum spectrum; /* of width 0 where there is none */
    double agreement;  /* of the spectrum with the graph that was trained on */
} Structure;

/* With zeros for the nodes of a shard. Free it whatever the result. */
MUST_CHECK Status structure_open(Structure *structure, StructureSpec spec, const Shard *shard);
/* Accepts a zeroed one. */
void structure_free(Structure *structure);

/* How a graph stands to the one that a structure was made for. Degrees suit any graph. */
typedef enum { KINSHIP_NONE, KINSHIP_DISTANT, KINSHIP_CLOSE } Kinship;
Kinship structure_kinship(const Structure *structure, SpectralFit fit);

/* The rest needs the shard's edges, and takes all relations as one. */

/* `seen` marks the shard's nodes that count, where the graph has edges between these only; or is
 * NULL. Leaves the agreement unset. */
MUST_CHECK Status structure_fit(Structure *structure, Engine *engine, const RankGraph *graph,
                                const bool *seen);
/* Gives the nodes that the spectrum lacks their rows in this graph, for good. */
MUST_CHECK Status structure_extend(Structure *structure, Engine *engine, const RankGraph *graph,
                                   SpectralFit *fit);
/* *rows is [the shard's nodes][structure_width], and the caller frees it whatever the result. *fit
 * is zeroed without a spectrum. */
MUST_CHECK Status structure_make_rows(const Structure *structure, Engine *engine,
                                      const RankGraph *graph, float **rows, SpectralFit *fit);

/* For a counted graph: holds the memory of a fitted structure, and briefly that of fitting it and
 * of making rows. Local. */
void structure_count(StructureSpec spec, Engine *engine, const RankGraph *graph);

#endif
