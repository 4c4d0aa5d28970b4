/* The operations that need no library and no graph. */
#include "base/numbers.h"
#include "kernels/cuda/operations.h"

/* Enough threads to fill a GPU, and few enough partial sums for one warp to add. */
enum { SUM_THREADS = 1 << 18, MOST_PARTS = 4096, LEAST_PART_ROWS = 16 };

void cuda_map(Tensor out, Tensor input, const Epilogue *epilogue) {
    RUN_KERNEL(
        launch_epilogue,
        (EpilogueJob){.out = out, .rows = out.rows, .sums = input, .ending = ending_of(epilogue)});
}

void cuda_copy_rows(Tensor out, Tensor input, const RowPairs *rows) {
    RUN_KERNEL(launch_copy_rows, (CopyJob){out, input, *rows});
}

Tensor partial_sums_shape(Tensor input) {
    int64_t parts = min_i64(divide_up(SUM_THREADS, input.columns), MOST_PARTS);
    return tensor_packed(TYPE_F32, min_i64(parts, divide_up(input.rows, LEAST_PART_ROWS)),
                         2 * input.columns);
}

void sum_columns(SumsJob job) {
    RUN_KERNEL(launch_partial_sums, job);
    RUN_KERNEL(launch_total_sums, job);
}

void cuda_moments(Tensor out, const Moments *moments) {
    Tensor partials = partial_sums_shape(moments->input);
    storage_scratch(&partials, 1);
    sum_columns((SumsJob){.of = {.input = moments->input, .norm.mean = moments->mean},
                          .factor = moments->factor,
                          .factor_span = 1,
                          .partials = partials,
                          .first = tensor_rows(out, 0, 1),
                          .second = out.rows > 1 ? tensor_rows(out, 1, 1) : NO_TENSOR,
                          .scale = moments->scale});
}

void cuda_blend(Tensor out, float out_share, Tensor input, float input_share) {
    RUN_KERNEL(launch_blend, (BlendJob){out, input, out_share, input_share});
}

static Tensor statistics_shape(Tensor input, const Norm *norm) {
    return tensor_present(norm->mean) ? NO_TENSOR
                                      : tensor_packed(TYPE_F32, input.rows, ROW_STATISTICS);
}

void cuda_normalize(Tensor out, Tensor input, const Norm *norm, const Epilogue *epilogue) {
    NormJob job = {.input = input,
                   .norm = *norm,
                   .statistics = statistics_shape(input, norm),
                   .out = out,
                   .ending = ending_of(epilogue)};
    storage_scratch(&job.statistics, 1);
    if (tensor_present(job.statistics))
        RUN_KERNEL(launch_row_statistics, job);
    RUN_KERNEL(launch_normalize, job);
}

void cuda_normalize_backward(Tensor input, const Norm *norm, const NormGradients *gradients) {
    Tensor scratch[] = {statistics_shape(input, norm), partial_sums_shape(input)};
    storage_scratch(scratch, COUNT_OF(scratch));
    NormJob job = {.input = input,
                   .norm = *norm,
                   .statistics = scratch[0],
                   .gradient = gradients->rows,
                   .moments = gradients->moments};
    if (tensor_present(job.statistics))
        RUN_KERNEL(launch_row_statistics, job);
    sum_columns((SumsJob){.of = job,
                          .factor = gradients->rows,
                          .factor_span = 1,
                          .partials = scratch[1],
                          .first = gradients->bias,
                          .second = gradients->weight,
                          .scale = 1});
    RUN_KERNEL(launch_normalize_backward, job);
}

void cuda_pack(Tensor packed, Tensor rows, Quantisation quantisation) {
    RUN_KERNEL(launch_pack, (PackJob){packed, rows, quantisation});
}

void cuda_unpack(Tensor rows, Tensor packed, int bits) {
    RUN_KERNEL(launch_unpack, (PackJob){packed, rows, {.bits = bits}});
}

void cuda_loss(const Loss *loss) {
    RUN_KERNEL(launch_loss, *loss);
}

void cuda_classify(Tensor out, Tensor logits, Tensor picks, Tensor thresholds) {
    RUN_KERNEL(launch_classify, (ClassifyJob){out, logits, picks, thresholds});
}

void cuda_count_confusion(Tensor counts, const ConfusionCounts *confusion) {
    storage_clear(counts);
    if (confusion->groups.rows > 0)
        RUN_KERNEL(launch_count_confusion, (ConfusionJob){counts, *confusion});
}

void cuda_adam(const AdamStep *step) {
    RUN_KERNEL(launch_adam, *step);
}

void cuda_sparse_adam(const SparseAdamStep *step) {
    RUN_KERNEL(launch_sparse_adam, *step);
}
