/* Attention's gradients. As on the CPU, each pass gathers two weighted sums and takes one dot
 * product with them, in place of one for each edge. */
#include "kernels/cuda/device/attention.cuh"
#include "kernels/cuda/device/column_sums.cuh"

enum { PLAIN, SLOPED };

/* The edge's softmax weight after dropout, and that times the leaky ReLU's slope. `sloped` receives
 * the second before dropout. */
DEVICE Weights<2> weigh_edge(const AttentionJob &job, Target target, Source source, int64_t head,
                             float &sloped) {
    float sum = target.score + source.score, keep = dropout_factor(job, target, source, head);
    float weight = expf(leaky_relu(sum) - target.peak) / target.total;
    sloped = !score_matters(weight) ? 0 : sum > 0 ? weight : weight * ATTENTION_SLOPE;
    return {{weight * keep, sloped * keep}};
}

/* By target */

typedef struct {
    float of[FOUND_VALUES];
} Findings;

DEVICE void add_findings(Findings &sum, const Tensor &findings, int64_t row, int64_t head) {
#pragma unroll
    for (int value = 0; value < FOUND_VALUES; value++)
        sum.of[value] += found(findings, row, head, value);
}

DEVICE void set_findings(const Tensor &findings, int64_t row, int64_t head, const Findings &sum) {
#pragma unroll
    for (int value = 0; value < FOUND_VALUES; value++)
        found(findings, row, head, value) = sum.of[value];
}

/* Each side sets the results as if it were the last. */
DEVICE void finish_target(const AttentionJob &job, const Head &head, Findings sum) {
    int64_t row = head.segment.row;
    if (!job.side.own)
        add_findings(sum, job.row_findings, row, head.number);
    if (tensor_present(job.row_findings))
        set_findings(job.row_findings, row, head.number, sum);
    record(job, row, RECORD_DOT, head.number) = sum.of[FOUND_DOT];
    at<float>(job.gradients.target_scores, row, head.number) =
        sum.of[FOUND_SLOPED_DOT] - sum.of[FOUND_DOT] * sum.of[FOUND_SLOPES];
}

template <int ROWS> LARGE_KERNEL(4) by_target(const AttentionJob job) {
    const int lanes = layout_of(job).lanes;
    FOR_EACH_HEAD(item, job.segments.count, job) {
        Head head = head_of(job, item, job.segments.list, job.segments.count);
        Target target = target_at<RECORD_TOTAL>(job, head.segment.row, head.number);
        Findings sum = {};
        for (int64_t panel = 0; panel < panels_in(job.width); panel++) {
            Slice slice = slice_of(job, head, panel);
            sum.of[FOUND_SLOPES] = 0;
            auto look = [&](int32_t row, int64_t entry) {
                return source_of_entry(job, row, entry, head.number);
            };
            auto weigh = [&](int32_t, Source source) {
                float sloped = 0;
                Weights<2> weights = weigh_edge(job, target, source, head.number, sloped);
                sum.of[FOUND_SLOPES] += sloped;
                return weights;
            };
            Gathered<2> rows = gather<ROWS, 2>(job.side.rows, slice, job.segments.indices,
                                               head.segment, lanes, look, weigh);
            Values gradient = load(job.gradients.out, head.segment.row, slice);
            sum.of[FOUND_DOT] += dot(slice, gradient, rows.sums[PLAIN]);
            sum.of[FOUND_SLOPED_DOT] += dot(slice, gradient, rows.sums[SLOPED]);
        }
#pragma unroll
        for (int value = 0; value < FOUND_VALUES; value++)
            sum.of[value] = group_sum(sum.of[value], lanes);
        if (leads(job, head) && is_in_hub(job, head))
            set_findings(job.hub_findings, head.index, head.number, sum);
        else if (leads(job, head))
            finish_target(job, head, sum);
    }
}

void launch_by_target(AttentionJob job, cudaStream_t stream) {
    const Tensor &rows = job.side.rows;
    LAUNCH_HEADS(KERNEL_FOR(by_target, rows.type, heads_are_aligned(job, rows)), job.segments.count,
                 stream, job);
}

KERNEL hubs_by_target(const AttentionJob job) {
    FOR_EACH_THREAD(item, job.segments.hub_count * job.attention.heads) {
        Head hub = head_of(job, item, job.segments.hubs, job.segments.hub_count);
        Findings sum = {};
        for (int64_t index = 0; index < hub.segment.count; index++)
            add_findings(sum, job.hub_findings, hub.segment.begin + index, hub.number);
        finish_target(job, hub, sum);
    }
}

void launch_hubs_by_target(AttentionJob job, cudaStream_t stream) {
    LAUNCH_THREADS(hubs_by_target, job.segments.hub_count * job.attention.heads, stream, job);
}

/* By source */

DEVICE float target_score_gradient(const AttentionJob &job, int64_t row, int64_t head) {
    return job.side.own && row < job.gradients.target_scores.rows
               ? at<float>(job.gradients.target_scores, row, head)
               : 0;
}

DEVICE void add_score_terms(Values &sum, const AttentionJob &job, int64_t row, int64_t head,
                            Slice slice, float score_gradient) {
    add_to(sum, load_floats(job.attention.source_vector, 0, slice), score_gradient);
    add_to(sum, load_floats(job.attention.target_vector, 0, slice),
           target_score_gradient(job, row, head));
}

DEVICE void finish_source(const AttentionJob &job, const Head &head, Slice slice, Values sum,
                          float score_gradient) {
    int64_t row = head.segment.row;
    bool is_whole = !tensor_present(job.gradients.source_scores);
    if (is_whole)
        add_score_terms(sum, job, row, head.number, slice, score_gradient);
    store(job.out, row, slice, sum);
    if (slice.column != head.number * job.width)
        return; /* the first lane of the first panel stays */
    float &total = at<float>(job.source_scores, row, head.number);
    total = is_whole ? score_gradient : total + score_gradient;
}

typedef struct {
    Target target;
    float term; /* of the features */
} OutEdge;

DEVICE OutEdge out_edge_at(const AttentionJob &job, int64_t row, int64_t entry, int64_t head) {
    return {target_at<RECORD_DOT>(job, row, head), feature_term(job, entry, head)};
}

template <int ROWS> LARGE_KERNEL(4) by_source(const AttentionJob job) {
    const int lanes = layout_of(job).lanes;
    const int64_t panels = panels_in(job.width);
    FOR_EACH_HEAD(item, job.segments.count, job) {
        Head head = head_of(job, item, job.segments.list, job.segments.count);
        Source source = source_at(job, head.segment.row, head.number);
        float dots = 0, score_gradient = 0;
        /* No panel can be finished before all have given their dots, so all but the last are
         * gathered twice. */
        for (int64_t turn = 0; turn < 2 * panels - 1; turn++) {
            Slice slice = slice_of(job, head, turn < panels ? turn : turn - panels);
            float pull = 0;
            auto look = [&](int32_t row, int64_t entry) {
                return out_edge_at(job, row, entry, head.number);
            };
            auto weigh = [&](int32_t, OutEdge edge) {
                float sloped = 0;
                Weights<2> weights =
                    weigh_edge(job, edge.target, with_term(source, edge.term), head.number, sloped);
                pull += sloped * edge.target.dot;
                return weights;
            };
            Gathered<2> rows = gather<ROWS, 2>(job.gradients.out, slice, job.segments.indices,
                                               head.segment, lanes, look, weigh);
            dots += dot(slice, load(job.side.rows, head.segment.row, slice), rows.sums[SLOPED]);
            if (turn == panels - 1)
                score_gradient = group_sum(dots - pull, lanes);
            if (is_in_hub(job, head))
                store_floats(job.hub_sums, head.index, slice, rows.sums[PLAIN]);
            else if (head.present && turn >= panels - 1)
                finish_source(job, head, slice, rows.sums[PLAIN], score_gradient);
        }
        if (is_in_hub(job, head) && leads(job, head))
            found(job.hub_findings, head.index, head.number, FOUND_SCORE_GRADIENT) = score_gradient;
    }
}

void launch_by_source(AttentionJob job, cudaStream_t stream) {
    const Tensor &rows = job.gradients.out;
    LAUNCH_HEADS(KERNEL_FOR(by_source, rows.type, heads_are_aligned(job, rows)), job.segments.count,
                 stream, job);
}

LARGE_KERNEL(7) hubs_by_source(const AttentionJob job) {
    FOR_EACH_HEAD(item, job.segments.hub_count, job) {
        Head hub = head_of(job, item, job.segments.hubs, job.segments.hub_count);
        for (int64_t panel = 0; hub.present && panel < panels_in(job.width); panel++) {
            Slice slice = slice_of(job, hub, panel);
            Values sum = {};
            float score_gradient = 0;
            for (int64_t index = hub.segment.begin; index < hub.segment.begin + hub.segment.count;
                 index++) {
                add_to(sum, load_floats(job.hub_sums, index, slice));
                score_gradient += found(job.hub_findings, index, hub.number, FOUND_SCORE_GRADIENT);
            }
            finish_source(job, hub, slice, sum, score_gradient);
        }
    }
}

void launch_hubs_by_source(AttentionJob job, cudaStream_t stream) {
    LAUNCH_HEADS(hubs_by_source, job.segments.hub_count, stream, job);
}

/* The two vectors' gradients: the sums of the rows, each times its score's gradient. */
LARGE_KERNEL(7) vector_gradients(const AttentionJob job) {
    const Tensor &rows = job.side.rows;
    const Layout layout = layout_for(lanes_for(job.width), rows, rows);
    FOR_EACH_BLOCK(block, job.sums) {
        Part part = part_of(job.sums, block, layout);
        Values as_source = {}, as_target = {};
        FOR_EACH_ROW_OF(row, part.index, job.sums, rows.rows, layout.lanes) {
            if (row >= rows.rows)
                continue;
            float of_source = at<float>(job.source_scores, row, part.span),
                  of_target = target_score_gradient(job, row, part.span);
            Values values = load(rows, row, part.slice);
            add_to(as_source, values, of_source);
            add_to(as_target, values, of_target);
        }
        store_partial(job.sums, 0, part, layout.lanes, as_source);
        store_partial(job.sums, 1, part, layout.lanes, as_target);
    }
}

void launch_vector_gradients(AttentionJob job, cudaStream_t stream) {
    LAUNCH_PARTS(vector_gradients, job.sums, stream, job);
}

LARGE_KERNEL(7) undo_scores(const AttentionJob job) {
    FOR_EACH_HEAD(item, job.side.rows.rows, job) {
        Head head = head_of_row(job, item);
        for (int64_t panel = 0; head.present && panel < panels_in(job.width); panel++) {
            Slice slice = slice_of(job, head, panel);
            Values sum = load(job.input, head.index, slice);
            add_score_terms(sum, job, head.index, head.number, slice,
                            at<float>(job.source_scores, head.index, head.number));
            store(job.out, head.index, slice, sum);
        }
    }
}

void launch_undo_scores(AttentionJob job, cudaStream_t stream) {
    LAUNCH_HEADS(undo_scores, job.side.rows.rows, stream, job);
}

/* Edge features */

/* The whole warp calls this. A negative target gives 0. */
DEVICE float edge_dot(const AttentionJob &job, Layout layout, int64_t source, int32_t target,
                      int64_t head) {
    float sum = 0;
    for (int64_t first = head * job.width, end = first + job.width; first < end; first += PANEL) {
        Slice slice = only_if(target >= 0, slice_of(layout, first, end));
        sum += dot(slice, load(job.side.rows, source, slice),
                   load(job.gradients.out, max_i32(target, 0), slice));
    }
    return group_sum(sum, layout.lanes);
}

/* Adds the features of a source's edges, each times its score's gradient. That alone needs a dot
 * product for each edge. As in `gather`, each lane weighs one edge at a time. */
DEVICE void add_features(Values &sum, const AttentionJob &job, Layout layout, Segment segment,
                         int64_t head, Slice columns) {
    const int lanes = layout.lanes, longest = warp_longest(segment.count, lanes);
    const Source source = source_at(job, segment.row, head);
    for (int done = 0; done < longest; done += lanes) {
        int32_t index = -1;
        float factor = 0, pull = 0;
        if (done + lane_number(lanes) < segment.count) {
            int64_t entry = segment.begin + done + lane_number(lanes);
            index = job.segments.indices[entry];
            OutEdge edge = out_edge_at(job, index, entry, head);
            factor =
                weigh_edge(job, edge.target, with_term(source, edge.term), head, pull).of[SLOPED];
            pull *= edge.target.dot;
        }
        for (int turn = 0; turn < lanes && done + turn < longest; turn++) {
            int32_t target = __shfl_sync(ALL_LANES, index, turn, lanes);
            float gradient = edge_dot(job, layout, segment.row, target, head) * factor - pull;
            gradient = __shfl_sync(ALL_LANES, gradient, turn, lanes);
            if (target < 0)
                continue;
            int64_t row = entry_feature_row(&job.features, segment.begin + done + turn);
            add_to(sum, load_floats(job.features.values, row, columns), gradient);
        }
    }
}

/* The sums have a span of the features for each head. */
LARGE_KERNEL(4) edge_vector_gradients(const AttentionJob job) {
    const Layout layout = {lanes_for(max_i64(job.width, job.sums.span)), job.floats_only};
    FOR_EACH_BLOCK(block, job.sums) {
        Part part = part_of(job.sums, block, layout);
        Slice columns = part.slice;
        columns.column -= part.span * job.sums.span;
        Values sum = {};
        FOR_EACH_ROW_OF(index, part.index, job.sums, job.segments.count, layout.lanes) {
            add_features(sum, job, layout, segment_at(job.segments.list, index, job.segments.count),
                         part.span, columns);
        }
        store_partial(job.sums, 0, part, layout.lanes, sum);
    }
}

void launch_edge_vector_gradients(AttentionJob job, cudaStream_t stream) {
    LAUNCH_PARTS(edge_vector_gradients, job.sums, stream, job);
}
