/* The rows' scores as sources and as targets, and the way back through them. */
#include <omp.h>

#include "kernels/cpu/vector/attention/run.h"

enum { SCORED_ROWS_AHEAD = 8 };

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

/* Into the run's dots. */
static void fetch_target_gradients(Run *run, Tensor target_scores) {
    const int64_t first = run->first, head = run->head, stride = run->stride;
    for (int64_t at = 0, end = run->rows * stride; at < end; at += LANES)
        vec_store(run->dots + at, (Vec){0});
    int64_t targets =
        run->side->own && run->ends ? min_i64(run->rows, target_scores.rows - first) : 0;
    for (int64_t row = 0; row < targets; row++)
        quad_store_first(run->dots + row * stride,
                         quad_load(host_floats(target_scores, first + row) + head), run->heads);
}

void run_undo_scores(Run *run, Tensor to, Tensor sums, Tensor vectors, Tensor z,
                     Tensor target_scores) {
    fetch_target_gradients(run, target_scores);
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

void add_vector_gradients(const AttentionGradients *gradients, Tensor vectors) {
    add_row(gradients->source_vector.data, host_floats(vectors, 0), vectors.columns);
    add_row(gradients->target_vector.data, host_floats(vectors, 1), vectors.columns);
}

/* `scratch` has two tiles. */
static void undo_strip(Tensor out, Tensor sums, Tensor vectors, Run *run,
                       const AttentionGradients *gradients, float *scratch) {
    Tensor tile = tile_at(scratch, run->rows, out.columns);
    tile_copy(tile, tensor_rows(sums, run->first, run->rows));
    Tensor z = tile_load(tensor_rows(run->side->rows, run->first, run->rows),
                         scratch + tile_floats(STRIP_ROWS, out.columns));
    for (run->head = 0; run->head < run->attention->heads; run->head += QUAD) {
        run->heads = min_i64(QUAD, run->attention->heads - run->head);
        for (int64_t row = 0; row < run->rows; row++)
            quad_store(
                run->sloped_dots + row * QUAD,
                quad_load(host_floats(gradients->source_scores, run->first + row) + run->head));
        run_undo_scores(run, tile, tile, vectors, z, gradients->target_scores);
    }
    tile_epilogue(out, run->first, tile, &PLAIN_EPILOGUE);
}

void cpu_attention_scores_backward(Tensor out, Tensor sums, const Attention *attention,
                                   const AttentionSide *side, const AttentionGradients *gradients) {
    const int64_t vectors = tile_floats(2, out.columns);
    Team team =
        team_gather(out.rows * out.columns, vectors + 2 * tile_floats(STRIP_ROWS, out.columns));
#pragma omp parallel for num_threads(team.threads)
    for (int share = 0; share < team.threads; share++) {
        float *scratch = team_scratch(&team, share);
        memset(scratch, 0, (size_t)vectors * sizeof(float));
        Run run = {.attention = attention, .side = side, .ends = true, .stride = QUAD};
        const int64_t end = team_share(&team, share + 1, out.rows);
        for (run.first = team_share(&team, share, out.rows); run.first < end;
             run.first += run.rows) {
            run.rows = min_i64(STRIP_ROWS, end - run.first);
            undo_strip(out, sums, tile_at(scratch, 2, out.columns), &run, gradients,
                       scratch + vectors);
        }
    }
    for (int share = 0; share < team.threads; share++)
        add_vector_gradients(gradients, tile_at(team_scratch(&team, share), 2, out.columns));
}
