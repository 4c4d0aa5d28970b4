/* Fused graph attention: the operations, which join what the runs of each row find. */
#include <omp.h>

#include "kernels/cpu/vector/attention/v2.h"

static int64_t strip_floats(const Attention *attention) {
    return tile_floats(STRIP_ROWS, attention->source_vector.columns);
}

/* Forward */

static void start_records(const Run *run) {
    const Attention attention = *run->attention;
    const int64_t first = run->first, head = run->head, heads = run->heads, stride = run->stride;
    for (int64_t row = 0, rows = run->rows; row < rows; row++) {
        quad_store_first(record(&attention, first + row, RECORD_PEAK) + head,
                         quad_load(run->peaks + row * stride), heads);
        quad_store_first(record(&attention, first + row, RECORD_TOTAL) + head,
                         quad_load(run->totals + row * stride), heads);
    }
}

INLINE Quad quad_exp(Quad x) {
    Vec wide = {0};
    UNROLL
    for (int lane = 0; lane < QUAD; lane++)
        wide[lane] = x[lane];
    wide = vec_exp(wide);
    return (Quad){wide[0], wide[1], wide[2], wide[3]};
}

/* The softmax is online: `means` and the records are those over all edges so far, and take in the
 * run's, `more`. */
static void join_rows(Tensor means, Tensor more, const Run *run) {
    const Attention attention = *run->attention;
    const int64_t width = head_width(&attention), head = run->head, heads = run->heads;
    for (int64_t row = 0; row < run->rows; row++) {
        if (run->bounds[row] == run->bounds[row + 1])
            continue;
        float *peaks = record(&attention, run->first + row, RECORD_PEAK) + head,
              *totals = record(&attention, run->first + row, RECORD_TOTAL) + head;
        Quad old_peak = quad_load(peaks), new_peak = quad_load(run->peaks + row * run->stride);
        Quad peak = quad_max(old_peak, new_peak);
        Quad old_total = quad_load(totals) * quad_exp(old_peak - peak),
             new_total = quad_load(run->totals + row * run->stride) * quad_exp(new_peak - peak);
        Quad total = old_total + new_total, old_share = old_total / total,
             new_share = new_total / total;
        quad_store_first(peaks, peak, heads);
        quad_store_first(totals, total, heads);
        float *mean = host_floats(means, row);
        for (int64_t i = 0; i < heads; i++) {
            for (int64_t at = (head + i) * width, end = at + width; at < end; at += LANES) {
                Vec old = vec_load(mean + at);
                Vec joined =
                    old * old_share[i] + vec_load(host_floats(more, row) + at) * new_share[i];
                vec_store(mean + at, vec_select(vec_first_lanes(end - at), joined, old));
            }
        }
    }
}

/* `scratch` has two tiles. */
static void attend_run(Tensor out, Run *run, const Epilogue *epilogue, float *scratch) {
    Tensor means = tile_at(scratch, run->rows, out.columns);
    Tensor more = tile_at(scratch + strip_floats(run->attention), run->rows, out.columns);
    bool joins = !run->starts || !run->side->own;
    if (run->starts && joins)
        tile_copy(means, tensor_rows(out, run->first, run->rows));
    for (int64_t head = 0; head < run->attention->heads; head += QUAD) {
        run_weigh(run, head);
        run_gather(run, joins ? more : means, NO_TENSOR);
        if (joins)
            join_rows(means, more, run);
        else
            start_records(run);
    }
    if (run->ends)
        tile_epilogue(out, run->first, means, epilogue);
}

void cpu_attend(Tensor out, const Attention *attention, const AttentionSide *side,
                const Epilogue *epilogue, Poll poll) {
    const Sparse *edges = &side->edges->forward;
    Team team = run_team(attention, edges, 2 * strip_floats(attention) + v2_run_floats(attention));
#pragma omp parallel num_threads(team.threads)
    {
        float *scratch = team_scratch(&team, omp_get_thread_num());
        Run run = {.pass = FORWARD,
                   .attention = attention,
                   .tiles = scratch + 2 * strip_floats(attention),
                   .edge_vectors = team.shared};
#pragma omp for schedule(dynamic, team_run(&team, sparse_strips(edges))) nowait
        for (int64_t turn = 0; turn < sparse_strips(edges); turn++) {
            Strip strip = sparse_strip(edges, turn);
            for (run_enter(&run, side, side->rows, strip); run_next(&run, strip);)
                attend_run(out, &run, epilogue, scratch);
            team_poll(poll);
        }
    }
}

/* Backward */

/* For one group of heads, over all edges of a strip's targets, laid out as in a run. */
typedef struct {
    float totals[RUN_ROW_FLOATS + LANES], dots[RUN_ROW_FLOATS + LANES],
        sloped_dots[RUN_ROW_FLOATS + LANES];
} TargetSums;

static void sum_side(TargetSums *sums, Run *run, const AttentionSide *side, Strip strip,
                     int64_t head, Tensor gradient) {
    for (run_enter(run, side, side->rows, strip); run_next(run, strip);) {
        if (run->count == 0)
            continue;
        int64_t first = run->first - strip.first;
        run_weigh(run, head);
        run_gather(run, NO_TENSOR, tensor_rows(gradient, first, run->rows));
        int64_t at = first * run->stride, count = run->rows * run->stride;
        add_row(sums->totals + at, run->totals, count);
        add_row(sums->dots + at, run->dots, count);
        add_row(sums->sloped_dots + at, run->sloped_dots, count);
    }
}

static void finish_targets(const TargetSums *sums, const Run *run, Strip strip,
                           Tensor target_scores) {
    const Attention attention = *run->attention;
    const int64_t head = run->head, heads = run->heads, stride = run->stride;
    for (int64_t target = strip.first, at = 0; target < strip.end; target++, at += stride) {
        Quad dots = quad_load(sums->dots + at);
        quad_store_first(record(&attention, target, RECORD_DOT) + head, dots, heads);
        quad_store_first(host_floats(target_scores, target) + head,
                         quad_load(sums->sloped_dots + at) - dots * quad_load(sums->totals + at),
                         heads);
    }
}

void cpu_attend_backward_targets(const Attention *attention, const AttentionSide *sides, int count,
                                 const AttentionGradients *gradients) {
    if (attention_is_v2(attention)) {
        v2_backward_targets(attention, sides, count, gradients);
        return;
    }
    const Sparse *edges = &sides[0].edges->forward;
    Team team = run_team(attention, edges, strip_floats(attention));
#pragma omp parallel num_threads(team.threads)
    {
        float *scratch = team_scratch(&team, omp_get_thread_num());
        Run run = {.pass = BY_TARGET, .attention = attention, .edge_vectors = team.shared};
#pragma omp for schedule(dynamic, team_run(&team, sparse_strips(edges))) nowait
        for (int64_t turn = 0; turn < sparse_strips(edges); turn++) {
            Strip strip = sparse_strip(edges, turn);
            Tensor gradient = tile_load(
                tensor_rows(gradients->out, strip.first, strip.end - strip.first), scratch);
            for (int64_t head = 0; head < attention->heads; head += QUAD) {
                TargetSums sums = {0};
                for (int s = 0; s < count; s++)
                    sum_side(&sums, &run, &sides[s], strip, head, gradient);
                finish_targets(&sums, &run, strip, gradients->target_scores);
            }
        }
    }
}

/* Sets the run's sloped dots to the gradients of its rows' scores as sources. */
static void find_score_gradients(Run *run) {
    for (int64_t at = 0, end = run->rows * run->stride; at < end; at += LANES)
        vec_store(run->sloped_dots + at,
                  vec_load(run->sloped_dots + at) - vec_load(run->totals + at));
}

static void add_score_gradients(Tensor source_scores, const Run *run) {
    for (int64_t row = 0; row < run->rows; row++)
        for (int64_t i = 0; i < run->heads; i++)
            host_floats(source_scores, run->first + row)[run->head + i] +=
                run->sloped_dots[row * run->stride + i];
}

/* A thread's tiles. The last has the gradients of the source vector and of the target vector, and
 * that of the edge vectors follows it. */
enum { SUMS_TILE, MORE_TILE, OWN_TILE, VECTORS_TILE };

static Tensor vectors_tile(float *scratch, const Attention *attention) {
    return tile_at(scratch + VECTORS_TILE * strip_floats(attention), 2,
                   attention->source_vector.columns);
}

static float *edge_gradient(float *scratch, const Attention *attention) {
    return host_floats(vectors_tile(scratch, attention), 2);
}

static void undo_run(Tensor out, Run *run, const AttentionGradients *gradients, float *scratch) {
    const Attention *attention = run->attention;
    const int64_t tile = strip_floats(attention);
    Tensor sums = tile_at(scratch + SUMS_TILE * tile, run->rows, out.columns);
    Tensor more = run->starts ? sums : tile_at(scratch + MORE_TILE * tile, 1, out.columns);
    Tensor vectors = vectors_tile(scratch, attention);
    Tensor z =
        tile_load(tensor_rows(run->side->rows, run->first, run->rows), scratch + OWN_TILE * tile);
    bool is_slice = tensor_present(gradients->source_scores);
    /* Rows that are overwritten are in the cache, and need no tile where nothing spills. */
    bool in_place = !is_slice && run->starts && run->ends && z.data == host_row(out, run->first) &&
                    head_width(attention) % LANES == 0;
    for (int64_t head = 0; head < attention->heads; head += QUAD) {
        run_weigh(run, head);
        run_gather(run, more, z);
        if (run->edge_vectors != NULL)
            run_undo_features(run, edge_gradient(scratch, attention));
        find_score_gradients(run);
        if (is_slice)
            add_score_gradients(gradients->source_scores, run);
        else
            run_undo_scores(run, in_place ? z : more, more, vectors, z, gradients->target_scores);
    }
    if (!run->starts)
        add_row(sums.data, more.data, out.columns);
    if (run->ends && !in_place)
        tile_epilogue(out, run->first, sums, &PLAIN_EPILOGUE);
}

void cpu_attend_backward_sources(Tensor out, const Attention *attention, const AttentionSide *side,
                                 const AttentionGradients *gradients, Poll poll) {
    if (attention_is_v2(attention)) {
        v2_backward_sources(out, attention, side, gradients, poll);
        return;
    }
    const Sparse *edges = &side->edges->backward;
    const int64_t of_edges = attention->heads * attention->edge_vectors.columns;
    const int64_t vectors = tile_floats(2, out.columns) + round_up(of_edges, LANES);
    Team team = run_team(attention, edges, VECTORS_TILE * strip_floats(attention) + vectors);
    const int64_t turns = team_run(&team, sparse_strips(edges));
    /* So many strips are dealt to each in turn, which fixes the order of the vectors' sums. */
#pragma omp parallel for num_threads(team.threads)
    for (int share = 0; share < team.threads; share++) {
        float *scratch = team_scratch(&team, share);
        memset(vectors_tile(scratch, attention).data, 0, (size_t)vectors * sizeof(float));
        Run run = {.pass = BY_SOURCE, .attention = attention, .edge_vectors = team.shared};
        for (int64_t turn = 0; turn < sparse_strips(edges); turn++) {
            if (turn / turns % team.threads != share)
                continue;
            Strip strip = sparse_strip(edges, turn);
            for (run_enter(&run, side, gradients->out, strip); run_next(&run, strip);)
                undo_run(out, &run, gradients, scratch);
            team_poll(poll);
        }
    }
    for (int share = 0; share < team.threads; share++) {
        float *scratch = team_scratch(&team, share);
        if (!tensor_present(gradients->source_scores))
            add_vector_gradients(gradients, vectors_tile(scratch, attention));
        add_row(gradients->edge_vectors.data, edge_gradient(scratch, attention), of_edges);
    }
}
