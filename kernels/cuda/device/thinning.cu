/* Edge dropout. No segment moves, so the groups need no sum over each other's counts. */
#include "kernels/cuda/device/gather.cuh"

KERNEL thin(const ThinningJob job) {
    const Segments &segments = job.full.segments;
    const Thinning &thinning = job.thinning;
    const int lanes = (int)job.lanes, lane = lane_number(lanes);
    int32_t *indices = const_cast<int32_t *>(job.kept.segments.indices);
    float *values = const_cast<float *>(job.kept.values);
    FOR_EACH_GROUP(item, segments.count, lanes) {
        const Segment segment = segment_at(segments.list, item, segments.count);
        const int32_t node = at<int32_t>(thinning.row_nodes, segment.row);
        const int longest = warp_longest(segment.count, lanes);
        int32_t count = 0;
        for (int entry = lane; entry - lane < longest; entry += lanes) {
            int32_t column = entry < segment.count ? segments.indices[segment.begin + entry] : -1;
            bool keeps = column >= 0 &&
                         edge_dropout_keeps(thinning.dropout, node,
                                            (int32_t)listed_row(thinning.column_nodes, column));
            unsigned votes = __ballot_sync(ALL_LANES, keeps) >> (lane_number() - lane) &
                             ALL_LANES >> (WARP - lanes);
            int64_t to = segment.begin + count + __popc(votes & ((1U << lane) - 1));
            count += __popc(votes);
            if (keeps)
                indices[to] = column;
            if (keeps && values != nullptr)
                values[to] = tensor_present(thinning.values)
                                 ? thinning_value(&thinning, segment.row, column)
                                 : job.full.values[segment.begin + entry];
        }
        if (item < segments.count && lane == 0)
            const_cast<Segment *>(job.kept.segments.list)[item].count = count;
    }
}

void launch_thin(ThinningJob job, cudaStream_t stream) {
    LAUNCH_GROUPS(thin, job.full.segments.count, (int)job.lanes, stream, job);
}

HOST_DEVICE static inline int64_t rows_of(const Segments &segments) {
    return segments.count - segments.hub_segments + segments.hub_count;
}

/* In the list, the hubs follow the whole rows. A group takes all segments of a hub. */
KERNEL add_degrees(const DegreesJob job) {
    const Segments &segments = job.matrix.segments;
    const int lane = lane_number(job.lanes);
    FOR_EACH_GROUP(item, rows_of(segments), job.lanes) {
        const int64_t place = segments.hub_segments + item;
        const bool is_hub = place >= segments.count;
        const Segment row = segment_at(segments.list, place, segments.count + segments.hub_count);
        float sum = 0;
        for (int32_t i = 0; i < (is_hub ? row.count : 1); i++) {
            const Segment segment = is_hub ? segments.list[row.begin + i] : row;
            float part = job.matrix.values == nullptr ? (float)segment.count : 0;
            for (int entry = lane; job.matrix.values != nullptr && entry < segment.count;
                 entry += job.lanes)
                part += job.matrix.values[segment.begin + entry];
            sum += part;
        }
        sum = group_sum(sum, job.lanes);
        if (item < rows_of(segments) && lane == 0)
            job.degrees[row.row] = degree_power(job.degrees[row.row] + sum, job.power);
    }
}

void launch_add_degrees(DegreesJob job, cudaStream_t stream) {
    job.lanes = job.matrix.values != nullptr ? job.lanes : 1;
    LAUNCH_GROUPS(add_degrees, rows_of(job.matrix.segments), job.lanes, stream, job);
}
