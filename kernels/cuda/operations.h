/* The operations of kernels/backend.h on the GPU, and what their files share. */
#ifndef KERNELS_CUDA_OPERATIONS_H
#define KERNELS_CUDA_OPERATIONS_H

#include "kernels/cuda/device/launch.h"
#include "kernels/cuda/gpu.h"
#include "kernels/cuda/storage.h"

static inline bool epilogue_is_plain(const Epilogue *epilogue) {
    return !tensor_present(epilogue->addend) && !tensor_present(epilogue->bias) &&
           epilogue->activation == ACTIVATION_NONE && epilogue->dropout.rate == 0;
}

/* rows.c */
void cuda_map(Tensor out, Tensor input, const Epilogue *epilogue);
void cuda_raise_maximum(const RunningMax *maximum, Tensor input);
void cuda_pick_winners(Tensor out, const RunningMax *maximum, const Epilogue *epilogue);
void cuda_pack(Tensor packed, Tensor rows, Quantisation quantisation);
void cuda_unpack(Tensor rows, Tensor packed, int bits);
void cuda_measure_drift(const Drift *drift);
void cuda_pack_differences(Tensor packed, Tensor rows, Tensor held, Tensor list);
void cuda_add_differences(Tensor held, Tensor packed, Tensor list);
void cuda_copy_rows(Tensor out, Tensor input, const RowPairs *rows);
void cuda_sparse_adam(const SparseAdamStep *step);
void cuda_blend(Tensor out, float out_share, Tensor input, float input_share);
void cuda_classify(Tensor out, Tensor logits, Tensor picks, Tensor thresholds);
void cuda_count_confusion(Tensor counts, const ConfusionCounts *confusion);
void cuda_adam(const AdamStep *step);

/* statistics.c */
void cuda_moments(Tensor out, const Moments *moments);
void cuda_normalize(Tensor out, Tensor input, const Norm *norm, const Epilogue *epilogue);
void cuda_normalize_backward(Tensor input, const Norm *norm, const NormGradients *gradients);
void cuda_loss(const Loss *loss);
/* In one pass over a backward product's `rows`: the rest of its epilogue, and then the norm's
 * steps, of which there is at least one. */
void end_through_norm(Tensor rows, const Epilogue *rest, const NormEpilogue *norm);
/* For sums over these rows. It lacks its totals, and memory for its partial sums. */
ColumnSums column_sums_for(Tensor rows, int64_t span, int count);

/* dense.c */
void cuda_linear(Tensor out, const Term *terms, int count, const Epilogue *epilogue);
void cuda_linear_backward(Tensor out, Tensor input, const GradientTerm *terms, int count,
                          const Epilogue *epilogue);

/* spmm.c */
void cuda_spmm(Tensor out, const Sparse *matrix, Tensor input, const Epilogue *epilogue, Poll poll);
void cuda_sparse_linear(Tensor out, const SparseTerm *term, const Epilogue *epilogue);
void cuda_sparse_linear_backward(const SparseInput *input, const GradientTerm *term);
void cuda_thin(const Sparse *kept, const Thinning *thinning);
void cuda_add_degrees(Tensor degrees, const Sparse *matrix, DegreePower power);
void cuda_average_features(Tensor sums, const Sparse *matrix, bool is_own);
void spmm_force(int variant);

/* cusparse_spmm.c */
bool cusparse_is_right_for(ElementType type);
const char *cusparse_caveat(void); /* as in kernels/plugin.h */
/* A matrix keeps the method of its first product. */
void cusparse_spmm(Tensor out, const Sparse *matrix, Tensor input, const Epilogue *epilogue,
                   SpmmMethod method);

/* maxima.c */
void cuda_maxima(const Maxima *maxima, const Sparse *matrix, Tensor input, Poll poll);
void cuda_maxima_backward(Tensor out, const SparsePair *edges, Tensor input,
                          const MaximaGradient *gradient, const Epilogue *epilogue, Poll poll);
void cuda_share_maxima(Tensor gradient, Tensor ties);

/* attention.c */
void cuda_attention_scores(const Attention *attention, const AttentionSide *side);
void cuda_attend(Tensor out, const Attention *attention, const AttentionSide *side,
                 const Epilogue *epilogue, Poll poll);
void cuda_attend_backward_targets(const Attention *attention, const AttentionSide *sides, int count,
                                  const AttentionGradients *gradients);
void cuda_attend_backward_sources(Tensor out, const Attention *attention, const AttentionSide *side,
                                  const AttentionGradients *gradients, Poll poll);
void cuda_attention_scores_backward(Tensor out, Tensor sums, const Attention *attention,
                                    const AttentionSide *side, const AttentionGradients *gradients);

/* sampler.c */
DeviceSampler *device_sampler_open(const SampleGraph *graph);
void device_sampler_close(DeviceSampler *sampler);
void device_sampler_sample(DeviceSampler *sampler, const NeighbourSample *sample);

/* collectives.c; as in kernels/plugin.h */
MUST_CHECK Status collectives_load(const Nccl **loaded);

#endif
