/* The attention operations of the reference back end. */
#ifndef KERNELS_REF_ATTENTION_H
#define KERNELS_REF_ATTENTION_H

#include "kernels/backend.h"

void ref_attention_scores(const Attention *attention, const AttentionSide *side);
void ref_attend(Tensor out, const Attention *attention, const AttentionSide *side,
                const Epilogue *epilogue, Poll poll);
void ref_attend_backward_targets(const Attention *attention, const AttentionSide *sides, int count,
                                 const AttentionGradients *gradients);
void ref_attend_backward_sources(Tensor out, const Attention *attention, const AttentionSide *side,
                                 const AttentionGradients *gradients, Poll poll);
void ref_attention_scores_backward(Tensor out, Tensor sums, const Attention *attention,
                                   const AttentionSide *side, const AttentionGradients *gradients);

#endif
