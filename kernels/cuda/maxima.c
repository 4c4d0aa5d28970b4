/* The steps of max aggregation's kernels, in order. */
#include "kernels/cuda/operations.h"
#include "kernels/cuda/resident.h"

static MaximaJob start_job(const Sparse *matrix, Tensor input) {
    REQUIRE(tensor_row_bytes(input) <= INT32_MAX);
    Segments segments = resident_segments(matrix);
    Tensor shape = tensor_aligned(TYPE_F32, segments.hub_segments, input.columns);
    Tensor scratch[] = {shape, shape};
    storage_scratch(scratch, COUNT_OF(scratch));
    return (MaximaJob){
        .segments = segments, .input = input, .hub_values = scratch[0], .hub_ties = scratch[1]};
}

void cuda_maxima(const Maxima *maxima, const Sparse *matrix, Tensor input, Poll poll) {
    (void)poll;
    MaximaJob job = start_job(matrix, input);
    job.maxima = *maxima;
    RUN_KERNEL(launch_maxima, job);
    if (job.segments.hub_count > 0)
        RUN_KERNEL(launch_hub_maxima, job);
}

void cuda_maxima_backward(Tensor out, const SparsePair *edges, Tensor input,
                          const MaximaGradient *gradient, const Epilogue *epilogue, Poll poll) {
    (void)poll;
    MaximaJob job = start_job(&edges->backward, input);
    job.gradient = *gradient;
    job.out = out;
    job.ending = ending_of(epilogue);
    RUN_KERNEL(launch_maxima_backward, job);
    if (job.segments.hub_count > 0)
        RUN_KERNEL(launch_join_hubs, (AggregationJob){.matrix.segments = job.segments,
                                                      .out = out,
                                                      .hub_sums = job.hub_values,
                                                      .ending = job.ending});
}

void cuda_share_maxima(Tensor gradient, Tensor ties) {
    RUN_KERNEL(launch_share_maxima, (SharingJob){gradient, ties});
}
