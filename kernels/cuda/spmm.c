/* The operations on a sparse matrix: aggregation, layers whose input is mostly zero, and thinning.
 */
#include <math.h>

#include "base/memory.h"
#include "kernels/cuda/operations.h"
#include "kernels/cuda/resident.h"

/* A smaller matrix is done too soon for its variants to differ. */
#ifndef LEAST_TUNED_ENTRIES
#define LEAST_TUNED_ENTRIES (1 << 19)
#endif

/* A narrower panel would fetch each of the memory's 64-byte pieces twice. */
enum { LEAST_PANEL_BYTES = 64 };

static int forced = SPMM_AS_SET;

void spmm_force(int variant) {
    forced = variant;
}

/* The variants differ in their panels. A wide one reads the indices fewer times, and a narrow one
 * keeps more sources in the L2 cache. */
static int64_t panel_of(int variant, Tensor input) {
    return min_i64(PANEL >> variant, (int64_t)gather_lanes(input.columns) * SLICE);
}

static int64_t fastest_panel(AggregationJob job) {
    int64_t panels[SPMM_VARIANTS], count = 0;
    for (int variant = 0; variant < SPMM_VARIANTS; variant++) {
        int64_t panel = panel_of(variant, job.input);
        if (count == 0 || (panel < min_i64(panels[count - 1], job.input.columns) &&
                           panel * type_size(job.input.type) >= LEAST_PANEL_BYTES))
            panels[count++] = panel;
    }
    job.out.rows = 0; /* the output may be the addend or the gate, so a trial stores nothing */
    int64_t best = panels[0];
    double least = INFINITY;
    /* One trial more comes first, which loads the kernel and fills the cache. */
    for (int64_t trial = -1; count > 1 && trial < count; trial++) {
        job.panel = panels[max_i64(trial, 0)];
        gpu_stopwatch_start();
        RUN_KERNEL(launch_aggregate, job);
        double seconds = gpu_stopwatch_read();
        if (trial >= 0 && seconds < least) {
            least = seconds;
            best = job.panel;
        }
    }
    return best;
}

/* A trace has no rows to gather, so the first product does the timing. A batch is gone too soon. */
static int64_t choose_panel(const Sparse *matrix, const AggregationJob *job) {
    Tensor input = job->input;
    if (forced >= 0)
        return panel_of(forced, input);
    Resident *owner = matrix->resident->owner;
    for (const Tuning *known = owner->tunings; known != NULL; known = known->next)
        if (known->input.type == input.type && known->input.columns == input.columns &&
            known->input.stride == input.stride)
            return known->panel;
    if (gpu.tracing || storage_recycles() || sparse_entries(matrix) < LEAST_TUNED_ENTRIES)
        return panel_of(0, input);
    Tuning tuning = {input, fastest_panel(*job), owner->tunings};
    owner->tunings = memory_copy(&tuning, 1, sizeof tuning);
    return tuning.panel;
}

/* With the shape of `hub_sums`. */
static AggregationJob start_job(const Sparse *matrix, int64_t columns, const Dropout *dropout,
                                const Epilogue *epilogue) {
    DeviceMatrix resident = resident_matrix(matrix);
    return (AggregationJob){.matrix = resident,
                            .dropout = *dropout,
                            .dropout_scale = dropout_scale(dropout),
                            .hub_sums =
                                tensor_aligned(TYPE_F32, resident.segments.hub_segments, columns),
                            .ending = ending_of(epilogue)};
}

static void multiply(const Sparse *matrix, AggregationJob *job, Tensor out, Tensor input) {
    REQUIRE(tensor_row_bytes(input) <= INT32_MAX);
    job->out = out;
    job->rows = out.rows;
    job->input = input;
    job->panel = choose_panel(matrix, job);
    RUN_KERNEL(launch_aggregate, *job);
    if (job->matrix.segments.hub_count > 0)
        RUN_KERNEL(launch_join_hubs, *job);
}

void cuda_spmm(Tensor out, const Sparse *matrix, Tensor input, const Epilogue *epilogue,
               Poll poll) {
    (void)poll; /* the host is free as soon as the work is queued */
    SpmmMethod method = gpu.settings.spmm;
    if (forced == SPMM_BY_CUSPARSE && !spmm_is_cusparse(method))
        method = SPMM_CSR;
    /* cuSPARSE would have to be told of other entries, by the host, in each step. */
    if (spmm_is_cusparse(method) && cusparse_is_right_for(input.type) && !matrix->is_thinned) {
        cusparse_spmm(out, matrix, input, epilogue, method);
        return;
    }
    AggregationJob job = start_job(matrix, out.columns, &(Dropout){0}, epilogue);
    storage_scratch(&job.hub_sums, 1);
    multiply(matrix, &job, out, input);
}

/* The kernel gathers rows, so it takes the weight and gives its gradient transposed. */
static Tensor take_transposed(AggregationJob *job, Tensor weight) {
    Tensor scratch[] = {tensor_padded(TYPE_F32, weight.columns, weight.rows), job->hub_sums};
    storage_scratch(scratch, COUNT_OF(scratch));
    job->hub_sums = scratch[1];
    return scratch[0];
}

void cuda_sparse_linear(Tensor out, const SparseTerm *term, const Epilogue *epilogue) {
    const Sparse *matrix = &term->input.entries->forward;
    AggregationJob job = start_job(matrix, out.columns, &term->input.dropout, epilogue);
    job.bias = term->bias;
    Tensor weight = take_transposed(&job, term->weight);
    RUN_KERNEL(launch_transpose, (TransposeJob){weight, term->weight});
    multiply(matrix, &job, out, weight);
}

void cuda_sparse_linear_backward(const SparseInput *input, const GradientTerm *term) {
    const Sparse *matrix = &input->entries->backward;
    AggregationJob job =
        start_job(matrix, term->gradient.columns, &input->dropout, &PLAIN_EPILOGUE);
    job.transposed = true;
    Tensor gradient = take_transposed(&job, term->weight_gradient);
    multiply(matrix, &job, gradient, term->gradient);
    RUN_KERNEL(launch_transpose, (TransposeJob){term->weight_gradient, gradient});
}

/* About as many as a row has entries. */
static int row_lanes(const Sparse *matrix) {
    return lanes_for(sparse_entries(matrix) / matrix->rows * SLICE);
}

void cuda_thin(const Sparse *kept, const Thinning *thinning) {
    kept->resident->forward = thinning->full->resident->forward; /* which lends the features */
    ThinningJob job = {.full = resident_matrix(thinning->full),
                       .kept = resident_matrix(kept),
                       .full_features = resident_features(thinning->full),
                       .kept_features = resident_features(kept),
                       .thinning = *thinning,
                       .lanes = row_lanes(kept)};
    job.thinning.full = NULL;
    RUN_KERNEL(launch_thin, job);
}

void cuda_add_degrees(Tensor degrees, const Sparse *matrix, DegreePower power) {
    DegreesJob job = {resident_matrix(matrix), degrees.data, power, row_lanes(matrix)};
    RUN_KERNEL(launch_add_degrees, job);
}

void cuda_average_features(Tensor sums, const Sparse *matrix, bool is_own) {
    LoopFeaturesJob job = {resident_segments(matrix), resident_features(matrix), sums, is_own};
    RUN_KERNEL(launch_average_features, job);
}
