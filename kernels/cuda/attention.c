/* The steps of attention_kernels.cu, in order. */
#include "base/numbers.h"
#include "kernels/cuda/operations.h"
#include "kernels/cuda/resident.h"

static AttentionJob job_of(const Attention *attention, const AttentionSide *side) {
    AttentionJob job = {.attention = *attention,
                        .dropout_scale = dropout_scale(&attention->dropout),
                        .side = *side};
    job.side.edges = NULL;
    return job;
}

/* With the shapes of `sums` and `found`. */
static AttentionJob job_over(const Attention *attention, const AttentionSide *side,
                             const Sparse *edges) {
    REQUIRE(edges->resident != NULL);
    AttentionJob job = job_of(attention, side);
    job.segments = resident_segments(edges->resident);
    job.sums = tensor_padded(TYPE_F32, job.segments.count, side->rows.columns);
    job.found = tensor_packed(TYPE_F32, job.segments.count, attention->heads * FOUND_VALUES);
    return job;
}

void cuda_attention_scores(const Attention *attention, const AttentionSide *side) {
    RUN_KERNEL(launch_attention_scores, job_of(attention, side));
}

void cuda_attend(Tensor out, const Attention *attention, const AttentionSide *side,
                 const Epilogue *epilogue, Poll poll) {
    (void)poll;
    AttentionJob job = job_over(attention, side, &side->edges->forward);
    Tensor scratch[] = {job.sums, job.found};
    storage_scratch(scratch, COUNT_OF(scratch));
    job.sums = scratch[0];
    job.found = scratch[1];
    job.out = out;
    job.ending = ending_of(epilogue);
    RUN_KERNEL(launch_attend_segments, job);
    RUN_KERNEL(launch_attend_rows, job);
    RUN_KERNEL(launch_attend_records, job);
}

void cuda_attend_backward_targets(const Attention *attention, const AttentionSide *sides, int count,
                                  const AttentionGradients *gradients) {
    TargetsJob job = {0};
    Tensor scratch[COUNT_OF(job.sides)] = {0};
    REQUIRE(count <= COUNT_OF(job.sides));
    for (int i = 0; i < count; i++) {
        if (sparse_entries(&sides[i].edges->forward) == 0)
            continue;
        job.sides[job.count] = job_over(attention, &sides[i], &sides[i].edges->forward);
        scratch[job.count] = job.sides[job.count].found;
        job.count++;
    }
    storage_scratch(scratch, job.count);
    for (int i = 0; i < job.count; i++) {
        job.sides[i].found = scratch[i];
        job.sides[i].gradients = *gradients;
        RUN_KERNEL(launch_target_segments, job.sides[i]);
    }
    RUN_KERNEL(launch_target_totals, job);
}

/* vector += the sum over the first rows of each head's score gradient times its columns */
static void add_vector_gradient(Tensor vector, Tensor rows, Tensor score_gradients,
                                Tensor partials) {
    if (score_gradients.rows > 0)
        sum_columns((SumsJob){.of.input = tensor_rows(rows, 0, score_gradients.rows),
                              .factor = score_gradients,
                              .factor_span = rows.columns / score_gradients.columns,
                              .partials = partials,
                              .second = vector,
                              .scale = 1,
                              .keep = true});
}

void cuda_attend_backward_sources(Tensor out, const Attention *attention, const AttentionSide *side,
                                  const AttentionGradients *gradients, Poll poll) {
    (void)poll;
    AttentionJob job = job_over(attention, side, &side->edges->backward);
    Tensor scratch[] = {job.sums, job.found, tensor_packed(TYPE_F32, out.rows, attention->heads),
                        partial_sums_shape(side->rows)};
    storage_scratch(scratch, COUNT_OF(scratch));
    job.sums = scratch[0];
    job.found = scratch[1];
    job.source_scores = scratch[2];
    job.out = out;
    job.gradients = *gradients;
    RUN_KERNEL(launch_source_segments, job);
    RUN_KERNEL(launch_source_scores, job);
    add_vector_gradient(gradients->source_vector, side->rows, job.source_scores, scratch[3]);
    if (side->own)
        add_vector_gradient(gradients->target_vector, side->rows, gradients->target_scores,
                            scratch[3]);
    RUN_KERNEL(launch_source_rows, job); /* last, as it may overwrite the side's rows */
}
