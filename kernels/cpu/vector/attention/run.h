/* Attention takes a strip's edges a run at a time, which is several whole rows or a piece of a long
 * one, and a group of up to four heads at a time. It weighs all of a run's edges in whole vectors,
 * wherever its rows end, and then gathers. */
#ifndef KERNELS_CPU_VECTOR_ATTENTION_RUN_H
#define KERNELS_CPU_VECTOR_ATTENTION_RUN_H

#include "kernels/cpu/vector/kernels.h"

#define run_next FOR_ISA(run_next)
#define run_weigh FOR_ISA(run_weigh)
#define run_gather FOR_ISA(run_gather)
#define run_score_features FOR_ISA(run_score_features)
#define run_undo_features FOR_ISA(run_undo_features)
#define run_undo_scores FOR_ISA(run_undo_scores)
#define transpose_edge_vectors FOR_ISA(transpose_edge_vectors)
#define add_vector_gradients FOR_ISA(add_vector_gradients)

enum {
    QUAD = 4,
    RUN_EDGES = 512,
    V2_RUN_EDGES = 64,
    RUN_SLACK = 64, /* floats that may be written past those in use */
    RUN_EDGE_FLOATS = RUN_EDGES * QUAD + RUN_SLACK,
    RUN_ROW_FLOATS = STRIP_ROWS * QUAD,
};

/* A row of the edges' matrix is a target, but in the last a source. */
typedef enum { FORWARD, BY_TARGET, BY_SOURCE } AttentionPass;

/* Of each edge and head. Going forward the softmax is not yet divided by its total. */
typedef enum {
    EDGE_WEIGHT, /* the softmax, after dropout */
    EDGE_SLOPED, /* going back: that, times the leaky ReLU's slope */
    /* Before dropout: going forward the softmax, going back that times the slope, and by source
     * also times the target's RECORD_DOT. */
    EDGE_TERM,
    EDGE_TARGET_DOT, /* this and the next are run_weigh's own */
    EDGE_DROPOUT,
    /* With features: their term of the score, and by source then the rows' dot product. */
    EDGE_FEATURES,
    EDGE_FIELDS
} EdgeField;

/* What GATv2 reads for each edge, as floats. The sum is that of the leaky ReLU's terms, and is only
 * stored where there are features. */
typedef enum { OPERAND_SOURCE, OPERAND_TARGET, OPERAND_GRADIENT, OPERAND_SUM, OPERANDS } Operand;

/* Zeroed at first, but for the pass, the attention, the edge vectors and the tiles. */
typedef struct {
    /* An edge's or a row's heads lie side by side, `stride` from the next one's. */
    _Alignas(64) float of_edges[EDGE_FIELDS][RUN_EDGE_FLOATS];
    /* Of each row and head, over the run's edges alone. */
    Vec products[2][RUN_ROW_FLOATS];                         /* run_gather's own */
    float peaks[RUN_ROW_FLOATS];                             /* going forward: the largest score */
    float totals[RUN_ROW_FLOATS];                            /* the sum of the terms */
    float dots[RUN_ROW_FLOATS], sloped_dots[RUN_ROW_FLOATS]; /* going back: see run_gather */

    AttentionPass pass;
    const Attention *attention;
    const float *edge_vectors; /* transposed, or NULL */
    const AttentionSide *side;
    const Sparse *edges;
    Tensor far; /* the rows at the edges' far ends */

    int64_t first, rows;              /* of the matrix */
    int64_t begin, count;             /* its entries */
    int64_t bounds[STRIP_ROWS + 1];   /* where each row's start, counted from `begin` */
    bool starts, ends;                /* it has the first, the last edges of its rows */
    int64_t head, heads, stride;      /* the group's first, and their count */
    const float *features[RUN_EDGES]; /* of each edge */

    /* GATv2's: where each edge's operands start, in their tensors or else in the tiles. */
    const float *operands[OPERANDS][V2_RUN_EDGES + 16];
    float *tiles; /* v2_run_floats of them */
} Run;

static inline void run_enter(Run *run, const AttentionSide *side, Tensor far, Strip strip) {
    run->side = side;
    run->edges = run->pass == BY_SOURCE ? &side->edges->backward : &side->edges->forward;
    run->far = far;
    run->first = strip.first;
    run->begin = run->edges->offsets[strip.first];
    run->rows = run->count = 0;
    run->ends = true;
}

/* Moves on to the strip's first or next run, if there is one. */
bool run_next(Run *run, Strip strip);
/* Turns to the group that starts at `head`, and sets what its edges have, and its peaks. */
void run_weigh(Run *run, int64_t head);
/* Sums each row's far rows, weighted, into the tile `sums`, and sets its totals. Going forward it
 * divides by those. Going back it sums the dot products of the far rows with the run's own, `near`,
 * which are F32: by EDGE_SLOPED, and by target also by EDGE_WEIGHT, in place of `sums`. It spills
 * into the columns after the group's. */
void run_gather(Run *run, Tensor sums, Tensor near);

/* features.c */

/* Fills `to` with a row of whole quads for each feature, and returns it, or NULL without any. */
float *transpose_edge_vectors(float *to, const Attention *attention);
/* Sets EDGE_FEATURES for the group. */
void run_score_features(Run *run);
/* After run_gather by source. Adds to the edge vectors' gradient, which is packed. */
void run_undo_features(Run *run, float *gradient);

/* scores.c */

/* to = sums + what follows for the rows `z`, in whole vectors, from the gradients of their scores.
 * Those as sources are the run's sloped dots, and those as targets count in its last piece alone.
 * Adds what follows for the source vector and the target vector to the two rows of `vectors`. */
void run_undo_scores(Run *run, Tensor to, Tensor sums, Tensor vectors, Tensor z,
                     Tensor target_scores);
void add_vector_gradients(const AttentionGradients *gradients, Tensor vectors);

/* How many entries after its own each of the run's edges has, up to `most`. */
INLINE int64_t run_ahead(const Run *run, int64_t most) {
    return min_i64(most, sparse_entries(run->edges) - run->begin - run->count);
}

/* Of the entries [first, end), as far as there are any. A transpose's lie anywhere. */
INLINE void prefetch_features(const Sparse *edges, int64_t first, int64_t end) {
    const int64_t bytes = edges->feature_count * (int64_t)sizeof(float);
    for (end = min_i64(end, sparse_entries(edges)); first < end; first++) {
        const char *start = (const char *)sparse_features(edges, first);
        for (int64_t at = 0; at < bytes; at += 64)
            __builtin_prefetch(start + at, 0, 2);
        __builtin_prefetch(start + bytes - 1, 0, 2);
    }
}

INLINE int64_t head_width(const Attention *attention) {
    return attention->source_vector.columns / attention->heads;
}

/* It shares the transposed edge vectors, or else nothing. */
static inline Team run_team(const Attention *attention, const Sparse *edges,
                            int64_t scratch_floats) {
    int64_t columns = attention->heads * round_up(head_width(attention), LANES);
    Team team =
        team_gather_sharing((sparse_entries(edges) + edges->rows) * columns, scratch_floats,
                            round_up(attention->heads, QUAD) * attention->edge_vectors.columns);
    team.shared = transpose_edge_vectors(team.shared, attention);
    return team;
}

/* Of a group, in a panel of at most so many vectors. */
INLINE int heads_together(int vectors, int most) {
    return QUAD * vectors <= most ? QUAD : 2 * vectors <= most ? 2 : 1;
}

INLINE float *record(const Attention *attention, int64_t target, RecordField field) {
    return host_floats(attention->records, target) + field * attention->heads;
}

typedef float UnalignedQuad __attribute__((vector_size(4 * QUAD), aligned(1), may_alias));

INLINE Quad quad_all(float value) {
    return value - (Quad){0};
}

INLINE Quad quad_load(const float *from) {
    return *(const UnalignedQuad *)from;
}

INLINE void quad_store(float *to, Quad value) {
    *(UnalignedQuad *)to = value;
}

/* As vec_store_first, for a count of at least 1. */
INLINE void quad_store_first(float *to, Quad value, int64_t count) {
    if (count >= QUAD) {
        quad_store(to, value);
        return;
    }
    to[0] = value[0];
    if (count > 1)
        to[1] = value[1];
    if (count > 2)
        to[2] = value[2];
}

/* As vec_max. */
INLINE Quad quad_max(Quad a, Quad b) {
#if defined(__SSE__)
    return __builtin_ia32_maxps(a, b);
#else
    return (Quad){a[0] > b[0] ? a[0] : b[0], a[1] > b[1] ? a[1] : b[1], a[2] > b[2] ? a[2] : b[2],
                  a[3] > b[3] ? a[3] : b[3]};
#endif
}

#endif
