/* A thread sums four columns over one segment of a row's entries. */
#include "kernels/cuda/device/kernel.cuh"

DEVICE bool keeps_entry(const SparseLinearJob &job, int64_t row, int64_t index) {
    if (index >= job.rows.rows)
        return false;
    if (job.dropout.rate == 0)
        return true;
    int32_t node = at<int32_t>(job.dropout.nodes, job.transposed ? index : row);
    return dropout_keeps(&job.dropout, random_at(job.dropout.key, node),
                         (uint32_t)(job.transposed ? row : index));
}

/* `number` counts among the segments of the place's row. */
DEVICE Quad sum_segment(const SparseLinearJob &job, Place place, int64_t number) {
    int64_t begin = job.segments.offsets[place.row] + number * SEGMENT_EDGES,
            end = job.segments.offsets[place.row + 1];
    end = end < begin + SEGMENT_EDGES ? end : begin + SEGMENT_EDGES;
    Quad sum = {};
    for (int64_t entry = begin; entry < end; entry++) {
        int64_t index = job.segments.indices[entry];
        if (!keeps_entry(job, place.row, index))
            continue;
        float value = (job.values != nullptr ? job.values[entry] : 1) * job.dropout_scale;
        Quad source = load_quad(job.rows, {index, place.column});
#pragma unroll
        for (int i = 0; i < QUAD; i++)
            sum.values[i] += value * source.values[i];
    }
    return sum;
}

LARGE_KERNEL extras_kernel(const SparseLinearJob job) {
    FOR_EACH_THREAD(quad, quads_in(job.extra_sums.rows, job.out.columns)) {
        Place extra = place_of(quad, job.out.columns);
        int64_t row = job.segments.extra_rows[extra.row];
        if (row < job.out.rows)
            store_quad(job.extra_sums, extra,
                       sum_segment(job, {row, extra.column},
                                   extra.row - job.segments.extra_starts[row] + 1));
    }
}

void launch_sparse_linear_extras(SparseLinearJob job, cudaStream_t stream) {
    LAUNCH_THREADS(extras_kernel, quads_in(job.extra_sums.rows, job.out.columns), stream, job);
}

LARGE_KERNEL rows_kernel(const SparseLinearJob job) {
    FOR_EACH_THREAD(quad, quads_in(job.out.rows, job.out.columns)) {
        Place place = place_of(quad, job.out.columns);
        Quad sum = sum_segment(job, place, 0);
        for (int64_t extra = job.segments.extra_starts[place.row];
             extra < job.segments.extra_starts[place.row + 1]; extra++)
            add_quad(sum, job.extra_sums, {extra, place.column});
        if (tensor_present(job.bias))
            add_quad(sum, job.bias, {0, place.column});
        epilogue_quad(job.out, place, sum, job.ending);
    }
}

void launch_sparse_linear_rows(SparseLinearJob job, cudaStream_t stream) {
    LAUNCH_THREADS(rows_kernel, quads_in(job.out.rows, job.out.columns), stream, job);
}

KERNEL transpose_kernel(const TransposeJob job) {
    FOR_EACH_THREAD(i, job.out.rows * job.out.columns) {
        int64_t row = i / job.out.columns, column = i % job.out.columns;
        at<float>(job.out, row, column) = at<float>(job.input, column, row);
    }
}

void launch_transpose(TransposeJob job, cudaStream_t stream) {
    LAUNCH_THREADS(transpose_kernel, job.out.rows * job.out.columns, stream, job);
}
