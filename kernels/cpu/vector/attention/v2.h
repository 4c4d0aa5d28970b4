/* GATv2 on the runs of run.h. Its scores need whole rows, so its runs are short: the rows that the
 * scores bring into the cache are still there when they are summed. */
#ifndef KERNELS_CPU_VECTOR_ATTENTION_V2_H
#define KERNELS_CPU_VECTOR_ATTENTION_V2_H

#include "kernels/cpu/vector/attention/run.h"

#define v2_score FOR_ISA(v2_score)
#define v2_dot FOR_ISA(v2_dot)
#define v2_backward_targets FOR_ISA(v2_backward_targets)
#define v2_backward_sources FOR_ISA(v2_backward_sources)

/* The tiles in run->tiles, one for each operand. */
static inline int64_t v2_tile_floats(const Attention *attention) {
    int64_t heads = min_i64(attention->heads, QUAD);
    return tile_floats(STRIP_ROWS, heads * round_up(head_width(attention), LANES));
}

static inline int64_t v2_run_floats(const Attention *attention) {
    return attention_is_v2(attention) ? OPERANDS * v2_tile_floats(attention) : 0;
}

/* Finds the group's source and target rows, and leaves each edge's score in EDGE_WEIGHT. */
void v2_score(Run *run);
/* Then leaves in `dots` each edge's source row times its target's gradient, laid out likewise. */
void v2_dot(Run *run, Tensor gradient, float *dots);

void v2_backward_targets(const Attention *attention, const AttentionSide *sides, int count,
                         const AttentionGradients *gradients);
void v2_backward_sources(Tensor out, const Attention *attention, const AttentionSide *side,
                         const AttentionGradients *gradients, Poll poll);

#endif
