/* Graph attention, as the table of operations takes it. For an edge from j to i and each head,
 *     score = leaky_relu(source_vector . z[j] + target_vector . z[i] + edge_vector . features)
 *     out[i] = the sum over j of dropout(softmax over j of score) * z[j]
 * GATv2 has a row r for each target, and with the edge's features f its score is
 *     score = source_vector . leaky_relu(z[j] + r[i] + f * edge_weight)
 * Nothing is kept per edge: the backward pass makes the weights again from the targets' records. */
#ifndef KERNELS_ATTENTION_H
#define KERNELS_ATTENTION_H

#include "kernels/dropout.h"
#include "kernels/sparse.h"

#define ATTENTION_SLOPE 0.2F

/* A target's record has a run of `heads` floats for each of these, side by side so that an edge
 * finds them in one cache line. */
typedef enum {
    RECORD_SCORE, /* target_vector . z */
    RECORD_PEAK,  /* the largest score so far */
    RECORD_TOTAL, /* the sum of exp(score - peak) */
    RECORD_DOT,   /* out . its gradient */
    RECORD_FIELDS
} RecordField;

typedef struct {
    int64_t heads;
    int64_t all_heads;                   /* of which these are some, from dropout.first_column on */
    Tensor source_vector, target_vector; /* [1, heads * width] */
    Tensor edge_vectors;                 /* packed [heads, the edges' features], or absent */
    Tensor records;                      /* [targets, RECORD_FIELDS * heads] */
    Dropout dropout;                     /* its nodes are the targets */
    /* GATv2's, which has no target vector, no scores of rows and no RECORD_SCORE. */
    Tensor target_rows; /* r, [targets, heads * width] */
    Tensor edge_weight; /* [features, heads * width], where the edges have features */
} Attention;

HOST_DEVICE static inline bool attention_is_v2(const Attention *attention) {
    return tensor_present(attention->target_rows);
}

/* The sources on this rank, or those received from others. */
typedef struct {
    const SparsePair *edges; /* [targets, sources]; values and scales do not count */
    Tensor rows;             /* z, [sources, heads * width] */
    Tensor scores;           /* [sources, heads]: source_vector . z */
    Tensor nodes;            /* I32 [sources, 1] indices in the dataset, for dropout */
    bool own;                /* the first rows are the targets, and each has an edge here */
} AttentionSide;

typedef struct {
    Tensor out;                          /* [targets, heads * width] */
    Tensor target_scores;                /* [targets, heads] */
    Tensor source_vector, target_vector; /* added to */
    Tensor edge_vectors;                 /* packed, and added to, where the attention has them */
    /* [sources, heads], for a side whose rows are only a slice of each head's columns. The scores
     * are then those of whole heads, and their gradients are sums over the slices. */
    Tensor source_scores;
    /* GATv2's, in place of those of the scores. The second is added to. */
    Tensor target_rows, edge_weight;
} AttentionGradients;

/* The column of the target's dropout row that decides over an edge. */
HOST_DEVICE static inline uint32_t attention_dropout_column(int32_t source, int64_t all_heads,
                                                            int64_t head) {
    return (uint32_t)(source * all_heads + head);
}

#endif
