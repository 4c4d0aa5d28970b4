/* The operations of kernels/backend.h, for any shapes that fit: no rows and no entries are valid.
 * A NULL epilogue is the plain one. */
#ifndef KERNELS_OPS_H
#define KERNELS_OPS_H

#include "kernels/device.h"

void ops_zero(const Device *device, Tensor out);
void ops_map(const Device *device, Tensor out, Tensor input, const Epilogue *epilogue);
void ops_copy_rows(const Device *device, Tensor out, Tensor input, const RowPairs *rows);
/* Whether the output may be the input, at no cost in time, for a matrix of this shape that has at
 * least so many entries. */
bool ops_spmm_suits_in_place(const Device *device, const Sparse *matrix, int64_t entries);
void ops_spmm(const Device *device, Tensor out, const Sparse *matrix, Tensor input,
              const Epilogue *epilogue, Poll poll);
void ops_linear(const Device *device, Tensor out, const Term *terms, int count,
                const Epilogue *epilogue);
bool ops_linear_may_overwrite_gate(const Device *device, const Epilogue *epilogue);
void ops_linear_backward(const Device *device, Tensor out, Tensor input, const GradientTerm *terms,
                         int count, const Epilogue *epilogue);
void ops_sparse_linear(const Device *device, Tensor out, const SparseTerm *term,
                       const Epilogue *epilogue);
void ops_sparse_linear_backward(const Device *device, const SparseInput *input,
                                const GradientTerm *term);
void ops_moments(const Device *device, Tensor out, const Moments *moments);
void ops_column_sum(const Device *device, Tensor out, Tensor input);
void ops_blend(const Device *device, Tensor out, float out_share, Tensor input, float input_share);
void ops_normalize(const Device *device, Tensor out, Tensor input, const Norm *norm,
                   const Epilogue *epilogue);
void ops_normalize_backward(const Device *device, Tensor input, const Norm *norm,
                            const NormGradients *gradients);
void ops_maxima(const Device *device, const Maxima *maxima, const Sparse *matrix, Tensor input,
                Poll poll);
/* Whether it is faster with them, for rows of this type. */
bool ops_maxima_backward_uses_ties(const Device *device, ElementType type);
void ops_maxima_backward(const Device *device, Tensor out, const SparsePair *edges, Tensor input,
                         const MaximaGradient *gradient, const Epilogue *epilogue, Poll poll);
void ops_share_maxima(const Device *device, Tensor gradient, Tensor ties);
void ops_attention_scores(const Device *device, const Attention *attention,
                          const AttentionSide *side);
void ops_attend(const Device *device, Tensor out, const Attention *attention,
                const AttentionSide *side, const Epilogue *epilogue, Poll poll);
void ops_attend_backward_targets(const Device *device, const Attention *attention,
                                 const AttentionSide *sides, int count,
                                 const AttentionGradients *gradients);
void ops_attend_backward_sources(const Device *device, Tensor out, const Attention *attention,
                                 const AttentionSide *side, const AttentionGradients *gradients,
                                 Poll poll);
void ops_attention_scores_backward(const Device *device, Tensor out, Tensor sums,
                                   const Attention *attention, const AttentionSide *side,
                                   const AttentionGradients *gradients);
void ops_raise_maximum(const Device *device, const RunningMax *maximum, Tensor input);
void ops_pick_winners(const Device *device, Tensor out, const RunningMax *maximum,
                      const Epilogue *epilogue);
void ops_thin(const Device *device, const Sparse *kept, const Thinning *thinning);
void ops_add_degrees(const Device *device, Tensor degrees, const Sparse *matrix, DegreePower power);
void ops_average_features(const Device *device, Tensor sums, const Sparse *matrix, bool is_own);
void ops_pack(const Device *device, Tensor packed, Tensor rows, Quantisation quantisation);
void ops_unpack(const Device *device, Tensor rows, Tensor packed, int bits);
void ops_measure_drift(const Device *device, const Drift *drift);
void ops_pack_differences(const Device *device, Tensor packed, Tensor rows, Tensor held,
                          Tensor list);
void ops_add_differences(const Device *device, Tensor held, Tensor packed, Tensor list);
void ops_loss(const Device *device, const Loss *loss);
void ops_classify(const Device *device, Tensor out, Tensor logits, Tensor picks, Tensor thresholds);
void ops_count_confusion(const Device *device, Tensor counts, const ConfusionCounts *confusion);
void ops_adam(const Device *device, const AdamStep *step);
void ops_sparse_adam(const Device *device, const SparseAdamStep *step);

#endif
