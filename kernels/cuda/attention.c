/* The steps of attention's kernels, in order. */
#include "kernels/cuda/operations.h"
#include "kernels/cuda/resident.h"

static AttentionJob job_of(const Attention *attention, const AttentionSide *side, Tensor other) {
    AttentionJob job = {.attention = *attention,
                        .width = side->rows.columns / attention->heads,
                        .floats_only = side->rows.type == TYPE_F32 && other.type == TYPE_F32 &&
                                       attention->target_rows.type == TYPE_F32,
                        .dropout_scale = dropout_scale(&attention->dropout),
                        .side = *side};
    job.side.edges = NULL;
    return job;
}

static Tensor findings_shape(const AttentionJob *job, int64_t rows) {
    return tensor_packed(TYPE_F32, rows, job->attention.heads * FOUND_VALUES);
}

static void set_edges(AttentionJob *job, const Sparse *edges) {
    job->segments = resident_segments(edges);
    if (tensor_present(job->attention.edge_vectors) || tensor_present(job->attention.edge_weight))
        job->features = resident_features(edges);
}

static Tensor sums_shape(const AttentionJob *job, int64_t rows) {
    return tensor_aligned(TYPE_F32, rows, job->side.rows.columns);
}

/* Takes the hubs' scratch, and gives memory to the shapes that the job has already. */
static void follow(AttentionJob *job, const Sparse *edges) {
    set_edges(job, edges);
    int64_t in_hubs = job->segments.hub_segments;
    Tensor scratch[] = {sums_shape(job, in_hubs), findings_shape(job, in_hubs), job->source_scores,
                        job->sums.partials, job->part_sums};
    storage_scratch(scratch, COUNT_OF(scratch));
    job->hub_sums = scratch[0];
    job->hub_findings = scratch[1];
    job->source_scores = scratch[2];
    job->sums.partials = scratch[3];
    job->part_sums = scratch[4];
}

void cuda_attention_scores(const Attention *attention, const AttentionSide *side) {
    RUN_KERNEL(launch_attention_scores, job_of(attention, side, side->rows));
}

void cuda_attend(Tensor out, const Attention *attention, const AttentionSide *side,
                 const Epilogue *epilogue, Poll poll) {
    (void)poll;
    AttentionJob job = job_of(attention, side, out);
    job.out = out;
    job.ending = ending_of(epilogue);
    follow(&job, &side->edges->forward);
    if (attention_is_v2(attention))
        RUN_KERNEL(launch_attend_v2, job);
    else
        RUN_KERNEL(launch_attend, job);
    if (job.segments.hub_count > 0)
        RUN_KERNEL(launch_attend_hubs, job);
}

static void by_target_v2(AttentionJob job, int64_t in_hubs, bool has_sides) {
    Tensor of_rows = has_sides ? sums_shape(&job, job.gradients.out.rows) : NO_TENSOR;
    Tensor scratch[] = {of_rows,
                        of_rows,
                        sums_shape(&job, in_hubs),
                        sums_shape(&job, in_hubs),
                        findings_shape(&job, in_hubs),
                        has_sides ? findings_shape(&job, of_rows.rows) : NO_TENSOR};
    storage_scratch(scratch, COUNT_OF(scratch));
    job.row_sums = scratch[0];
    job.row_weights = scratch[1];
    job.hub_sums = scratch[2];
    job.hub_weights = scratch[3];
    job.hub_findings = scratch[4];
    job.row_findings = scratch[5];
    RUN_KERNEL(launch_by_target_v2, job);
    if (job.segments.hub_count > 0)
        RUN_KERNEL(launch_hubs_by_target_v2, job);
}

void cuda_attend_backward_targets(const Attention *attention, const AttentionSide *sides, int count,
                                  const AttentionGradients *gradients) {
    while (count > 1 && sparse_entries(&sides[count - 1].edges->forward) == 0)
        count--;
    for (int i = 0; i < count; i++) {
        AttentionJob job = job_of(attention, &sides[i], gradients->out);
        job.gradients = *gradients;
        set_edges(&job, &sides[i].edges->forward);
        /* The rows' findings outlast a side, so no side may need more scratch than the first. */
        int64_t in_hubs = 0;
        for (int side = 0; side < count; side++)
            in_hubs = max_i64(in_hubs, resident_segments(&sides[side].edges->forward).hub_segments);
        if (attention_is_v2(attention)) {
            by_target_v2(job, in_hubs, count > 1);
            continue;
        }
        Tensor scratch[] = {count > 1 ? findings_shape(&job, gradients->out.rows) : NO_TENSOR,
                            findings_shape(&job, in_hubs)};
        storage_scratch(scratch, COUNT_OF(scratch));
        job.row_findings = scratch[0];
        job.hub_findings = scratch[1];
        RUN_KERNEL(launch_by_target, job);
        if (job.segments.hub_count > 0)
            RUN_KERNEL(launch_hubs_by_target, job);
    }
}

/* They lack the memory for their partial sums. */
static ColumnSums vector_sums(const AttentionJob *job) {
    ColumnSums sums = column_sums_for(job->side.rows, job->width, 2);
    sums.totals[0] = (Total){job->gradients.source_vector.data, 1};
    sums.totals[1] = (Total){job->gradients.target_vector.data, 1};
    sums.adds = true;
    return sums;
}

static void add_edge_vector_gradients(AttentionJob job) {
    Tensor gradient = job.gradients.edge_vectors;
    Tensor terms = tensor_packed(TYPE_F32, job.segments.count, gradient.rows * gradient.columns);
    job.sums = column_sums_for(terms, gradient.columns, 1);
    job.sums.totals[0] = (Total){gradient.data, 1};
    job.sums.adds = true;
    storage_scratch(&job.sums.partials, 1);
    RUN_KERNEL(launch_edge_vector_gradients, job);
    RUN_KERNEL(launch_total_sums, job.sums);
}

static void by_source_v2(AttentionJob job, const Sparse *edges) {
    job.parts = attention_parts(resident_segments(edges).count, job.attention.heads, job.width);
    job.part_sums = sums_shape(&job, job.parts * (1 + job.attention.edge_weight.rows));
    follow(&job, edges);
    storage_clear(job.part_sums);
    RUN_KERNEL(launch_by_source_v2, job);
    if (job.segments.hub_count > 0)
        RUN_KERNEL(launch_hubs_by_source_v2, job);
    RUN_KERNEL(launch_total_parts, job);
}

void cuda_attend_backward_sources(Tensor out, const Attention *attention, const AttentionSide *side,
                                  const AttentionGradients *gradients, Poll poll) {
    (void)poll;
    REQUIRE(gpu.tracing || out.data != side->rows.data);
    AttentionJob job = job_of(attention, side, gradients->out);
    job.out = out;
    job.gradients = *gradients;
    if (attention_is_v2(attention)) {
        by_source_v2(job, &side->edges->backward);
        return;
    }
    bool is_slice = tensor_present(gradients->source_scores);
    if (!is_slice) {
        job.source_scores = tensor_packed(TYPE_F32, out.rows, attention->heads);
        job.sums = vector_sums(&job);
    }
    follow(&job, &side->edges->backward);
    if (is_slice)
        job.source_scores = gradients->source_scores;
    RUN_KERNEL(launch_by_source, job);
    if (job.segments.hub_count > 0)
        RUN_KERNEL(launch_hubs_by_source, job);
    if (!is_slice) {
        RUN_KERNEL(launch_vector_gradients, job);
        RUN_KERNEL(launch_total_sums, job.sums);
    }
    if (tensor_present(attention->edge_vectors))
        add_edge_vector_gradients(job);
}

void cuda_attention_scores_backward(Tensor out, Tensor sums, const Attention *attention,
                                    const AttentionSide *side,
                                    const AttentionGradients *gradients) {
    AttentionJob job = job_of(attention, side, sums);
    job.out = out;
    job.input = sums;
    job.gradients = *gradients;
    job.source_scores = gradients->source_scores;
    job.sums = vector_sums(&job);
    storage_scratch(&job.sums.partials, 1);
    /* These read the rows before they may be overwritten. */
    RUN_KERNEL(launch_vector_gradients, job);
    RUN_KERNEL(launch_total_sums, job.sums);
    RUN_KERNEL(launch_undo_scores, job);
}
