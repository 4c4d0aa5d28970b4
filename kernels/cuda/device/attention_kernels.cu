/* Fused graph attention. A warp takes one head of one segment: its lanes first weigh an edge each,
 * and then sum a column each. A second kernel joins each row's segments.
 *
 * As on the CPU, the backward pass gathers two weighted sums and takes one dot product with them,
 * in place of one for each edge. */
#include "kernels/cuda/device/kernel.cuh"

enum { LANE_COLUMNS = 4 };
enum Pass { FORWARD, BY_TARGET, BY_SOURCE };

DEVICE int64_t head_width(const AttentionJob &job) {
    return job.side.rows.columns / job.attention.heads;
}

DEVICE float &record(const AttentionJob &job, int64_t target, RecordField field, int64_t head) {
    return at<float>(job.attention.records, target, field * job.attention.heads + head);
}

DEVICE float &found(const AttentionJob &job, int64_t segment, int64_t head, int value) {
    return at<float>(job.found, segment, head * FOUND_VALUES + value);
}

#define FOR_EACH_SEGMENT_OF(segment, segments, row)                                                \
    for (int64_t segment = (row), extra = (segments).extra_starts[row];                            \
         extra <= (segments).extra_starts[(row) + 1]; (segment) = (segments).rows + extra++)

KERNEL scores_kernel(const AttentionJob job) {
    int64_t heads = job.attention.heads, width = head_width(job);
    FOR_EACH_WARP(item, job.side.rows.rows * heads) {
        int64_t row = item / heads, head = item % heads;
        float as_source = 0, as_target = 0;
        FOR_EACH_LANE(column, head * width, (head + 1) * width) {
            float value = load(job.side.rows, row, column);
            as_source += value * at<float>(job.attention.source_vector, 0, column);
            as_target += value * at<float>(job.attention.target_vector, 0, column);
        }
        as_source = warp_sum(as_source);
        as_target = warp_sum(as_target);
        if (lane_number() == 0)
            at<float>(job.side.scores, row, head) = as_source;
        if (lane_number() == 0 && job.side.own && row < job.attention.records.rows)
            record(job, row, RECORD_SCORE, head) = as_target;
    }
}

void launch_attention_scores(AttentionJob job, cudaStream_t stream) {
    LAUNCH_WARPS(scores_kernel, job.side.rows.rows * job.attention.heads, stream, job);
}

/* Segments */

struct Segment {
    int64_t index, head, row, begin, end;
};

DEVICE Segment segment_at(const AttentionJob &job, int64_t item) {
    const Segments &segments = job.segments;
    int64_t index = item / job.attention.heads, extra = index - segments.rows;
    int64_t row = extra < 0 ? index : segments.extra_rows[extra];
    int64_t begin = segments.offsets[row], end = segments.offsets[row + 1];
    if (extra >= 0)
        begin += (extra - segments.extra_starts[row] + 1) * SEGMENT_EDGES;
    return {index, item % job.attention.heads, row, begin,
            end - begin < SEGMENT_EDGES ? end : begin + SEGMENT_EDGES};
}

DEVICE float score_sum(const AttentionJob &job, int64_t target, int64_t source, int64_t head) {
    return record(job, target, RECORD_SCORE, head) + at<float>(job.side.scores, source, head);
}

/* A maximum cannot fuse with what follows, so every pass gets the same bits. */
DEVICE float leaky_relu(float sum) {
    return fmaxf(sum, sum * ATTENTION_SLOPE);
}

DEVICE float dropout_factor(const AttentionJob &job, int64_t target, int64_t source, int64_t head) {
    const Dropout &dropout = job.attention.dropout;
    if (dropout.rate == 0)
        return 1;
    uint64_t key = random_at(dropout.key, at<int32_t>(dropout.nodes, target));
    uint32_t column =
        attention_dropout_column(at<int32_t>(job.side.nodes, source), job.attention.heads, head);
    return dropout_keeps(&dropout, key, column) ? job.dropout_scale : 0;
}

struct Edge {
    int32_t far_end;
    float weight, sloped_weight;
};

/* `confusion counts` receives the edge's term of the sum that the pass needs besides the rows: the
 * softmax's total, or of slope times softmax weight, by source also times the target's RECORD_DOT.
 */
template <Pass pass>
DEVICE Edge weigh(const AttentionJob &job, const Segment &segment, int64_t entry, float peak,
                  float &confusion) {
    int32_t far_end = job.segments.indices[entry];
    int64_t target = pass == BY_SOURCE ? far_end : segment.row,
            source = pass == BY_SOURCE ? segment.row : far_end;
    float sum = score_sum(job, target, source, segment.head),
          keep = dropout_factor(job, target, source, segment.head);
    if (pass == FORWARD) {
        float power = expf(leaky_relu(sum) - peak);
        confusion += power;
        return {far_end, power * keep, 0};
    }
    float weight = expf(leaky_relu(sum) - record(job, target, RECORD_PEAK, segment.head)) /
                   record(job, target, RECORD_TOTAL, segment.head);
    /* No score moves a softmax of one edge. Adam would follow what rounding leaves. */
    float sloped = weight == 1 ? 0 : sum > 0 ? weight : weight * ATTENTION_SLOPE;
    confusion +=
        pass == BY_SOURCE ? sloped * record(job, target, RECORD_DOT, segment.head) : sloped;
    return {far_end, weight * keep, sloped * keep};
}

/* One lane's share of what a segment finds. */
struct Findings {
    float confusion, dot, sloped_dot;
};

/* The head's columns from `first` on, as many as the warp holds. `run` is the warp's own. */
template <Pass pass, ElementType type>
DEVICE void gather(const AttentionJob &job, const Segment &segment, int64_t first, float peak,
                   Edge *run, Findings &findings) {
    const Tensor &far_rows = pass == BY_SOURCE ? job.gradients.out : job.side.rows;
    int64_t column = first + lane_number(), end = (segment.head + 1) * head_width(job);
    float sums[LANE_COLUMNS] = {}, sloped[LANE_COLUMNS] = {};
    findings.confusion = 0;
    for (int64_t start = segment.begin; start < segment.end; start += WARP) {
        int count = segment.end - start < WARP ? (int)(segment.end - start) : (int)WARP;
        if (lane_number() < count)
            run[lane_number()] =
                weigh<pass>(job, segment, start + lane_number(), peak, findings.confusion);
        __syncwarp();
#pragma unroll 4
        for (int e = 0; e < count; e++) {
            Edge edge = run[e];
#pragma unroll
            for (int64_t i = 0; i < LANE_COLUMNS; i++) {
                float value = column + i * WARP < end
                                  ? load_as(type, far_rows, edge.far_end, column + i * WARP)
                                  : 0;
                sums[i] += edge.weight * value;
                if (pass != FORWARD)
                    sloped[i] += edge.sloped_weight * value;
            }
        }
        __syncwarp();
    }
#pragma unroll
    for (int i = 0; i < LANE_COLUMNS; i++, column += WARP) {
        if (column < end && pass != BY_TARGET)
            at<float>(job.sums, segment.index, column) = sums[i];
        if (column < end && pass != FORWARD) {
            float own =
                load(pass == BY_SOURCE ? job.side.rows : job.gradients.out, segment.row, column);
            findings.dot += own * sums[i];
            findings.sloped_dot += own * sloped[i];
        }
    }
}

DEVICE float segment_peak(const AttentionJob &job, const Segment &segment) {
    float peak = -INFINITY;
    FOR_EACH_LANE(entry, segment.begin, segment.end) {
        peak = fmaxf(peak, leaky_relu(score_sum(job, segment.row, job.segments.indices[entry],
                                                segment.head)));
    }
    return warp_max(peak);
}

template <Pass pass, ElementType type> KERNEL segments_kernel(const AttentionJob job) {
    __shared__ Edge runs[BLOCK_WARPS][WARP];
    int64_t width = head_width(job);
    FOR_EACH_WARP(item, job.segments.count * job.attention.heads) {
        Segment segment = segment_at(job, item);
        float peak = pass == FORWARD ? segment_peak(job, segment) : 0;
        Findings findings = {};
        for (int64_t done = 0; done < width; done += (int64_t)LANE_COLUMNS * WARP)
            gather<pass, type>(job, segment, segment.head * width + done, peak,
                               runs[threadIdx.x / WARP], findings);

        float values[FOUND_VALUES] = {};
        if (pass == FORWARD) {
            values[FOUND_PEAK] = peak;
            values[FOUND_TOTAL] = warp_sum(findings.confusion);
        } else if (pass == BY_TARGET) {
            values[FOUND_DOT] = warp_sum(findings.dot);
            values[FOUND_SLOPED_DOT] = warp_sum(findings.sloped_dot);
            values[FOUND_SLOPES] = warp_sum(findings.confusion);
        } else {
            values[FOUND_SCORE_GRADIENT] = warp_sum(findings.sloped_dot - findings.confusion);
        }
#pragma unroll
        for (int value = 0; value < FOUND_VALUES; value++)
            if (lane_number() == 0)
                found(job, segment.index, segment.head, value) = values[value];
    }
}

template <Pass pass> static void launch_segments(const AttentionJob &job, cudaStream_t stream) {
    ElementType type = pass == BY_SOURCE ? job.gradients.out.type : job.side.rows.type;
    auto kernel = type == TYPE_F32    ? segments_kernel<pass, TYPE_F32>
                  : type == TYPE_BF16 ? segments_kernel<pass, TYPE_BF16>
                                      : segments_kernel<pass, TYPE_F16>;
    LAUNCH_WARPS(kernel, job.segments.count * job.attention.heads, stream, job);
}

/* Forward */

void launch_attend_segments(AttentionJob job, cudaStream_t stream) {
    launch_segments<FORWARD>(job, stream);
}

/* A softmax over some of a row's edges, with one column of its weighted sum. */
struct Softmax {
    float peak, total, sum;
};

/* Over the row's segments, and the sides before this one. Without a column the sum is 0. */
DEVICE Softmax join_segments(const AttentionJob &job, int64_t row, int64_t head, int64_t column) {
    Softmax all = {-INFINITY, 0, 0};
    if (!job.side.own) {
        all = {record(job, row, RECORD_PEAK, head), record(job, row, RECORD_TOTAL, head), 0};
        all.sum = column >= 0 ? load(job.out, row, column) * all.total : 0;
    }
    FOR_EACH_SEGMENT_OF(segment, job.segments, row) {
        float peak = found(job, segment, head, FOUND_PEAK),
              total = found(job, segment, head, FOUND_TOTAL);
        if (total == 0)
            continue;
        float higher = fmaxf(all.peak, peak), old_share = expf(all.peak - higher),
              share = expf(peak - higher);
        float sum = column >= 0 ? at<float>(job.sums, segment, column) : 0;
        all = {higher, all.total * old_share + total * share, all.sum * old_share + sum * share};
    }
    return all;
}

KERNEL attend_rows_kernel(const AttentionJob job) {
    int64_t width = head_width(job);
    FOR_EACH_THREAD(quad, quads_in(job.out.rows, job.out.columns)) {
        Place place = place_of(quad, job.out.columns);
        Quad means = {};
#pragma unroll
        for (int i = 0; i < QUAD; i++) {
            int64_t column = place.column + i;
            if (column < job.out.columns) {
                Softmax all = join_segments(job, place.row, (int)column / (int)width, column);
                means.values[i] = all.sum / all.total;
            }
        }
        epilogue_quad(job.out, place, means, job.ending);
    }
}

void launch_attend_rows(AttentionJob job, cudaStream_t stream) {
    LAUNCH_THREADS(attend_rows_kernel, quads_in(job.out.rows, job.out.columns), stream, job);
}

KERNEL attend_records_kernel(const AttentionJob job) {
    FOR_EACH_THREAD(item, job.out.rows * job.attention.heads) {
        int64_t row = item / job.attention.heads, head = item % job.attention.heads;
        Softmax all = join_segments(job, row, head, -1);
        record(job, row, RECORD_PEAK, head) = all.peak;
        record(job, row, RECORD_TOTAL, head) = all.total;
    }
}

void launch_attend_records(AttentionJob job, cudaStream_t stream) {
    LAUNCH_THREADS(attend_records_kernel, job.out.rows * job.attention.heads, stream, job);
}

/* Backward */

DEVICE float row_total(const AttentionJob &job, int64_t row, int64_t head, int value) {
    float total = 0;
    FOR_EACH_SEGMENT_OF(segment, job.segments, row) {
        total += found(job, segment, head, value);
    }
    return total;
}

void launch_target_segments(AttentionJob job, cudaStream_t stream) {
    launch_segments<BY_TARGET>(job, stream);
}

KERNEL target_totals_kernel(const TargetsJob job) {
    const AttentionJob &own = job.sides[0];
    FOR_EACH_THREAD(item, own.segments.rows * own.attention.heads) {
        int64_t row = item / own.attention.heads, head = item % own.attention.heads;
        float totals[FOUND_VALUES];
#pragma unroll
        for (int value = 0; value < FOUND_VALUES; value++)
            totals[value] = row_total(own, row, head, value) +
                            (job.count > 1 ? row_total(job.sides[1], row, head, value) : 0);
        record(own, row, RECORD_DOT, head) = totals[FOUND_DOT];
        at<float>(own.gradients.target_scores, row, head) =
            totals[FOUND_SLOPED_DOT] - totals[FOUND_DOT] * totals[FOUND_SLOPES];
    }
}

void launch_target_totals(TargetsJob job, cudaStream_t stream) {
    LAUNCH_THREADS(target_totals_kernel, job.sides[0].segments.rows * job.sides[0].attention.heads,
                   stream, job);
}

void launch_source_segments(AttentionJob job, cudaStream_t stream) {
    launch_segments<BY_SOURCE>(job, stream);
}

KERNEL source_scores_kernel(const AttentionJob job) {
    FOR_EACH_THREAD(item, job.out.rows * job.attention.heads) {
        int64_t row = item / job.attention.heads, head = item % job.attention.heads;
        at<float>(job.source_scores, row, head) = row_total(job, row, head, FOUND_SCORE_GRADIENT);
    }
}

void launch_source_scores(AttentionJob job, cudaStream_t stream) {
    LAUNCH_THREADS(source_scores_kernel, job.out.rows * job.attention.heads, stream, job);
}

KERNEL source_rows_kernel(const AttentionJob job) {
    int64_t width = head_width(job), targets = job.side.own ? job.gradients.out.rows : 0;
    FOR_EACH_THREAD(quad, quads_in(job.out.rows, job.out.columns)) {
        Place place = place_of(quad, job.out.columns);
        Quad sum = {};
        FOR_EACH_SEGMENT_OF(segment, job.segments, place.row) {
            add_quad(sum, job.sums, {segment, place.column});
        }
#pragma unroll
        for (int i = 0; i < QUAD; i++) {
            int64_t column = place.column + i, head = (int)column / (int)width;
            if (column < job.out.columns)
                sum.values[i] += at<float>(job.source_scores, place.row, head) *
                                 at<float>(job.attention.source_vector, 0, column);
            if (column < job.out.columns && place.row < targets)
                sum.values[i] += at<float>(job.gradients.target_scores, place.row, head) *
                                 at<float>(job.attention.target_vector, 0, column);
        }
        store_quad(job.out, place, sum);
    }
}

void launch_source_rows(AttentionJob job, cudaStream_t stream) {
    LAUNCH_THREADS(source_rows_kernel, quads_in(job.out.rows, job.out.columns), stream, job);
}
