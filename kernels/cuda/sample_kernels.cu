/* Draws neighbours from a graph in the host's memory. */
#include "kernels/cuda/kernel.cuh"

KERNEL draw_rows_kernel(const DrawJob job) {
    FOR_EACH_THREAD(index, job.draw.rows) {
        int64_t first = job.draw.offsets[index] - job.first_edge;
        /* A row that began in an earlier piece takes all of its edges, and has no places. */
        int32_t *places = job.places + (first > 0 ? first : 0);
        job.rows[index] = {draw_choose(&job.graph, &job.draw, index, places), first};
    }
}

/* A thread for each edge, so a hub is spread over many, and neighbours read neighbouring words. */
KERNEL draw_edges_kernel(const DrawJob job) {
    FOR_EACH_THREAD(edge, job.edges) {
        int32_t low = 0, high = job.draw.rows; /* the last row to start at or before it */
        while (high - low > 1) {
            int32_t middle = low + (high - low) / 2;
            if (job.rows[middle].first <= edge)
                low = middle;
            else
                high = middle;
        }
        PieceRow found = job.rows[low];
        draw_take(&job.graph, &job.draw, found.row, (int32_t)(edge - found.first), job.places,
                  edge);
    }
}

void launch_draw_rows(DrawJob job, cudaStream_t stream) {
    LAUNCH_THREADS(draw_rows_kernel, job.draw.rows > 0 ? job.draw.rows : 1, stream, job);
}

void launch_draw_edges(DrawJob job, cudaStream_t stream) {
    LAUNCH_THREADS(draw_edges_kernel, job.edges > 0 ? job.edges : 1, stream, job);
}
