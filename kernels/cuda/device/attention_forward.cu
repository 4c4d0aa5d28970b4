/* Attention's scores, and its softmax and weighted sum in one pass over the rows. */
#include "kernels/cuda/device/softmax.cuh"

LARGE_KERNEL(7) score_rows(const AttentionJob job) {
    const int lanes = layout_of(job).lanes;
    FOR_EACH_HEAD(item, job.side.rows.rows, job) {
        Head head = head_of_row(job, item);
        int64_t row = head.index;
        float as_source = 0, as_target = 0;
        for (int64_t panel = 0; panel < panels_in(job.width); panel++) {
            Slice slice = slice_of(job, head, panel);
            Values values = load(job.side.rows, row, slice);
            as_source += dot(slice, values, load_floats(job.attention.source_vector, 0, slice));
            as_target += dot(slice, values, load_floats(job.attention.target_vector, 0, slice));
        }
        as_source = group_sum(as_source, lanes);
        as_target = group_sum(as_target, lanes);
        if (leads(job, head))
            at<float>(job.side.scores, row, head.number) = as_source;
        if (leads(job, head) && job.side.own && row < job.attention.records.rows)
            record(job, row, RECORD_SCORE, head.number) = as_target;
    }
}

void launch_attention_scores(AttentionJob job, cudaStream_t stream) {
    LAUNCH_HEADS(score_rows, job.side.rows.rows, stream, job);
}

/* The leaky ReLU keeps the order, so the source with the largest score has the edge with it. */
DEVICE float segment_peak(const AttentionJob &job, const Head &head, Target target, int lanes) {
    const int32_t *indices = job.segments.indices + head.segment.begin;
    float largest = -INFINITY;
    if (tensor_present(job.attention.edge_vectors)) {
#pragma unroll 1
        for (int entry = lane_number(lanes); entry < head.segment.count; entry += lanes)
            largest = fmaxf(largest, source_of_entry(job, indices[entry],
                                                     head.segment.begin + entry, head.number)
                                         .score);
    } else {
#pragma unroll 4
        for (int entry = lane_number(lanes); entry < head.segment.count; entry += lanes)
            largest = fmaxf(largest, at<float>(job.side.scores, indices[entry], head.number));
    }
    return leaky_relu(target.score + group_max(largest, lanes));
}

template <int ROWS>
LARGE_KERNEL(ROWS == TYPE_BF16 || ROWS == TYPE_F16 ? 5 : 4)
attend(const AttentionJob job) {
    const int lanes = layout_of(job).lanes;
    FOR_EACH_HEAD(item, job.segments.count, job) {
        Head head = head_of(job, item, job.segments.list, job.segments.count);
        Target target = target_at<RECORD_SCORE>(job, head.segment.row, head.number);
        const float peak = segment_peak(job, head, target, lanes);
        Softmax all = {};
        for (int64_t panel = 0; panel < panels_in(job.width); panel++) {
            Slice slice = slice_of(job, head, panel);
            float total = 0;
            auto look = [&](int32_t row, int64_t entry) {
                return source_of_entry(job, row, entry, head.number);
            };
            auto weigh = [&](int32_t, Source source) {
                float power = expf(leaky_relu(target.score + source.score) - peak);
                total += power;
                return Weights<1>{{power * dropout_factor(job, target, source, head.number)}};
            };
            all.sum = gather<ROWS, 1>(job.side.rows, slice, job.segments.indices, head.segment,
                                      lanes, look, weigh)
                          .sums[0];
            all.peak = peak;
            all.total = group_sum(total, lanes);
            all = end_panel(job, head, slice, all);
        }
        end_segment(job, head, all);
    }
}

void launch_attend(AttentionJob job, cudaStream_t stream) {
    const Tensor &rows = job.side.rows;
    LAUNCH_HEADS(KERNEL_FOR(attend, rows.type, heads_are_aligned(job, rows)), job.segments.count,
                 stream, job);
}

LARGE_KERNEL(6) attend_hubs(const AttentionJob job) {
    FOR_EACH_HEAD(item, job.segments.hub_count, job) {
        Head hub = head_of(job, item, job.segments.hubs, job.segments.hub_count);
        Softmax all = {};
        for (int64_t panel = 0; hub.present && panel < panels_in(job.width); panel++) {
            Slice slice = slice_of(job, hub, panel);
            all = {-INFINITY, 0, {}};
            for (int64_t index = hub.segment.begin; index < hub.segment.begin + hub.segment.count;
                 index++)
                all = joined(all, {found(job.hub_findings, index, hub.number, FOUND_PEAK),
                                   found(job.hub_findings, index, hub.number, FOUND_TOTAL),
                                   load_floats(job.hub_sums, index, slice)});
            all = finish_row(job, hub, slice, all);
        }
        set_record(job, hub, true, all);
    }
}

void launch_attend_hubs(AttentionJob job, cudaStream_t stream) {
    LAUNCH_HEADS(attend_hubs, job.segments.hub_count, stream, job);
}
