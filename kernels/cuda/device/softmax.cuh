/* The online softmax of attention's forward kernels. */
#ifndef KERNELS_CUDA_DEVICE_SOFTMAX_CUH
#define KERNELS_CUDA_DEVICE_SOFTMAX_CUH

#include "kernels/cuda/device/attention.cuh"
#include "kernels/cuda/device/epilogue.cuh"

/* A softmax over some of a row's edges, and a slice of its weighted sum, not yet divided. */
typedef struct {
    float peak, total;
    Values sum;
} Softmax;

DEVICE Softmax joined(const Softmax &one, const Softmax &other) {
    if (other.total == 0)
        return one;
    Softmax all = {fmaxf(one.peak, other.peak), 0, {}};
    float share = expf(one.peak - all.peak), other_share = expf(other.peak - all.peak);
    all.total = one.total * share + other.total * other_share;
    add_to(all.sum, one.sum, share);
    add_to(all.sum, other.sum, other_share);
    return all;
}

/* Joins this side's softmax to that of the sides before, and returns the two as one. */
DEVICE Softmax finish_row(const AttentionJob &job, const Head &head, Slice slice, Softmax all) {
    int64_t row = head.segment.row;
    if (!job.side.own) {
        Softmax earlier = {record(job, row, RECORD_PEAK, head.number),
                           record(job, row, RECORD_TOTAL, head.number),
                           {}};
        add_to(earlier.sum, load(job.out, row, slice), earlier.total);
        all = joined(earlier, all);
    }
    Values means = {};
    add_to(means, all.sum, 1 / all.total);
    finish(job.out, job.ending, row, slice, means);
    return all;
}

DEVICE void set_record(const AttentionJob &job, const Head &head, bool wanted, const Softmax &all) {
    __syncwarp(); /* the other lanes have read the old one */
    if (wanted && leads(job, head)) {
        record(job, head.segment.row, RECORD_PEAK, head.number) = all.peak;
        record(job, head.segment.row, RECORD_TOTAL, head.number) = all.total;
    }
}

/* A whole row is finished, and a hub's segment leaves its sum to launch_attend_hubs. */
DEVICE Softmax end_panel(const AttentionJob &job, const Head &head, Slice slice, Softmax all) {
    if (is_in_hub(job, head))
        store_floats(job.hub_sums, head.index, slice, all.sum);
    else if (head.present)
        all = finish_row(job, head, slice, all);
    return all;
}

/* The whole warp calls this, with what the last panel gave. */
DEVICE void end_segment(const AttentionJob &job, const Head &head, const Softmax &all) {
    set_record(job, head, !is_in_hub(job, head), all);
    if (is_in_hub(job, head) && leads(job, head)) {
        found(job.hub_findings, head.index, head.number, FOUND_PEAK) = all.peak;
        found(job.hub_findings, head.index, head.number, FOUND_TOTAL) = all.total;
    }
}

#endif
