/* Samples neighbours from a graph in the host's memory. */
#include "kernels/cuda/device/kernel.cuh"

KERNEL sample_rows_kernel(const SampleJob job) {
    FOR_EACH_THREAD(index, job.sample.rows) {
        int64_t first = job.sample.offsets[index] - job.first_edge;
        /* A row that began in an earlier piece takes all of its edges, and has no places. */
        int32_t *places = job.places + (first > 0 ? first : 0);
        job.rows[index] = {sample_choose(&job.graph, &job.sample, index, places), first};
    }
}

/* A thread for each edge, so a hub is spread over many, and neighbours read neighbouring words. */
LARGE_KERNEL(8) sample_edges_kernel(const SampleJob job) {
    FOR_EACH_THREAD(edge, job.edges) {
        int32_t low = 0, high = job.sample.rows; /* the last row to start at or before it */
        while (high - low > 1) {
            int32_t middle = low + (high - low) / 2;
            if (job.rows[middle].first <= edge)
                low = middle;
            else
                high = middle;
        }
        PieceRow found = job.rows[low];
        sample_take(&job.graph, &job.sample, found.row, (int32_t)(edge - found.first), job.places,
                    edge);
    }
}

void launch_sample_rows(SampleJob job, cudaStream_t stream) {
    LAUNCH_THREADS(sample_rows_kernel, job.sample.rows > 0 ? job.sample.rows : 1, stream, job);
}

void launch_sample_edges(SampleJob job, cudaStream_t stream) {
    LAUNCH_THREADS(sample_edges_kernel, job.edges > 0 ? job.edges : 1, stream, job);
}
