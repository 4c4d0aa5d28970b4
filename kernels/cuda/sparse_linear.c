/* Products with an input that is mostly zero. cuSPARSE cannot apply dropout to the entries. */
#include "base/numbers.h"
#include "kernels/cuda/operations.h"
#include "kernels/cuda/resident.h"

/* Its `rows` or its `out` is to be the transposed weight or gradient, which this gives memory. */
static SparseLinearJob start_job(const Sparse *matrix, const Dropout *dropout, Tensor weight,
                                 Tensor *transposed) {
    REQUIRE(matrix->resident != NULL);
    Segments segments = resident_segments(matrix->resident);
    Tensor scratch[] = {tensor_padded(TYPE_F32, weight.columns, weight.rows),
                        tensor_padded(TYPE_F32, segments.count - segments.rows, weight.rows)};
    storage_scratch(scratch, COUNT_OF(scratch));
    *transposed = scratch[0];
    return (SparseLinearJob){.segments = segments,
                             .values = resident_values(matrix->resident),
                             .dropout = *dropout,
                             .dropout_scale = dropout_scale(dropout),
                             .extra_sums = scratch[1],
                             .ending = ending_of(&PLAIN_EPILOGUE)};
}

static void multiply(SparseLinearJob job) {
    if (job.extra_sums.rows > 0)
        RUN_KERNEL(launch_sparse_linear_extras, job);
    RUN_KERNEL(launch_sparse_linear_rows, job);
}

void cuda_sparse_linear(Tensor out, const SparseTerm *term, const Epilogue *epilogue) {
    Tensor weight = NO_TENSOR;
    SparseLinearJob job =
        start_job(&term->input.entries->forward, &term->input.dropout, term->weight, &weight);
    job.rows = weight;
    job.out = out;
    job.bias = term->bias;
    job.ending = ending_of(epilogue);
    RUN_KERNEL(launch_transpose, (TransposeJob){weight, term->weight});
    multiply(job);
}

void cuda_sparse_linear_backward(const SparseInput *input, const GradientTerm *term) {
    Tensor gradient = NO_TENSOR;
    SparseLinearJob job =
        start_job(&input->entries->backward, &input->dropout, term->weight_gradient, &gradient);
    job.transposed = true;
    job.rows = term->gradient;
    job.out = gradient;
    multiply(job);
    RUN_KERNEL(launch_transpose, (TransposeJob){term->weight_gradient, gradient});
}
