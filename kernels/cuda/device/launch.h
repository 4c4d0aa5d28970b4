/* The device kernels, as C sees them. Each takes one job, whose pointers are the device's, and has
 * at least one row to work on. */
#ifndef KERNELS_CUDA_DEVICE_LAUNCH_H
#define KERNELS_CUDA_DEVICE_LAUNCH_H

#include <cuda_runtime_api.h>

#include "kernels/backend.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A Epilogue, with what dropout_scale gives for it. */
typedef struct {
    Epilogue steps;
    float scale;
} Ending;

static inline Ending ending_of(const Epilogue *epilogue) {
    Ending ending = {*epilogue, dropout_scale(&epilogue->dropout)};
    return ending;
}

/* elements.cu */

/* Rows [first, first + rows) of out = epilogue(sums * row_scale + the biases). */
typedef struct {
    Tensor out;
    int64_t first, rows;
    Tensor sums;            /* [rows, columns], or absent for zeros */
    const float *row_scale; /* [the output's rows], or NULL */
    Tensor biases[MAX_TERMS];
    Ending ending;
} EpilogueJob;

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

void launch_epilogue(EpilogueJob job, cudaStream_t stream);
void launch_copy_rows(CopyJob job, cudaStream_t stream);
void launch_blend(BlendJob job, cudaStream_t stream);
void launch_pack(PackJob job, cudaStream_t stream);
void launch_unpack(PackJob job, cudaStream_t stream);
void launch_adam(AdamStep job, cudaStream_t stream);
void launch_sparse_adam(SparseAdamStep job, cudaStream_t stream);

/* statistics.cu */

/* The columns of a layer norm's row statistics. The last two are the means of gradient * weight and
 * of that times the standardised input. */
enum { ROW_MEAN, ROW_INVERSE_DEVIATION, ROW_GRADIENT_MEAN, ROW_SLOPE, ROW_STATISTICS };

typedef struct {
    Tensor input;
    Norm norm;
    Tensor statistics; /* [rows, ROW_STATISTICS], where the norm has none by column */
    Tensor gradient;   /* backward: in and out */
    Tensor moments;    /* backward: as in NormGradients */
    Tensor out;        /* forward */
    Ending ending;
} NormJob;

/* With d the input as `norm` standardises it, as far as that has a mean, a variance or statistics,
 * and f the factor or else d: the sums over the rows of f and of f * d. */
typedef struct {
    NormJob of;
    Tensor factor;
    int64_t factor_span;  /* the columns that share one of the factor's */
    Tensor partials;      /* [parts, 2 * columns] */
    Tensor first, second; /* [1, columns] each, or absent; they receive scale * sum + keep * old */
    double scale;
    bool keep;
} SumsJob;

void launch_row_statistics(NormJob job, cudaStream_t stream);
void launch_normalize(NormJob job, cudaStream_t stream);
void launch_normalize_backward(NormJob job, cudaStream_t stream);
void launch_partial_sums(SumsJob job, cudaStream_t stream);
void launch_total_sums(SumsJob job, cudaStream_t stream);

/* scores.cu */

typedef struct {
    Tensor out, logits, picks, thresholds;
} ClassifyJob;

typedef struct {
    Tensor counts; /* cleared */
    ConfusionCounts confusion;
} ConfusionJob;

void launch_loss(Loss job, cudaStream_t stream);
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

/* attention_kernels.cu */

/* A warp takes one head of one segment of a row, so a hub is spread over many. */
#ifndef SEGMENT_EDGES
#define SEGMENT_EDGES 1024
#endif

/* Segment r < rows is the first of row r. Its further ones are rows + [extra_starts[r],
 * extra_starts[r + 1]). */
typedef struct {
    int64_t rows, count;
    const int64_t *offsets;
    const int32_t *indices;
    const int32_t *extra_starts, *extra_rows;
} Segments;

/* What a segment finds for each head besides its sums. */
enum { FOUND_PEAK = 0, FOUND_TOTAL = 1 };                       /* forward */
enum { FOUND_DOT = 0, FOUND_SLOPED_DOT = 1, FOUND_SLOPES = 2 }; /* by target */
enum { FOUND_SCORE_GRADIENT = 0, FOUND_VALUES = 3 };            /* by source */

typedef struct {
    Attention attention;
    float dropout_scale;
    AttentionSide side; /* without its `edges`, which are the host's */
    Segments segments;
    Tensor sums;  /* F32 [segments, heads * width] */
    Tensor found; /* F32 [segments, heads * FOUND_VALUES] */
    Tensor out;
    Ending ending;
    AttentionGradients gradients;
    Tensor source_scores; /* [sources, heads]: their gradient */
} AttentionJob;

typedef struct {
    AttentionJob sides[2];
    int count;
} TargetsJob;

void launch_attention_scores(AttentionJob job, cudaStream_t stream);
void launch_attend_segments(AttentionJob job, cudaStream_t stream);
void launch_attend_rows(AttentionJob job, cudaStream_t stream);
void launch_attend_records(AttentionJob job, cudaStream_t stream);
void launch_target_segments(AttentionJob job, cudaStream_t stream);
void launch_target_totals(TargetsJob job, cudaStream_t stream);
void launch_source_segments(AttentionJob job, cudaStream_t stream);
void launch_source_scores(AttentionJob job, cudaStream_t stream);
void launch_source_rows(AttentionJob job, cudaStream_t stream);

/* sparse_linear_kernels.cu */

/* out = epilogue(dropout(the matrix) * rows + bias), for as many rows as `out` has. Entries beyond
 * `rows` count as zero. */
typedef struct {
    Segments segments;
    const float *values; /* or NULL for ones */
    Dropout dropout;
    float dropout_scale;
    bool transposed; /* the matrix has a column for each node */
    Tensor rows, out, bias;
    Tensor
        extra_sums; /* F32 [the further segments, columns], from the first kernel to the second */
    Ending ending;
} SparseLinearJob;

typedef struct {
    Tensor out, input; /* F32 */
} TransposeJob;

void launch_sparse_linear_extras(SparseLinearJob job, cudaStream_t stream);
void launch_sparse_linear_rows(SparseLinearJob job, cudaStream_t stream);
void launch_transpose(TransposeJob job, cudaStream_t stream);

#ifdef __cplusplus
}
#endif

#endif
