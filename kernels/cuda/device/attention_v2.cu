/* GATv2. A group goes through its segment edge by edge, and sums each edge's score across its
 * lanes. A head that is wider than a panel has its scores made again for each panel.
 * kernels/cpu/vector/attention/v2_backward.c derives the sums of the pass by target. */
#include "kernels/cuda/device/softmax.cuh"

enum Pass { FORWARD, BY_TARGET, BY_SOURCE };

/* One head of an edge, and this lane's slice of its rows. */
typedef struct {
    int32_t far;      /* the row at its other end, or -1 past the segment's end */
    int64_t features; /* their row */
    float score, dot; /* the second is that of the source row and the target's gradient */
    Values source, sum, gradient;
} Edge;

/* Sets the edge's sum, and adds this lane's share to its score and dot. */
template <Pass PASS>
DEVICE void add_slice(const AttentionJob &job, Edge &edge, Slice slice, const Values &target,
                      const Values &vector) {
    const Tensor &weight = job.attention.edge_weight;
    edge.sum = {};
#pragma unroll 1
    for (int64_t feature = 0; feature < weight.rows; feature++)
        add_to(edge.sum, load_floats(weight, feature, slice),
               at<float>(job.features.values, edge.features, feature));
    add_to(edge.sum, target);
    add_to(edge.sum, edge.source);
    FOR_EACH_VALUE(i) {
        if (has(slice, i))
            edge.score = fmaf(vector.of[i], leaky_relu(edge.sum.of[i]), edge.score);
        if (PASS != FORWARD && has(slice, i))
            edge.dot = fmaf(edge.source.of[i], edge.gradient.of[i], edge.dot);
    }
}

DEVICE Edge edge_at(const AttentionJob &job, const Head &head, int entry) {
    const int64_t place = head.segment.begin + entry;
    Edge edge = {};
    edge.far = entry < head.segment.count ? job.segments.indices[place] : -1;
    if (edge.far >= 0 && tensor_present(job.features.values))
        edge.features = entry_feature_row(&job.features, place);
    return edge;
}

/* The whole warp calls this. */
template <Pass PASS, typename Visit> DEVICE void end_edge(Edge &edge, int lanes, Visit visit) {
    edge.score = group_sum(edge.score, lanes);
    if (PASS != FORWARD)
        edge.dot = group_sum(edge.dot, lanes);
    if (edge.far >= 0)
        visit(edge);
}

/* For rows of any type, alignment and width. The panels always come in the same order, and then the
 * wanted one is loaded again. */
template <Pass PASS, typename Visit>
DEVICE void walk_any(const AttentionJob &job, const Head &head, int64_t wanted, Visit visit) {
    const int lanes = layout_of(job).lanes, longest = warp_longest(head.segment.count, lanes);
    const int64_t panels = panels_in(job.width);
    for (int entry = 0; entry < longest; entry++) {
        Edge edge = edge_at(job, head, entry);
        const int64_t source = PASS == BY_SOURCE ? head.segment.row : edge.far,
                      target = PASS == BY_SOURCE ? edge.far : head.segment.row;
        float score = 0, dot = 0;
#pragma unroll 1
        for (int64_t turn = 0; edge.far >= 0 && turn < panels + (wanted < panels - 1); turn++) {
            Slice slice = slice_of(job, head, turn < panels ? turn : wanted);
            edge.source = load(job.side.rows, source, slice);
            if (PASS != FORWARD)
                edge.gradient = load(job.gradients.out, target, slice);
            add_slice<PASS>(job, edge, slice, load(job.attention.target_rows, target, slice),
                            load_floats(job.attention.source_vector, 0, slice));
            score = turn < panels ? edge.score : score;
            dot = turn < panels ? edge.dot : dot;
        }
        edge.score = score;
        edge.dot = dot;
        end_edge<PASS>(edge, lanes, visit);
    }
}

/* For a head of one panel, whose far rows are aligned and of one type. */
template <ElementType TYPE, Pass PASS, typename Visit>
DEVICE void walk_aligned(const AttentionJob &job, const Head &head, Visit visit) {
    constexpr int EDGES = PASS == BY_SOURCE ? ROWS_IN_FLIGHT / 2 : ROWS_IN_FLIGHT;
    const int lanes = layout_of(job).lanes, longest = warp_longest(head.segment.count, lanes);
    const Slice slice = slice_of(job, head, 0);
    const Tensor &sources = job.side.rows, &targets = job.attention.target_rows;
    const Slices far = slices_of(TYPE, PASS == BY_SOURCE ? targets : sources, slice),
                 gradients = PASS == BY_SOURCE ? slices_of(TYPE, job.gradients.out, slice) : far;
    const Values near = load(PASS == BY_SOURCE ? sources : targets, head.segment.row, slice),
                 vector = load_floats(job.attention.source_vector, 0, slice),
                 own = PASS == BY_TARGET ? load(job.gradients.out, head.segment.row, slice) : near;
    for (int done = 0; done < longest; done += EDGES) {
        Edge edges[EDGES];
        Bits rows[EDGES], of_targets[EDGES];
#pragma unroll
        for (int k = 0; k < EDGES; k++) {
            edges[k] = edge_at(job, head, done + k);
            rows[k] = fetch_aligned(TYPE, far, edges[k].far);
            of_targets[k] =
                PASS == BY_SOURCE ? fetch_aligned(TYPE, gradients, edges[k].far) : Bits{};
        }
#pragma unroll
        for (int k = 0; k < EDGES; k++) {
            Edge &edge = edges[k];
            const Values other = widen(TYPE, rows[k]);
            edge.source = PASS == BY_SOURCE ? near : other;
            edge.gradient = PASS == BY_SOURCE ? widen(TYPE, of_targets[k]) : own;
            if (edge.far >= 0)
                add_slice<PASS>(job, edge, slice, PASS == BY_SOURCE ? other : near, vector);
            end_edge<PASS>(edge, lanes, visit);
        }
    }
}

/* The whole warp calls this, and each group visits its edges in their order. */
template <int ROWS, Pass PASS, typename Visit>
DEVICE void walk(const AttentionJob &job, const Head &head, int64_t panel, Visit visit) {
    if constexpr (ROWS == UNALIGNED)
        walk_any<PASS>(job, head, panel, visit);
    else
        walk_aligned<(ElementType)ROWS, PASS>(job, head, visit);
}

static bool suits_aligned(const AttentionJob &job, const Tensor &far) {
    return job.width <= PANEL && heads_are_aligned(job, far);
}

DEVICE float edge_dropout(const AttentionJob &job, int64_t target, int64_t source, int64_t head) {
    if (job.attention.dropout.rate == 0)
        return 1;
    Target to = {};
    Source from = {};
    to.node = at<int32_t>(job.attention.dropout.nodes, target);
    from.node = at<int32_t>(job.side.nodes, source);
    return dropout_factor(job, to, from, head);
}

/* Forward */

template <int ROWS> LARGE_KERNEL(3) attend_v2(const AttentionJob job) {
    FOR_EACH_HEAD(item, job.segments.count, job) {
        Head head = head_of(job, item, job.segments.list, job.segments.count);
        Softmax all = {};
        for (int64_t panel = 0; panel < panels_in(job.width); panel++) {
            all = {-INFINITY, 0, {}};
            walk<ROWS, FORWARD>(job, head, panel, [&](const Edge &edge) {
                Softmax one = {edge.score, 1, {}};
                add_to(one.sum, edge.source,
                       edge_dropout(job, head.segment.row, edge.far, head.number));
                all = joined(all, one);
            });
            all = end_panel(job, head, slice_of(job, head, panel), all);
        }
        end_segment(job, head, all);
    }
}

void launch_attend_v2(AttentionJob job, cudaStream_t stream) {
    const Tensor &rows = job.side.rows;
    LAUNCH_HEADS(KERNEL_FOR(attend_v2, rows.type, suits_aligned(job, rows)), job.segments.count,
                 stream, job);
}

/* By target */

DEVICE float softmax_weight(const AttentionJob &job, const Edge &edge, int64_t target,
                            int64_t head) {
    return expf(edge.score - record(job, target, RECORD_PEAK, head)) /
           record(job, target, RECORD_TOTAL, head);
}

/* Over all of a target's edges so far. */
typedef struct {
    float dot, weight;
} Totals;

/* The first two are the same sums over the edges whose sum of rows is positive. */
typedef struct {
    Values dots, weights;
    Totals all;
} TargetSums;

DEVICE void add_totals(Totals &sum, const Tensor &findings, int64_t row, int64_t head) {
    sum.dot += found(findings, row, head, FOUND_DOT);
    sum.weight += found(findings, row, head, FOUND_SLOPES);
}

/* Each side sets the results as if it were the last. */
DEVICE Totals finish_target(const AttentionJob &job, const Head &head, Slice slice,
                            TargetSums sums) {
    int64_t row = head.segment.row;
    if (!job.side.own) {
        add_to(sums.dots, load_floats(job.row_sums, row, slice));
        add_to(sums.weights, load_floats(job.row_weights, row, slice));
        add_totals(sums.all, job.row_findings, row, head.number);
    }
    if (tensor_present(job.row_sums)) {
        store_floats(job.row_sums, row, slice, sums.dots);
        store_floats(job.row_weights, row, slice, sums.weights);
    }
    add_to(sums.dots, sums.weights, -sums.all.dot);
    Values gradient = load_floats(job.attention.source_vector, 0, slice);
    FOR_EACH_VALUE(i) {
        gradient.of[i] *=
            sums.weights.of[i] != sums.all.weight ? (1 - ATTENTION_SLOPE) * sums.dots.of[i] : 0;
    }
    store(job.gradients.target_rows, row, slice, gradient);
    return sums.all;
}

DEVICE void set_totals(const AttentionJob &job, const Head &head, bool in_hub, Totals all) {
    __syncwarp(); /* the other lanes have read the old ones */
    if (!leads(job, head))
        return;
    const int64_t row = in_hub ? head.index : head.segment.row;
    if (!in_hub)
        record(job, row, RECORD_DOT, head.number) = all.dot;
    if (in_hub || tensor_present(job.row_findings)) {
        float *findings = in_hub ? &found(job.hub_findings, row, head.number, 0)
                                 : &found(job.row_findings, row, head.number, 0);
        findings[FOUND_DOT] = all.dot;
        findings[FOUND_SLOPES] = all.weight;
    }
}

template <int ROWS> LARGE_KERNEL(3) by_target_v2(const AttentionJob job) {
    FOR_EACH_HEAD(item, job.segments.count, job) {
        Head head = head_of(job, item, job.segments.list, job.segments.count);
        const int64_t row = head.segment.row;
        Totals all = {};
        for (int64_t panel = 0; panel < panels_in(job.width); panel++) {
            TargetSums sums = {};
            walk<ROWS, BY_TARGET>(job, head, panel, [&](const Edge &edge) {
                float weight = softmax_weight(job, edge, row, head.number),
                      share = weight * edge_dropout(job, row, edge.far, head.number) * edge.dot;
                sums.all.dot += share;
                sums.all.weight += score_matters(weight) ? weight : 0;
                FOR_EACH_VALUE(i) {
                    bool counts = edge.sum.of[i] > 0 && score_matters(weight);
                    sums.dots.of[i] += counts ? share : 0;
                    sums.weights.of[i] += counts ? weight : 0;
                }
            });
            Slice slice = slice_of(job, head, panel);
            all = sums.all;
            if (is_in_hub(job, head)) {
                store_floats(job.hub_sums, head.index, slice, sums.dots);
                store_floats(job.hub_weights, head.index, slice, sums.weights);
            } else if (head.present) {
                all = finish_target(job, head, slice, sums);
            }
        }
        set_totals(job, head, is_in_hub(job, head), all);
    }
}

void launch_by_target_v2(AttentionJob job, cudaStream_t stream) {
    const Tensor &rows = job.side.rows;
    LAUNCH_HEADS(KERNEL_FOR(by_target_v2, rows.type, suits_aligned(job, rows)), job.segments.count,
                 stream, job);
}

DEVICE Values hub_total(const Tensor &of_segments, const Head &hub, Slice slice) {
    Values sum = {};
    for (int64_t index = 0; index < hub.segment.count; index++)
        add_to(sum, load_floats(of_segments, hub.segment.begin + index, slice));
    return sum;
}

LARGE_KERNEL(4) hubs_by_target_v2(const AttentionJob job) {
    FOR_EACH_HEAD(item, job.segments.hub_count, job) {
        Head hub = head_of(job, item, job.segments.hubs, job.segments.hub_count);
        Totals own = {}, all = {};
        for (int64_t index = 0; index < hub.segment.count; index++)
            add_totals(own, job.hub_findings, hub.segment.begin + index, hub.number);
        for (int64_t panel = 0; hub.present && panel < panels_in(job.width); panel++) {
            Slice slice = slice_of(job, hub, panel);
            all = finish_target(
                job, hub, slice,
                {hub_total(job.hub_sums, hub, slice), hub_total(job.hub_weights, hub, slice), own});
        }
        set_totals(job, hub, false, all);
    }
}

void launch_hubs_by_target_v2(AttentionJob job, cudaStream_t stream) {
    LAUNCH_HEADS(hubs_by_target_v2, job.segments.hub_count, stream, job);
}

/* By source. The segments are dealt in turn to the parts, and each part has sums of its own for the
 * parameters' gradients, so those have a fixed order. */

DEVICE void add_to_row(const Tensor &sums, int64_t row, Slice slice, const Values &values,
                       float factor) {
    Values sum = load_floats(sums, row, slice);
    add_to(sum, values, factor);
    store_floats(sums, row, slice, sum);
}

template <int ROWS>
DEVICE void undo_source(const AttentionJob &job, const Head &head, int64_t panel, int64_t part) {
    const Slice slice = slice_of(job, head, panel);
    const Values vector = load_floats(job.attention.source_vector, 0, slice);
    const int64_t features = job.attention.edge_weight.rows, first = part * (1 + features);
    Values of_row = {}, of_vector = {};
    walk<ROWS, BY_SOURCE>(job, head, panel, [&](const Edge &edge) {
        float weight = softmax_weight(job, edge, edge.far, head.number),
              keep = edge_dropout(job, edge.far, head.segment.row, head.number);
        float of_score =
            score_matters(weight)
                ? weight * (keep * edge.dot - record(job, edge.far, RECORD_DOT, head.number))
                : 0;
        Values of_sum;
        FOR_EACH_VALUE(i) {
            float sloped = edge.sum.of[i] > 0 ? of_score : of_score * ATTENTION_SLOPE;
            of_vector.of[i] += sloped * edge.sum.of[i];
            of_sum.of[i] = sloped * vector.of[i];
        }
        add_to(of_row, of_sum);
        add_to(of_row, edge.gradient, weight * keep);
#pragma unroll 1
        for (int64_t feature = 0; feature < features; feature++)
            add_to_row(job.part_sums, first + 1 + feature, slice, of_sum,
                       at<float>(job.features.values, edge.features, feature));
    });
    if (!head.present)
        return;
    add_to_row(job.part_sums, first, slice, of_vector, 1);
    if (is_in_hub(job, head))
        store_floats(job.hub_sums, head.index, slice, of_row);
    else
        store(job.out, head.segment.row, slice, of_row);
}

template <int ROWS> LARGE_KERNEL(3) by_source_v2(const AttentionJob job) {
    const int64_t heads = job.attention.heads;
    FOR_EACH_HEAD(item, job.parts, job) {
        const int64_t part = item / heads, count = part < job.parts ? job.segments.count : 0;
        for (int64_t done = 0; done < job.segments.count; done += job.parts) {
            Head head = head_of(job, done * heads + item, job.segments.list, count);
            for (int64_t panel = 0; panel < panels_in(job.width); panel++)
                undo_source<ROWS>(job, head, panel, part);
        }
    }
}

void launch_by_source_v2(AttentionJob job, cudaStream_t stream) {
    const Tensor &rows = job.attention.target_rows, &gradient = job.gradients.out;
    bool aligned =
        rows.type == gradient.type && suits_aligned(job, rows) && suits_aligned(job, gradient);
    LAUNCH_HEADS(KERNEL_FOR(by_source_v2, rows.type, aligned), job.parts, stream, job);
}

LARGE_KERNEL(4) hubs_by_source_v2(const AttentionJob job) {
    FOR_EACH_HEAD(item, job.segments.hub_count, job) {
        Head hub = head_of(job, item, job.segments.hubs, job.segments.hub_count);
        for (int64_t panel = 0; hub.present && panel < panels_in(job.width); panel++) {
            Slice slice = slice_of(job, hub, panel);
            store(job.out, hub.segment.row, slice, hub_total(job.hub_sums, hub, slice));
        }
    }
}

void launch_hubs_by_source_v2(AttentionJob job, cudaStream_t stream) {
    LAUNCH_HEADS(hubs_by_source_v2, job.segments.hub_count, stream, job);
}

HOST_DEVICE static inline int64_t parameter_count(const AttentionJob &job) {
    return (1 + job.attention.edge_weight.rows) * job.part_sums.columns;
}

KERNEL total_parts(const AttentionJob job) {
    const int64_t rows = 1 + job.attention.edge_weight.rows;
    FOR_EACH_GROUP(item, parameter_count(job), WARP) {
        const int64_t row = item / job.part_sums.columns, column = item % job.part_sums.columns;
        float sum = 0;
        FOR_EACH_LANE(part, 0, job.parts) {
            sum += at<float>(job.part_sums, part * rows + row, column);
        }
        sum = group_sum(sum, WARP);
        if (lane_number() == 0)
            (row == 0 ? at<float>(job.gradients.source_vector, 0, column)
                      : at<float>(job.gradients.edge_weight, row - 1, column)) += sum;
    }
}

void launch_total_parts(AttentionJob job, cudaStream_t stream) {
    LAUNCH_GROUPS(total_parts, parameter_count(job), WARP, stream, job);
}
