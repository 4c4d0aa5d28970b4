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
            if (keeps && job.kept_features.rows != nullptr)
                const_cast<int64_t *>(job.kept_features.rows)[to] =
                    entry_feature_row(&job.full_features, segment.begin + entry);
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

/* A thread takes one feature of one row. */
KERNEL average_features(const LoopFeaturesJob job) {
    const Segments &segments = job.segments;
    const int64_t width = job.sums.columns - 1;
    FOR_EACH_THREAD(item, rows_of(segments) * width) {
        const int64_t place = segments.hub_segments + item / width, column = item % width;
        const bool is_hub = place >= segments.count;
        const Segment row = segments.list[place];
        auto feature = [&](int64_t entry) -> float & {
            return at<float>(job.features.values, entry_feature_row(&job.features, entry), column);
        };
        float sum = job.is_own ? at<float>(job.sums, row.row, column) : 0;
        int64_t count = -job.is_own;
        for (int32_t i = 0; i < (is_hub ? row.count : 1); i++) {
            const Segment segment = is_hub ? segments.list[row.begin + i] : row;
            for (int32_t entry = i == 0 && job.is_own; entry < segment.count; entry++)
                sum += feature(segment.begin + entry);
            count += segment.count;
        }
        if (job.is_own)
            feature((is_hub ? segments.list[row.begin] : row).begin) =
                sum / fmaxf((float)count + at<float>(job.sums, row.row, width), 1);
        else
            at<float>(job.sums, row.row, column) = sum;
        if (!job.is_own && column == 0)
            at<float>(job.sums, row.row, width) = (float)count;
    }
}

void launch_average_features(LoopFeaturesJob job, cudaStream_t stream) {
    LAUNCH_THREADS(average_features, rows_of(job.segments) * (job.sums.columns - 1), stream, job);
}
