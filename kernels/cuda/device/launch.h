/* The device kernels, as C sees them. Each takes one job, whose pointers are the device's, and has
 * at least one row to work on. */
#ifndef KERNELS_CUDA_DEVICE_LAUNCH_H
#define KERNELS_CUDA_DEVICE_LAUNCH_H

#include <cuda_runtime_api.h>
#include <stdalign.h>

#include "kernels/backend.h"
#include "kernels/cuda/division.h"

#ifdef __cplusplus
extern "C" {
#endif

/* An Epilogue without a norm, and whose bias may have the output's type. */
typedef struct {
    Epilogue steps;
    float scale, kept_share; /* what dropout_scale gives, and its inverse */
} Ending;

static inline Ending ending_of(const Epilogue *epilogue) {
    float scale = dropout_scale(&epilogue->dropout);
    Ending ending = {*epilogue, scale, 1 / scale};
    ending.steps.norm = NULL;
    if (epilogue->activation == ACTIVATION_NONE)
        ending.steps.gate.columns = 0; /* it lets all pass, and need not be read */
    return ending;
}

/* elements.cu */

/* Rows [first, first + rows) of out = epilogue(sums * row_scale). */
typedef struct {
    Tensor out;
    int64_t first, rows;
    Tensor sums;            /* [rows, columns], or absent for zeros */
    const float *row_scale; /* [the output's rows], or NULL */
    Ending ending;
} EpilogueJob;

/* Copies F32 weights, and sums F32 biases, to tensors of any type. Any of these may be absent. */
typedef struct {
    Tensor staged[MAX_TERMS], weights[MAX_TERMS];
    Tensor bias, biases[MAX_TERMS + 1];
} StagingJob;

typedef struct {
    Tensor out, input; /* F32 */
} TransposeJob;

typedef struct {
    Tensor out, input;
    RowPairs rows;
} CopyJob;

typedef struct {
    Tensor out, input;
    float out_share, input_share;
} BlendJob;

typedef struct {
    Tensor packed, rows;
    Quantisation quantisation;
} PackJob;

typedef struct {
    RunningMax maximum;
    Tensor rows; /* the input, or going back the output */
    Ending ending;
} RunningMaxJob;

void launch_raise_maximum(RunningMaxJob job, cudaStream_t stream);
void launch_pick_winners(RunningMaxJob job, cudaStream_t stream);
void launch_epilogue(EpilogueJob job, cudaStream_t stream);
void launch_copy_rows(CopyJob job, cudaStream_t stream);
void launch_staging(StagingJob job, cudaStream_t stream);
void launch_transpose(TransposeJob job, cudaStream_t stream);
void launch_blend(BlendJob job, cudaStream_t stream);
void launch_pack(PackJob job, cudaStream_t stream);
void launch_unpack(PackJob job, cudaStream_t stream);
void launch_adam(AdamStep job, cudaStream_t stream);
void launch_sparse_adam(SparseAdamStep job, cudaStream_t stream);

/* differences.cu */

typedef struct {
    Tensor packed, held, list;
    Tensor rows; /* for packing */
} DifferenceJob;

void launch_measure_drift(Drift job, cudaStream_t stream);
void launch_pack_differences(DifferenceJob job, cudaStream_t stream);
void launch_add_differences(DifferenceJob job, cudaStream_t stream);

/* sums.cu */

typedef struct {
    float *row; /* [columns] */
    double scale;
} Total;

/* Some sums over rows, which a kernel takes in parts, and launch_total_sums completes. */
typedef struct {
    int count;
    int64_t columns, span; /* see column_sums.cuh */
    Tensor partials;       /* F32 [count * columns, parts] */
    Total totals[MOST_SUMS];
    bool adds; /* to what the totals hold */
} ColumnSums;

/* The sums of Moments. With a factor, the input may be absent. */
typedef struct {
    int64_t rows;
    Tensor input, mean, factor;
    bool ends; /* the factor first goes through the ending, in place */
    Ending ending;
    ColumnSums sums;
} MomentsJob;

void launch_moments(MomentsJob job, cudaStream_t stream);
void launch_total_sums(ColumnSums sums, cudaStream_t stream);

/* norms.cu */

typedef struct {
    float mean, inverse_deviation;
    float gradient_mean, slope; /* the means of gradient * weight, and of that * the standardised */
} RowStatistics;

enum { NORM_BIAS_SUM, NORM_WEIGHT_SUM, NORM_RESULT_SUM };

/* Forward, out = ending(norm(input)). Backward, `out` holds a gradient, and is taken back through
 * the norm in place. For a layer norm it first goes through the ending. */
typedef struct {
    bool backward;
    Tensor out, input;
    Norm norm;
    Ending ending;
    RowStatistics *statistics; /* [rows] for a layer norm wider than a panel, else NULL */
    Tensor moments;            /* backward: as in NormGradients */
    ColumnSums sums;           /* backward: the last is optional, and for a layer norm alone */
} NormJob;

void launch_row_statistics(NormJob job, cudaStream_t stream);
void launch_normalize(NormJob job, cudaStream_t stream);
void launch_normalize_backward(NormJob job, cudaStream_t stream);

/* scores.cu */

typedef struct {
    Loss loss;
    ColumnSums sums; /* of one column */
} LossJob;

typedef struct {
    Tensor out, logits, picks, thresholds;
} ClassifyJob;

typedef struct {
    Tensor counts; /* cleared */
    ConfusionCounts confusion;
} ConfusionJob;

void launch_loss(LossJob job, cudaStream_t stream);
void launch_classify(ClassifyJob job, cudaStream_t stream);
void launch_count_confusion(ConfusionJob job, cudaStream_t stream);

/* sample_kernels.cu; these two also take a job without rows. */

typedef struct {
    SampleRow row;
    int64_t first; /* of its edges, counted from the piece's first */
} PieceRow;

/* A piece of a sample. Its offsets are those of the whole, and its edges go to the arrays' starts.
 */
typedef struct {
    SampleGraph graph;
    NeighbourSample sample;
    int64_t first_edge, edges;
    PieceRow *rows;  /* [the sample's rows], from the first kernel to the second */
    int32_t *places; /* [edges], likewise */
} SampleJob;

void launch_sample_rows(SampleJob job, cudaStream_t stream);
void launch_sample_edges(SampleJob job, cudaStream_t stream);

/* aggregation.cu */

/* Consecutive entries of a row. */
typedef struct {
    alignas(VECTOR_BYTES) int64_t begin;
    int32_t row, count;
} Segment;

/* A sparse matrix's pattern, in the order in which kernels take it. A row is one segment, unless it
 * is a hub, which is cut into several. Those come first, so that none is still at work at the end.
 */
typedef struct {
    const int32_t *indices;
    const Segment *list;
    int64_t count, hub_segments;
    const Segment *hubs; /* these count in the list, not in the entries */
    int64_t hub_count;
} Segments;

typedef struct {
    Segments segments;
    const float *values, *row_scale, *column_scale; /* as in Sparse */
} DeviceMatrix;

/* As in Sparse. */
typedef struct {
    Tensor values; /* F32 [rows, feature_count] */
    const int64_t *rows;
} EntryFeatures;

HOST_DEVICE static inline int64_t entry_feature_row(const EntryFeatures *features, int64_t entry) {
    return features->rows != NULL ? features->rows[entry] : entry;
}

/* out = ending(dropout(the matrix) * input + bias). Entries beyond the input's rows count as zero.
 */
typedef struct {
    DeviceMatrix matrix;
    int64_t rows;   /* the leading ones that are summed; they are stored as far as `out` has rows */
    int64_t panel;  /* the columns that a group takes: a power of two from 16 to PANEL */
    int64_t panels; /* set by the launch */
    Dropout dropout;
    float dropout_scale;
    bool transposed; /* for dropout: the matrix has a column for each node, not a row */
    Tensor input, out, bias;
    Tensor hub_sums; /* F32 [hub segments, columns], from the first kernel to the second */
    Ending ending;
} AggregationJob;

void launch_aggregate(AggregationJob job, cudaStream_t stream);
void launch_join_hubs(AggregationJob job, cudaStream_t stream);

/* maxima.cu */

typedef struct {
    Segments segments;
    Tensor input;
    Tensor hub_values, hub_ties; /* F32 [hub segments, columns], from one kernel to the next */
    Maxima maxima;               /* forward; the rest is for the backward pass */
    MaximaGradient gradient;
    Tensor out;
    Ending ending;
} MaximaJob;

typedef struct {
    Tensor gradient, ties;
} SharingJob;

void launch_maxima(MaximaJob job, cudaStream_t stream);
void launch_hub_maxima(MaximaJob job, cudaStream_t stream);
void launch_maxima_backward(MaximaJob job, cudaStream_t stream);
void launch_share_maxima(SharingJob job, cudaStream_t stream);

/* thinning.cu */

/* A segment keeps its place, and has its kept entries at its start. */
typedef struct {
    DeviceMatrix full, kept;
    EntryFeatures full_features, kept_features;
    Thinning thinning; /* without its matrix, which is the host's */
    int64_t lanes;     /* of a segment */
} ThinningJob;

typedef struct {
    DeviceMatrix matrix;
    float *degrees;
    DegreePower power;
    int32_t lanes; /* of a row */
} DegreesJob;

typedef struct {
    Segments segments;
    EntryFeatures features;
    Tensor sums;
    int64_t is_own;
} LoopFeaturesJob;

void launch_thin(ThinningJob job, cudaStream_t stream);
void launch_add_degrees(DegreesJob job, cudaStream_t stream);
void launch_average_features(LoopFeaturesJob job, cudaStream_t stream);

/* attention_forward.cu, attention_backward.cu and attention_v2.cu */

/* What a segment finds for each head besides its sums. */
enum { FOUND_PEAK = 0, FOUND_TOTAL = 1 };                       /* forward */
enum { FOUND_DOT = 0, FOUND_SLOPED_DOT = 1, FOUND_SLOPES = 2 }; /* by target */
enum { FOUND_SCORE_GRADIENT = 0 };                              /* by source */

typedef struct {
    Attention attention;
    int64_t width;    /* of a head */
    bool floats_only; /* no tensor with a column for each of the heads' has 16 bits */
    float dropout_scale;
    AttentionSide side; /* without its `edges`, which are the host's */
    Segments segments;
    EntryFeatures features; /* where the attention has edge vectors */
    Tensor hub_sums;        /* F32 [hub segments, heads * width] */
    Tensor hub_findings;    /* F32 [hub segments, heads * FOUND_VALUES] */
    Tensor row_findings;    /* by target: the same for each row, where there are several sides */
    Tensor out, input;
    Ending ending;
    AttentionGradients gradients;
    Tensor source_scores; /* by source: [sources, heads], their gradient */
    ColumnSums sums;      /* the gradients of the source and target vectors, or the edge vectors */
    /* GATv2's. All are F32, with the heads' columns. */
    Tensor hub_weights;           /* by target: as hub_sums, for a second sum */
    Tensor row_sums, row_weights; /* and those two for each row, where there are several sides */
    int64_t parts;                /* by source: see attention_parts */
    Tensor part_sums; /* cleared; for each part, a row for the vector and those of edge_weight */
} AttentionJob;

void launch_attention_scores(AttentionJob job, cudaStream_t stream);
void launch_attend(AttentionJob job, cudaStream_t stream);
void launch_attend_hubs(AttentionJob job, cudaStream_t stream);
void launch_by_target(AttentionJob job, cudaStream_t stream);
void launch_hubs_by_target(AttentionJob job, cudaStream_t stream);
void launch_by_source(AttentionJob job, cudaStream_t stream);
void launch_hubs_by_source(AttentionJob job, cudaStream_t stream);
void launch_vector_gradients(AttentionJob job, cudaStream_t stream);
void launch_attend_v2(AttentionJob job, cudaStream_t stream);
void launch_by_target_v2(AttentionJob job, cudaStream_t stream);
void launch_hubs_by_target_v2(AttentionJob job, cudaStream_t stream);
void launch_by_source_v2(AttentionJob job, cudaStream_t stream);
void launch_hubs_by_source_v2(AttentionJob job, cudaStream_t stream);
void launch_total_parts(AttentionJob job, cudaStream_t stream);
void launch_undo_scores(AttentionJob job, cudaStream_t stream);
void launch_edge_vector_gradients(AttentionJob job, cudaStream_t stream);

#ifdef __cplusplus
}
#endif

#endif
