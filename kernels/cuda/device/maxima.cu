/* Max aggregation. As in aggregation.cu, a group takes one panel of one segment, and a hub's
 * segments leave their results to a second kernel. The entries have no weights to share out, so
 * each lane reads the indices itself. */
#include "kernels/cuda/device/epilogue.cuh"
#include "kernels/cuda/device/gather.cuh"

/* The index of each entry from `done` on, or -1 past the segment's end. */
typedef struct {
    int32_t of[ROWS_IN_FLIGHT];
} Indices;

DEVICE Indices indices_from(const Segments &segments, Segment segment, int done) {
    Indices indices;
#pragma unroll
    for (int k = 0; k < ROWS_IN_FLIGHT; k++)
        indices.of[k] =
            done + k < segment.count ? __ldg(segments.indices + segment.begin + done + k) : -1;
    return indices;
}

template <int ROWS> DEVICE ElementType type_of(const Tensor &rows) {
    return ROWS == UNALIGNED ? rows.type : (ElementType)ROWS;
}

template <int ROWS> DEVICE Bits fetch_row(const Tensor &rows, Slice slice, int32_t row) {
    const ElementType type = type_of<ROWS>(rows);
    if constexpr (ROWS == UNALIGNED)
        return fetch(type, false, start_of(type, rows, max_i32(row, 0), slice),
                     only_if(row >= 0, slice));
    else
        return fetch_aligned(type, slices_of(type, rows, slice), row);
}

/* Segments count before panels, for the L2 cache. The slice is empty past the last item. */
DEVICE Place segment_place(int64_t item, const MaximaJob &job, Layout layout) {
    int64_t panel = item / job.segments.count;
    return {item - panel * job.segments.count, slice_of(layout, panel * PANEL, job.input.columns)};
}

typedef struct {
    Values values, ties;
} Largest;

DEVICE Largest none_yet() {
    Largest largest = {};
    FOR_EACH_VALUE(i) largest.values.of[i] = -INFINITY;
    return largest;
}

DEVICE void meet(Largest &largest, int i, float value, float ties) {
    float before = largest.values.of[i];
    largest.ties.of[i] = (value > before ? 0 : largest.ties.of[i]) + (value >= before ? ties : 0);
    largest.values.of[i] = value > before ? value : before;
}

DEVICE void meet_stored(Largest &largest, const Tensor &values, const Tensor &ties, int64_t row,
                        Slice slice) {
    Values value = load(values, row, slice);
    Values count = tensor_present(ties) ? load(ties, row, slice) : Values{};
    FOR_EACH_VALUE(i) meet(largest, i, value.of[i], count.of[i]);
}

DEVICE void finish_maxima(const Maxima &maxima, int64_t row, Slice slice, Largest largest) {
    if (!maxima.is_first)
        meet_stored(largest, maxima.values, maxima.ties, row, slice);
    if (maxima.is_last) {
        FOR_EACH_VALUE(i) {
            largest.values.of[i] = largest.values.of[i] > -INFINITY ? largest.values.of[i] : 0;
            largest.ties.of[i] += largest.values.of[i] == 0 ? 1 : 0;
        }
    }
    store(maxima.values, row, slice, largest.values);
    if (tensor_present(maxima.ties))
        store(maxima.ties, row, slice, largest.ties);
}

template <int ROWS> LARGE_KERNEL(4) find_maxima(const MaximaJob job) {
    const Segments &segments = job.segments;
    const Layout layout = layout_for(lanes_for(job.input.columns), job.input, job.input);
    FOR_EACH_GROUP(item, segments.count * panels_in(job.input.columns), layout.lanes) {
        Place place = segment_place(item, job, layout);
        if (!has(place.slice, 0))
            continue;
        Segment segment = segments.list[place.row];
        Largest largest = none_yet();
        for (int done = 0; done < segment.count; done += ROWS_IN_FLIGHT) {
            Indices sources = indices_from(segments, segment, done);
            Bits bits[ROWS_IN_FLIGHT];
#pragma unroll
            for (int k = 0; k < ROWS_IN_FLIGHT; k++)
                bits[k] = fetch_row<ROWS>(job.input, place.slice, sources.of[k]);
#pragma unroll
            for (int k = 0; k < ROWS_IN_FLIGHT; k++) {
                Values values = widen(type_of<ROWS>(job.input), bits[k]);
                FOR_EACH_VALUE(i) meet(largest, i, sources.of[k] >= 0 ? values.of[i] : NAN, 1);
            }
        }
        if (place.row < segments.hub_segments) {
            store_floats(job.hub_values, place.row, place.slice, largest.values);
            store_floats(job.hub_ties, place.row, place.slice, largest.ties);
        } else {
            finish_maxima(job.maxima, segment.row, place.slice, largest);
        }
    }
}

void launch_maxima(MaximaJob job, cudaStream_t stream) {
    LAUNCH_GROUPS(KERNEL_FOR(find_maxima, job.input.type, rows_are_aligned(job.input)),
                  job.segments.count * panels_in(job.input.columns), lanes_for(job.input.columns),
                  stream, job);
}

LARGE_KERNEL(4) join_hub_maxima(const MaximaJob job) {
    const Segments &segments = job.segments;
    const Layout layout = layout_for(lanes_for(job.input.columns), job.input, job.input);
    FOR_EACH_GROUP(item, segments.hub_count * panels_in(job.input.columns), layout.lanes) {
        Place place = place_of(item, segments.hub_count, job.input.columns, layout);
        Segment hub = segments.hubs[place.row];
        Largest largest = none_yet();
        for (int64_t index = hub.begin; index < hub.begin + hub.count; index++)
            meet_stored(largest, job.hub_values, job.hub_ties, index, place.slice);
        finish_maxima(job.maxima, hub.row, place.slice, largest);
    }
}

void launch_hub_maxima(MaximaJob job, cudaStream_t stream) {
    LAUNCH_GROUPS(join_hub_maxima, job.segments.hub_count * panels_in(job.input.columns),
                  lanes_for(job.input.columns), stream, job);
}

template <int ROWS> LARGE_KERNEL(4) sum_shares(const MaximaJob job) {
    const Segments &segments = job.segments;
    const ElementType type = type_of<ROWS>(job.input);
    const Layout layout = layout_for(lanes_for(job.input.columns), job.input, job.input);
    FOR_EACH_GROUP(item, segments.count * panels_in(job.input.columns), layout.lanes) {
        Place place = segment_place(item, job, layout);
        if (!has(place.slice, 0))
            continue;
        Segment segment = segments.list[place.row];
        Values own = load(job.input, segment.row, place.slice), sum = {};
        for (int done = 0; done < segment.count; done += ROWS_IN_FLIGHT) {
            Indices targets = indices_from(segments, segment, done);
            Bits maxima[ROWS_IN_FLIGHT], shares[ROWS_IN_FLIGHT]; /* zeros past the end */
#pragma unroll
            for (int k = 0; k < ROWS_IN_FLIGHT; k++) {
                maxima[k] = fetch_row<ROWS>(job.gradient.maxima.values, place.slice, targets.of[k]);
                shares[k] = fetch_row<ROWS>(job.gradient.shares, place.slice, targets.of[k]);
            }
#pragma unroll
            for (int k = 0; k < ROWS_IN_FLIGHT; k++) {
                Values maximum = widen(type, maxima[k]), share = widen(type, shares[k]);
                FOR_EACH_VALUE(i) sum.of[i] += maximum.of[i] == own.of[i] ? share.of[i] : 0;
            }
        }
        if (place.row < segments.hub_segments)
            store_floats(job.hub_values, place.row, place.slice, sum);
        else
            finish(job.out, job.ending, segment.row, place.slice, sum);
    }
}

void launch_maxima_backward(MaximaJob job, cudaStream_t stream) {
    bool aligned =
        rows_are_aligned(job.gradient.maxima.values) && rows_are_aligned(job.gradient.shares);
    LAUNCH_GROUPS(KERNEL_FOR(sum_shares, job.input.type, aligned),
                  job.segments.count * panels_in(job.input.columns), lanes_for(job.input.columns),
                  stream, job);
}

KERNEL share_maxima(const SharingJob job) {
    const Layout layout = layout_for(lanes_for(job.gradient.columns), job.gradient, job.ties);
    FOR_EACH_GROUP(item, job.gradient.rows * panels_in(job.gradient.columns), layout.lanes) {
        Place place = place_of(item, job.gradient.rows, job.gradient.columns, layout);
        Values values = load(job.gradient, place.row, place.slice),
               ties = load(job.ties, place.row, place.slice);
        FOR_EACH_VALUE(i) values.of[i] /= ties.of[i];
        store(job.gradient, place.row, place.slice, values);
    }
}

void launch_share_maxima(SharingJob job, cudaStream_t stream) {
    LAUNCH_GROUPS(share_maxima, job.gradient.rows * panels_in(job.gradient.columns),
                  lanes_for(job.gradient.columns), stream, job);
}
