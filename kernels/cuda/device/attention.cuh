/* What attention's kernels share. A group takes one head of one segment, and a segment's heads go
 * to neighbouring groups. So up to 8 heads of 256 columns in all share a warp, which loads each
 * index once and each source row in one piece. A group takes a wider head panel by panel.
 *
 * A whole row is finished in registers. A hub's segments leave what they find to a second kernel.
 */
#ifndef KERNELS_CUDA_DEVICE_ATTENTION_CUH
#define KERNELS_CUDA_DEVICE_ATTENTION_CUH

#include "kernels/cuda/device/gather.cuh"

HOST_DEVICE static inline Layout layout_of(const AttentionJob &job) {
    return {gather_lanes(job.width), job.floats_only};
}

/* Whether every head's columns start a vector. */
static inline bool heads_are_aligned(const AttentionJob &job, const Tensor &rows) {
    return rows_are_aligned(rows) &&
           (job.attention.heads == 1 || job.width * type_size(rows.type) % VECTOR_BYTES == 0);
}

typedef struct {
    bool present;   /* else the group is past the end, and has row 0 without entries */
    int64_t index;  /* in the list */
    int64_t number; /* of the head */
    Segment segment;
} Head;

DEVICE Head head_of(const AttentionJob &job, int64_t item, const Segment *list, int64_t count) {
    int64_t index = item / job.attention.heads;
    return {index < count, index, item - index * job.attention.heads,
            segment_at(list, index, count)};
}

/* The same for work on the side's rows, which follows no edges. */
DEVICE Head head_of_row(const AttentionJob &job, int64_t item) {
    int64_t row = item / job.attention.heads;
    return {row < job.side.rows.rows, row, item - row * job.attention.heads, {}};
}

DEVICE Slice slice_of(const AttentionJob &job, const Head &head, int64_t panel) {
    int64_t first = head.number * job.width;
    return only_if(head.present,
                   slice_of(layout_of(job), first + panel * PANEL, first + job.width));
}

DEVICE bool leads(const AttentionJob &job, const Head &head) {
    return head.present && lane_number(layout_of(job).lanes) == 0;
}

DEVICE bool is_in_hub(const AttentionJob &job, const Head &head) {
    return head.index < job.segments.hub_segments;
}

DEVICE float &record(const AttentionJob &job, int64_t target, RecordField field, int64_t head) {
    return at<float>(job.attention.records, target, field * job.attention.heads + head);
}

DEVICE float &found(const Tensor &findings, int64_t row, int64_t head, int value) {
    return at<float>(findings, row, head * FOUND_VALUES + value);
}

/* The two ends of an edge, for one head. */

typedef struct {
    float score, peak, total, dot; /* as in its record, as far as the pass needs them */
    int32_t node;
} Target;

typedef struct {
    float score;
    int32_t node;
} Source;

template <RecordField last>
DEVICE Target target_at(const AttentionJob &job, int64_t row, int64_t head) {
    const Dropout &dropout = job.attention.dropout;
    return {record(job, row, RECORD_SCORE, head),
            last >= RECORD_PEAK ? record(job, row, RECORD_PEAK, head) : 0,
            last >= RECORD_TOTAL ? record(job, row, RECORD_TOTAL, head) : 0,
            last >= RECORD_DOT ? record(job, row, RECORD_DOT, head) : 0,
            dropout.rate > 0 ? at<int32_t>(dropout.nodes, row) : 0};
}

DEVICE Source source_at(const AttentionJob &job, int64_t row, int64_t head) {
    return {at<float>(job.side.scores, row, head),
            job.attention.dropout.rate > 0 ? at<int32_t>(job.side.nodes, row) : 0};
}

/* What an edge's features add to the score of its source. */
DEVICE float feature_term(const AttentionJob &job, int64_t entry, int64_t head) {
    const Tensor &vectors = job.attention.edge_vectors;
    if (!tensor_present(vectors))
        return 0;
    const float *features =
        &at<float>(job.features.values, entry_feature_row(&job.features, entry));
    const float *vector = &at<float>(vectors, head);
    float term = 0;
#pragma unroll 2
    for (int i = 0; i < (int)vectors.columns; i++)
        term = fmaf(features[i], vector[i], term);
    return term;
}

DEVICE Source with_term(Source source, float term) {
    return {source.score + term, source.node};
}

/* As the entry's target sees it. */
DEVICE Source source_of_entry(const AttentionJob &job, int64_t row, int64_t entry, int64_t head) {
    return with_term(source_at(job, row, head), feature_term(job, entry, head));
}

/* A maximum cannot fuse with what follows, so every pass gets the same bits. */
DEVICE float leaky_relu(float sum) {
    return fmaxf(sum, sum * ATTENTION_SLOPE);
}

/* No score moves a softmax of one edge. Adam would follow what rounding leaves. */
DEVICE bool score_matters(float weight) {
    return weight != 1;
}

DEVICE float dropout_factor(const AttentionJob &job, Target target, Source source, int64_t head) {
    const Dropout &dropout = job.attention.dropout;
    if (dropout.rate == 0)
        return 1;
    uint32_t column = attention_dropout_column(source.node, job.attention.all_heads, head);
    return dropout_keeps(&dropout, random_at(dropout.key, target.node), column) ? job.dropout_scale
                                                                                : 0;
}

#define LAUNCH_HEADS(kernel, count, stream, job)                                                   \
    LAUNCH_GROUPS(kernel, (count) * (job).attention.heads, layout_of(job).lanes, stream, job)
#define FOR_EACH_HEAD(item, count, job)                                                            \
    FOR_EACH_GROUP(item, (count) * (job).attention.heads, layout_of(job).lanes)

#endif
