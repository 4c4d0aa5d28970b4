/* Fused graph attention: the operations, which join what the runs of each row find. */
#include <omp.h>

#include "kernels/cpu/vector/attention/run.h"

enum { SCORED_ROWS_AHEAD = 8 };

static Team gather_team(const Attention *attention, const Sparse *edges, int64_t scratch_floats) {
    int64_t columns = attention->heads * round_up(head_width(attention), LANES);
    return team_gather((sparse_entries(edges) + edges->rows) * columns, scratch_floats);
}

static int64_t strip_floats(const Attention *attention) {
    return tile_floats(STRIP_ROWS, attention->source_vector.columns);
}

/* Scores */

/* One head's, of four rows. Where there are fewer, the last one repeats. */
INLINE void score_head(Quad *as_source, Quad *as_target, const Attention *attention, Tensor rows,
                       int64_t head, int64_t width) {
    Vec sources[QUAD] = {0}, targets[QUAD] = {0};
    for (int64_t column = head * width, end = column + width; column < end; column += LANES) {
        Mask used = vec_first_lanes(end - column);
        Vec source = vec_keep(used, vec_load(host_floats(attention->source_vector, 0) + column));
        Vec target = vec_keep(used, vec_load(host_floats(attention->target_vector, 0) + column));
        UNROLL
        for (int64_t i = 0; i < QUAD; i++) {
            const float *z = host_floats(rows, min_i64(i, rows.rows - 1)) + column;
            /* In the order of addresses, which memory delivers fastest. */
            __builtin_prefetch(host_floats(rows, SCORED_ROWS_AHEAD) + column * QUAD + i * LANES);
            Vec value = vec_keep(used, vec_load(z));
            sources[i] += source * value;
            targets[i] += target * value;
        }
    }
    *as_source = vec_sums(sources[0], sources[1], sources[2], sources[3]);
    *as_target = vec_sums(targets[0], targets[1], targets[2], targets[3]);
}

void cpu_attention_scores(const Attention *attention, const AttentionSide *side) {
    const int64_t targets = side->own ? attention->records.rows : 0, width = head_width(attention);
    Team team =
        team_gather(side->rows.rows * side->rows.columns, tile_floats(QUAD, side->rows.columns));
#pragma omp parallel num_threads(team.threads)
    {
        const Attention own = *attention;
        const Tensor all = side->rows, scores = side->scores;
        float *scratch = team_scratch(&team, omp_get_thread_num());
#pragma omp for nowait
        for (int64_t first = 0; first < all.rows; first += QUAD) {
            Tensor rows = tensor_rows(all, first, min_i64(QUAD, all.rows - first));
            if (rows.type != TYPE_F32)
                rows = tile_load(rows, scratch);
            for (int64_t head = 0; head < own.heads; head++) {
                Quad as_source, as_target;
                score_head(&as_source, &as_target, &own, rows, head, width);
                UNROLL
                for (int64_t i = 0; i < QUAD; i++) {
                    if (i < rows.rows)
                        host_floats(scores, first + i)[head] = as_source[i];
                    if (first + i < targets)
                        record(&own, first + i, RECORD_SCORE)[head] = as_target[i];
                }
            }
        }
    }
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
    Team team = gather_team(attention, edges, 2 * strip_floats(attention));
#pragma omp parallel num_threads(team.threads)
    {
        float *scratch = team_scratch(&team, omp_get_thread_num());
        Run run = {.pass = FORWARD, .attention = attention};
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
    const Sparse *edges = &sides[0].edges->forward;
    Team team = gather_team(attention, edges, strip_floats(attention));
#pragma omp parallel num_threads(team.threads)
    {
        float *scratch = team_scratch(&team, omp_get_thread_num());
        Run run = {.pass = BY_TARGET, .attention = attention};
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

/* Sets the run's dots to the gradients of its rows' scores as targets, for its last piece alone,
 * and its sloped dots to those as sources. */
static void find_score_gradients(Run *run, Tensor target_scores) {
    const int64_t first = run->first, head = run->head, stride = run->stride;
    for (int64_t at = 0, end = run->rows * stride; at < end; at += LANES) {
        vec_store(run->sloped_dots + at,
                  vec_load(run->sloped_dots + at) - vec_load(run->totals + at));
        vec_store(run->dots + at, (Vec){0});
    }
    int64_t targets =
        run->side->own && run->ends ? min_i64(run->rows, target_scores.rows - first) : 0;
    for (int64_t row = 0; row < targets; row++)
        quad_store_first(run->dots + row * stride,
                         quad_load(host_floats(target_scores, first + row) + head), run->heads);
}

/* to = sums + what follows from those gradients for the rows `z`, in whole vectors. Adds what
 * follows for the source vector and the target vector to the two rows of `vectors`. */
static void undo_scores(Tensor to, Tensor sums, Tensor vectors, Tensor z, const Run *run) {
    const Attention *attention = run->attention;
    const int64_t width = head_width(attention), stride = run->stride;
    for (int64_t i = 0; i < run->heads; i++) {
        for (int64_t at = (run->head + i) * width, end = at + width; at < end; at += LANES) {
            Mask used = vec_first_lanes(end - at);
            Vec source = vec_keep(used, vec_load(host_floats(attention->source_vector, 0) + at));
            Vec target = vec_keep(used, vec_load(host_floats(attention->target_vector, 0) + at));
            Vec of_source = {0}, of_target = {0};
            for (int64_t row = 0; row < z.rows; row++) {
                float as_source = run->sloped_dots[row * stride + i],
                      as_target = run->dots[row * stride + i];
                Vec value = vec_load(host_floats(z, row) + at);
                of_source += as_source * value;
                of_target += as_target * value;
                vec_store(host_floats(to, row) + at, vec_load(host_floats(sums, row) + at) +
                                                         as_source * source + as_target * target);
            }
            float *first = host_floats(vectors, 0) + at, *second = host_floats(vectors, 1) + at;
            vec_store(first, vec_load(first) + vec_keep(used, of_source));
            vec_store(second, vec_load(second) + vec_keep(used, of_target));
        }
    }
}

/* A thread's tiles. The last has the gradients of the source vector and of the target vector. */
enum { SUMS_TILE, MORE_TILE, OWN_TILE, VECTORS_TILE };

static Tensor vectors_tile(float *scratch, const Attention *attention) {
    return tile_at(scratch + VECTORS_TILE * strip_floats(attention), 2,
                   attention->source_vector.columns);
}

static void undo_run(Tensor out, Run *run, const AttentionGradients *gradients, float *scratch) {
    const Attention *attention = run->attention;
    const int64_t tile = strip_floats(attention);
    Tensor sums = tile_at(scratch + SUMS_TILE * tile, run->rows, out.columns);
    Tensor more = run->starts ? sums : tile_at(scratch + MORE_TILE * tile, 1, out.columns);
    Tensor vectors = vectors_tile(scratch, attention);
    Tensor z =
        tile_load(tensor_rows(run->side->rows, run->first, run->rows), scratch + OWN_TILE * tile);
    /* Rows that are overwritten are in the cache, and need no tile where nothing spills. */
    bool in_place = run->starts && run->ends && z.data == host_row(out, run->first) &&
                    head_width(attention) % LANES == 0;
    for (int64_t head = 0; head < attention->heads; head += QUAD) {
        run_weigh(run, head);
        run_gather(run, more, z);
        find_score_gradients(run, gradients->target_scores);
        undo_scores(in_place ? z : more, more, vectors, z, run);
    }
    if (!run->starts)
        add_row(sums.data, more.data, out.columns);
    if (run->ends && !in_place)
        tile_epilogue(out, run->first, sums, &PLAIN_EPILOGUE);
}

void cpu_attend_backward_sources(Tensor out, const Attention *attention, const AttentionSide *side,
                                 const AttentionGradients *gradients, Poll poll) {
    const Sparse *edges = &side->edges->backward;
    const int64_t vectors = tile_floats(2, out.columns);
    Team team = gather_team(attention, edges, VECTORS_TILE * strip_floats(attention) + vectors);
    const int64_t turns = team_run(&team, sparse_strips(edges));
    /* So many strips are dealt to each in turn, which fixes the order of the vectors' sums. */
#pragma omp parallel for num_threads(team.threads)
    for (int share = 0; share < team.threads; share++) {
        float *scratch = team_scratch(&team, share);
        memset(vectors_tile(scratch, attention).data, 0, (size_t)vectors * sizeof(float));
        Run run = {.pass = BY_SOURCE, .attention = attention};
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
        Tensor sums = vectors_tile(team_scratch(&team, share), attention);
        add_row(gradients->source_vector.data, host_floats(sums, 0), out.columns);
        add_row(gradients->target_vector.data, host_floats(sums, 1), out.columns);
    }
}
