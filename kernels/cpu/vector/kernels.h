/* The operations of the tuned back end. Each sums a tile of rows in scratch memory that stays in
 * cache, and tile_epilogue takes it from there to the output. */
#ifndef KERNELS_CPU_VECTOR_KERNELS_H
#define KERNELS_CPU_VECTOR_KERNELS_H

#include "kernels/cpu/team.h"
#include "kernels/cpu/vector/tiles.h"

#define sums_add_moments FOR_ISA(sums_add_moments)
#define sums_flush FOR_ISA(sums_flush)
#define sums_collect FOR_ISA(sums_collect)
#define cpu_map FOR_ISA(cpu_map)
#define cpu_copy_rows FOR_ISA(cpu_copy_rows)
#define cpu_sparse_adam FOR_ISA(cpu_sparse_adam)
#define cpu_spmm FOR_ISA(cpu_spmm)
#define cpu_linear FOR_ISA(cpu_linear)
#define cpu_linear_backward FOR_ISA(cpu_linear_backward)
#define cpu_sparse_linear FOR_ISA(cpu_sparse_linear)
#define cpu_sparse_linear_backward FOR_ISA(cpu_sparse_linear_backward)
#define cpu_moments FOR_ISA(cpu_moments)
#define cpu_blend FOR_ISA(cpu_blend)
#define cpu_normalize FOR_ISA(cpu_normalize)
#define cpu_normalize_backward FOR_ISA(cpu_normalize_backward)
#define cpu_maxima FOR_ISA(cpu_maxima)
#define cpu_maxima_backward FOR_ISA(cpu_maxima_backward)
#define cpu_share_maxima FOR_ISA(cpu_share_maxima)
#define cpu_attention_scores FOR_ISA(cpu_attention_scores)
#define cpu_attend FOR_ISA(cpu_attend)
#define cpu_attend_backward_targets FOR_ISA(cpu_attend_backward_targets)
#define cpu_attend_backward_sources FOR_ISA(cpu_attend_backward_sources)
#define cpu_attention_scores_backward FOR_ISA(cpu_attention_scores_backward)
#define cpu_raise_maximum FOR_ISA(cpu_raise_maximum)
#define cpu_pick_winners FOR_ISA(cpu_pick_winners)
#define cpu_thin FOR_ISA(cpu_thin)
#define cpu_add_degrees FOR_ISA(cpu_add_degrees)
#define cpu_average_features FOR_ISA(cpu_average_features)
#define cpu_pack FOR_ISA(cpu_pack)
#define cpu_unpack FOR_ISA(cpu_unpack)
#define cpu_measure_drift FOR_ISA(cpu_measure_drift)
#define cpu_pack_differences FOR_ISA(cpu_pack_differences)
#define cpu_add_differences FOR_ISA(cpu_add_differences)
#define cpu_loss FOR_ISA(cpu_loss)
#define cpu_classify FOR_ISA(cpu_classify)
#define cpu_adam FOR_ISA(cpu_adam)

/* A thread's sums over rows, at the start of its scratch. A run of rows is summed in single
 * precision, and then flushed into the totals. */
typedef struct {
    double *totals;
    float *run;
    int64_t count;
} ColumnSums;

enum { SUMS_RUN_ROWS = 64 };

static inline int64_t sums_floats(int64_t count) {
    return 3 * count;
}

static inline ColumnSums sums_start(float *scratch, int64_t count) {
    memset(scratch, 0, (size_t)sums_floats(count) * sizeof(float));
    return (ColumnSums){(void *)scratch, scratch + 2 * count, count};
}

/* Adds one or two moments, without their scale, to the run from its sum `first` on. Each takes
 * whole vectors. */
void sums_add_moments(ColumnSums sums, int64_t first, const Moments *moments, int64_t count);
void sums_flush(ColumnSums sums);
/* The one row of `out` = scale * the threads' totals, from their sum `first` on. */
void sums_collect(Tensor out, const Team *team, int64_t first, double scale);

void cpu_map(Tensor out, Tensor input, const Epilogue *epilogue);
void cpu_copy_rows(Tensor out, Tensor input, const RowPairs *rows);
void cpu_spmm(Tensor out, const Sparse *matrix, Tensor input, const Epilogue *epilogue, Poll poll);
void cpu_linear(Tensor out, const Term *terms, int count, const Epilogue *epilogue);
void cpu_linear_backward(Tensor out, Tensor input, const GradientTerm *terms, int count,
                         const Epilogue *epilogue);
void cpu_sparse_linear(Tensor out, const SparseTerm *term, const Epilogue *epilogue);
void cpu_sparse_linear_backward(const SparseInput *input, const GradientTerm *term);
void cpu_moments(Tensor out, const Moments *moments);
void cpu_blend(Tensor out, float out_share, Tensor input, float input_share);
void cpu_normalize(Tensor out, Tensor input, const Norm *norm, const Epilogue *epilogue);
void cpu_normalize_backward(Tensor input, const Norm *norm, const NormGradients *gradients);
void cpu_maxima(const Maxima *maxima, const Sparse *matrix, Tensor input, Poll poll);
void cpu_maxima_backward(Tensor out, const SparsePair *edges, Tensor input,
                         const MaximaGradient *gradient, const Epilogue *epilogue, Poll poll);
void cpu_share_maxima(Tensor gradient, Tensor ties);
void cpu_attention_scores(const Attention *attention, const AttentionSide *side);
void cpu_attend(Tensor out, const Attention *attention, const AttentionSide *side,
                const Epilogue *epilogue, Poll poll);
void cpu_attend_backward_targets(const Attention *attention, const AttentionSide *sides, int count,
                                 const AttentionGradients *gradients);
void cpu_attend_backward_sources(Tensor out, const Attention *attention, const AttentionSide *side,
                                 const AttentionGradients *gradients, Poll poll);
void cpu_attention_scores_backward(Tensor out, Tensor sums, const Attention *attention,
                                   const AttentionSide *side, const AttentionGradients *gradients);
void cpu_raise_maximum(const RunningMax *maximum, Tensor input);
void cpu_pick_winners(Tensor out, const RunningMax *maximum, const Epilogue *epilogue);
void cpu_thin(const Sparse *kept, const Thinning *thinning);
void cpu_add_degrees(Tensor degrees, const Sparse *matrix, DegreePower power);
void cpu_average_features(Tensor sums, const Sparse *matrix, bool is_own);
void cpu_pack(Tensor packed, Tensor rows, Quantisation quantisation);
void cpu_unpack(Tensor rows, Tensor packed, int bits);
void cpu_measure_drift(const Drift *drift);
void cpu_pack_differences(Tensor packed, Tensor rows, Tensor held, Tensor list);
void cpu_add_differences(Tensor held, Tensor packed, Tensor list);
void cpu_loss(const Loss *loss);
void cpu_classify(Tensor out, Tensor logits, Tensor picks, Tensor thresholds);
void cpu_adam(const AdamStep *step);
void cpu_sparse_adam(const SparseAdamStep *step);

#endif
