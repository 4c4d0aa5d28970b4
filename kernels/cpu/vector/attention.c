/* Fused graph attention. A row's edges are taken a run at a time and four heads at once: first
 * their weights, in a buffer on the stack, then a weighted gather for each head.
 *
 * The backward pass needs a dot product per edge and head. It gathers two weighted sums instead and
 * takes one dot product per node, which loads no more and spares the sums across lanes. */
#include <omp.h>

#include "kernels/cpu/vector/kernels.h"

enum {
    GROUP = 4, /* heads in a quad */
    RUN_EDGES = 128,
    RUN_FLOATS = RUN_EDGES * GROUP + LANES,
    PANEL_VECTORS = 4,
    EDGES_AHEAD = 20,
    SCORES_AHEAD = 32,
};

typedef int32_t QuadMask __attribute__((vector_size(4 * GROUP)));

/* Up to four heads. In scratch rows each head starts at a whole vector. */
typedef struct {
    int64_t heads, first, count;
    int64_t width, padded_width;
    QuadMask used;
} Group;

static Group group_at(const Attention *attention, int64_t first) {
    Group group = {.heads = attention->heads,
                   .first = first,
                   .count = min_i64(GROUP, attention->heads - first),
                   .width = attention->source_vector.columns / attention->heads};
    group.padded_width = round_up(group.width, LANES);
    group.used = (QuadMask){0, 1, 2, 3} < (int32_t)group.count;
    return group;
}

static int64_t padded_row_floats(const Attention *attention) {
    return attention->heads * group_at(attention, 0).padded_width;
}

INLINE Quad quad_select(QuadMask where, Quad yes, Quad no) {
    return (Quad)((where & (QuadMask)yes) | (~where & (QuadMask)no));
}

/* The group's part of a run of `heads` floats. Unused lanes get `rest`. */
INLINE Quad quad_load(const Group *group, const float *run, float rest) {
    Quad value;
    memcpy(&value, run + group->first, sizeof value);
    return quad_select(group->used, value, rest - (Quad){0});
}

INLINE void quad_store(const Group *group, float *run, Quad value) {
    if (group->count == GROUP)
        memcpy(run + group->first, &value, sizeof value);
    for (int64_t i = 0; group->count < GROUP && i < group->count; i++)
        run[group->first + i] = value[i];
}

INLINE float *record(const Attention *attention, int64_t target, RecordField field) {
    return host_floats(attention->records, target) + field * attention->heads;
}

INLINE Quad leaky_relu(Quad sum) {
    return quad_select(sum > 0, sum, sum * ATTENTION_SLOPE);
}

INLINE Quad slope_at(Quad sum) {
    return quad_select(sum > 0, 1 - (Quad){0}, ATTENTION_SLOPE - (Quad){0});
}

/* In place, for values <= 0. */
INLINE void exponentials(Quad *quads, int64_t count) {
    memset(quads + count, 0, sizeof(Vec));
    float *values = (float *)quads;
    for (int64_t i = 0; i < count * GROUP; i += LANES)
        vec_store(values + i, vec_exp(vec_load(values + i)));
}

INLINE Quad dropout_factors(const Group *group, const Dropout *dropout, int64_t target,
                            Tensor source_nodes, int64_t source) {
    uint64_t key = random_at(dropout->key, *host_integers(dropout->nodes, target));
    uint32_t column =
        attention_dropout_column(*host_integers(source_nodes, source), group->heads, group->first);
    Quad factors = {0};
    for (uint32_t i = 0; i < GROUP; i++)
        factors[i] = (float)dropout_keeps(dropout, key, column + i);
    return factors * dropout_scale(dropout);
}

/* Some edges of one row, and the rows at their far ends. */
typedef struct {
    const int32_t *indices;
    int64_t count, left; /* `left` counts to the end of the matrix */
    Tensor rows;
} Run;

INLINE Run run_at(const Sparse *edges, int64_t row, int64_t at, Tensor rows) {
    return (Run){edges->indices + at, min_i64(RUN_EDGES, edges->offsets[row + 1] - at),
                 sparse_entries(edges) - at, rows};
}

INLINE void prefetch_row(const Run *run, int64_t e, Tensor table) {
    __builtin_prefetch(host_floats(table, run->indices[min_i64(e + SCORES_AHEAD, run->left - 1)]));
}

/* Where the sums of one head go, and with what weights. The second set is optional. */
typedef struct {
    float *sums, *second_sums;
    const float *weights, *second_weights; /* GROUP apart */
    float carry;
} Sums;

INLINE void gather_panel(Sums to, const Run *run, int64_t column, ElementType type, int vectors,
                         bool both) {
    Vec first[PANEL_VECTORS], second[PANEL_VECTORS];
    UNROLL
    for (int64_t v = 0; v < vectors; v++) {
        first[v] = to.carry == 0 ? (Vec){0} : vec_load(to.sums + v * LANES) * to.carry;
        second[v] = to.carry == 0 || !both ? (Vec){0} : vec_load(to.second_sums + v * LANES);
    }
    const char *panel = (const char *)run->rows.data + column * type_size(type);
    const int64_t row_bytes = run->rows.stride * type_size(type);
    for (int64_t e = 0; e < run->count; e++) {
        const char *soon =
            panel + run->indices[min_i64(e + EDGES_AHEAD, run->left - 1)] * row_bytes;
        UNROLL
        for (int64_t line = 0; line < type_size(type) * vectors * LANES; line += 64)
            __builtin_prefetch(soon + line);
        const void *row = opaque(panel + run->indices[e] * row_bytes);
        UNROLL
        for (int64_t v = 0; v < vectors; v++) {
            Vec value = vec_load_as(type, row, v * LANES);
            first[v] += to.weights[e * GROUP] * value;
            if (both)
                second[v] += to.second_weights[e * GROUP] * value;
        }
    }
    UNROLL
    for (int64_t v = 0; v < vectors; v++) {
        vec_store(to.sums + v * LANES, first[v]);
        if (both)
            vec_store(to.second_sums + v * LANES, second[v]);
    }
}

INLINE void gather_heads(float *sums, const Group *group, const Run *run, const Quad *weights,
                         const Quad *second_weights, Quad carry, ElementType type, bool both) {
    for (int64_t i = 0; i < group->count; i++) {
        int64_t head = group->first + i;
        for (int64_t done = 0; done < group->width; done += (int64_t)PANEL_VECTORS * LANES) {
            float *start = sums + head * group->padded_width + done;
            Sums to = {start, both ? start + group->heads * group->padded_width : NULL,
                       (const float *)weights + i, both ? (const float *)second_weights + i : NULL,
                       carry[i]};
            WITH_CONSTANT_COUNT(
                min_i64(divide_up(group->width - done, LANES), PANEL_VECTORS), PANEL_VECTORS,
                gather_panel(to, run, head * group->width + done, type, COUNT, both));
        }
    }
}

/* sums = carry * sums + the weighted rows, for each head of the group. */
static void gather(float *sums, const Group *group, const Run *run, const Quad *weights,
                   Quad carry) {
    WITH_CONSTANT_TYPE(run->rows.type,
                       gather_heads(sums, group, run, weights, NULL, carry, TYPE, false));
}

/* The same, and into the next scratch row with a second set of weights. The carry is 0 or 1. */
static void gather_twice(float *sums, const Group *group, const Run *run, const Quad *weights,
                         const Quad *second_weights, float carry) {
    WITH_CONSTANT_TYPE(run->rows.type, gather_heads(sums, group, run, weights, second_weights,
                                                    carry - (Quad){0}, TYPE, true));
}

/* One row as floats, in `scratch` unless it is that already. */
INLINE const float *row_floats(Tensor rows, int64_t row, float *scratch) {
    return rows.type == TYPE_F32 ? host_floats(rows, row)
                                 : tile_load(tensor_rows(rows, row, 1), scratch).data;
}

/* Whole vectors, head after head, so that each head overwrites what the one before spilled. */
INLINE void copy_heads(float *to, int64_t to_step, const float *from, int64_t from_step,
                       const Group *group) {
    for (int64_t head = 0; head < group->heads; head++)
        for (int64_t column = 0; column < group->width; column += LANES)
            vec_store(to + head * to_step + column, vec_load(from + head * from_step + column));
}

INLINE Vec products(const float *a, const float *b, int64_t count) {
    Vec sums = {0};
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES)
        sums += vec_load(a + i) * vec_load(b + i);
    if (i < count)
        sums += vec_keep(vec_first_lanes(count - i), vec_load(a + i) * vec_load(b + i));
    return sums;
}

/* Of each head of `other`, in which they are `step` apart, with that of an ordinary row. */
INLINE Quad head_dots(const Group *group, const float *other, int64_t step, const float *row) {
    Vec sums[GROUP] = {0};
    UNROLL
    for (int64_t i = 0; i < GROUP; i++)
        if (i < group->count)
            sums[i] = products(other + (group->first + i) * step,
                               row + (group->first + i) * group->width, group->width);
    return vec_sums(sums[0], sums[1], sums[2], sums[3]);
}

/* The gathers leave the processor's own prefetcher no room for the rows that are read in turn. */
INLINE void prefetch_soon(Tensor rows, int64_t row) {
    const char *soon = host_row(rows, min_i64(row + 2, rows.rows - 1));
    for (int64_t line = 0; line < tensor_row_bytes(rows); line += 64)
        __builtin_prefetch(soon + line);
}

void cpu_attention_scores(const Attention *attention, const AttentionSide *side) {
    const Group all = group_at(attention, 0);
    int64_t targets = side->own ? attention->records.rows : 0;
    const float *source_vector = attention->source_vector.data;
    const float *target_vector = attention->target_vector.data;
    Team team =
        team_gather(side->rows.rows * side->rows.columns, tile_floats(1, side->rows.columns));
#pragma omp parallel for num_threads(team.threads)
    for (int64_t row = 0; row < side->rows.rows; row++) {
        const float *z = row_floats(side->rows, row, team_scratch(&team, omp_get_thread_num()));
        for (int64_t head = 0; head < attention->heads; head += GROUP) {
            Group group = head == 0 ? all : group_at(attention, head);
            quad_store(&group, host_floats(side->scores, row),
                       head_dots(&group, source_vector, all.width, z));
            if (row < targets)
                quad_store(&group, record(attention, row, RECORD_SCORE),
                           head_dots(&group, target_vector, all.width, z));
        }
    }
}

/* The softmax is online: after each run, `sums` is the result over all edges so far. */
static void attend_group(float *sums, const Attention *attention, const AttentionSide *side,
                         const Group *group, int64_t target) {
    const Sparse *edges = &side->edges->forward;
    Quad own_score = quad_load(group, record(attention, target, RECORD_SCORE), 0);
    Quad peak = -INFINITY - (Quad){0}, total = {0};
    if (!side->own) {
        peak = quad_load(group, record(attention, target, RECORD_PEAK), 0);
        total = quad_load(group, record(attention, target, RECORD_TOTAL), 1);
    }
    for (int64_t at = edges->offsets[target]; at < edges->offsets[target + 1]; at += RUN_EDGES) {
        Run run = run_at(edges, target, at, side->rows);
        Quad weights[RUN_FLOATS / GROUP + 1], old_peak = peak;
        for (int64_t e = 0; e < run.count; e++) {
            prefetch_row(&run, e, side->scores);
            Quad sum = own_score + quad_load(group, host_floats(side->scores, run.indices[e]), 0);
            weights[e] = leaky_relu(sum);
            peak = quad_select(weights[e] > peak, weights[e], peak);
        }
        weights[run.count] = old_peak;
        for (int64_t e = 0; e <= run.count; e++)
            weights[e] -= peak;
        exponentials(weights, run.count + 1);

        Quad carried = total * weights[run.count];
        total = carried;
        for (int64_t e = 0; e < run.count; e++)
            total += weights[e];
        Quad inverse = 1 / total;
        for (int64_t e = 0; e < run.count; e++)
            weights[e] *= inverse;
        for (int64_t e = 0; attention->dropout.rate > 0 && e < run.count; e++)
            weights[e] *=
                dropout_factors(group, &attention->dropout, target, side->nodes, run.indices[e]);
        gather(sums, group, &run, weights, carried * inverse);
    }
    quad_store(group, record(attention, target, RECORD_PEAK), peak);
    quad_store(group, record(attention, target, RECORD_TOTAL), total);
}

void cpu_attend(Tensor out, const Attention *attention, const AttentionSide *side,
                const Epilogue *epilogue, Poll poll) {
    int64_t padded = padded_row_floats(attention);
    Team team = team_gather((sparse_entries(&side->edges->forward) + out.rows) * padded,
                            padded + tile_floats(STRIP_ROWS, out.columns));
    const Group all = group_at(attention, 0);
    const Sparse *edges = &side->edges->forward;
#pragma omp parallel for num_threads(team.threads)                                                 \
    schedule(dynamic, team_run(&team, sparse_strips(edges)))
    for (int64_t turn = 0; turn < sparse_strips(edges); turn++) {
        float *sums = team_scratch(&team, omp_get_thread_num());
        int64_t first = sparse_strip(edges, turn).first;
        Tensor tile = tile_at(sums + padded, sparse_strip(edges, turn).end - first, out.columns);
        for (int64_t row = first; row < first + tile.rows; row++) {
            if (!side->own)
                copy_heads(sums, all.padded_width,
                           row_floats(out, row, host_floats(tile, row - first)), all.width, &all);
            for (int64_t head = 0; head < attention->heads; head += GROUP) {
                Group group = head == 0 ? all : group_at(attention, head);
                attend_group(sums, attention, side, &group, row);
            }
            copy_heads(host_floats(tile, row - first), all.width, sums, all.padded_width, &all);
        }
        tile_epilogue(out, first, tile, epilogue);
        team_poll(poll);
    }
}

/* Adds a row's edges to `sums` (weighted as in the forward pass) and to the next scratch row (those
 * weights times the leaky ReLU's slope), or starts them unless *started. Returns the sum of slope
 * times softmax weight, each times its target's RECORD_DOT where the row is a source. */
INLINE Quad gather_again(float *sums, bool *started, const Attention *attention,
                         const AttentionSide *side, const Group *group, int64_t row,
                         Tensor far_rows, bool row_is_source) {
    const Sparse *edges = row_is_source ? &side->edges->backward : &side->edges->forward;
    Quad result = {0};
    for (int64_t at = edges->offsets[row]; at < edges->offsets[row + 1]; at += RUN_EDGES) {
        Run run = run_at(edges, row, at, far_rows);
        Quad weights[RUN_FLOATS / GROUP], slopes[RUN_EDGES];
        for (int64_t e = 0; e < run.count; e++) {
            int64_t target = row_is_source ? run.indices[e] : row;
            int64_t source = row_is_source ? row : run.indices[e];
            prefetch_row(&run, e, row_is_source ? attention->records : side->scores);
            Quad sum = quad_load(group, record(attention, target, RECORD_SCORE), 0) +
                       quad_load(group, host_floats(side->scores, source), 0);
            slopes[e] = slope_at(sum);
            weights[e] =
                leaky_relu(sum) - quad_load(group, record(attention, target, RECORD_PEAK), 0);
        }
        exponentials(weights, run.count);
        for (int64_t e = 0; e < run.count; e++) {
            int64_t target = row_is_source ? run.indices[e] : row;
            weights[e] /= quad_load(group, record(attention, target, RECORD_TOTAL), 1);
            /* No score moves a softmax of one edge. Adam would follow what rounding leaves. */
            slopes[e] = quad_select(weights[e] == 1, (Quad){0}, slopes[e]);
            Quad term = weights[e] * slopes[e];
            result += row_is_source
                          ? term * quad_load(group, record(attention, target, RECORD_DOT), 0)
                          : term;
            if (attention->dropout.rate > 0)
                weights[e] *= dropout_factors(group, &attention->dropout, target, side->nodes,
                                              row_is_source ? row : run.indices[e]);
            slopes[e] *= weights[e];
        }
        gather_twice(sums, group, &run, weights, slopes, *started);
        *started = true;
    }
    return result;
}

void cpu_attend_backward_targets(const Attention *attention, const AttentionSide *sides, int count,
                                 const AttentionGradients *gradients) {
    int64_t padded = padded_row_floats(attention);
    Team team = team_gather(sparse_entries(&sides[0].edges->forward) * padded, 3 * padded);
    const Sparse *edges = &sides[0].edges->forward;
#pragma omp parallel for num_threads(team.threads)                                                 \
    schedule(dynamic, team_run(&team, sparse_strips(edges)))
    for (int64_t turn = 0; turn < sparse_strips(edges); turn++) {
        float *sums = team_scratch(&team, omp_get_thread_num()), *sloped = sums + padded;
        Strip strip = sparse_strip(edges, turn);
        for (int64_t head = 0; head < attention->heads; head += GROUP) {
            const Group group = group_at(attention, head);
            for (int64_t target = strip.first; target < strip.end; target++) {
                prefetch_soon(gradients->out, target);
                bool started = false;
                Quad slopes = {0};
                for (int s = 0; s < count; s++)
                    slopes += gather_again(sums, &started, attention, &sides[s], &group, target,
                                           sides[s].rows, false);
                const float *gradient = row_floats(gradients->out, target, sloped + padded);
                Quad dots = head_dots(&group, sums, group.padded_width, gradient);
                quad_store(&group, record(attention, target, RECORD_DOT), dots);
                quad_store(&group, host_floats(gradients->target_scores, target),
                           head_dots(&group, sloped, group.padded_width, gradient) - dots * slopes);
            }
        }
    }
}

/* A thread's scratch rows, each of padded heads. */
enum { SUMS, SLOPED, SOURCE_VECTOR, TARGET_VECTOR, OWN_ROW, SCRATCH_ROWS };

static void source_group(float *scratch, const Attention *attention, const AttentionSide *side,
                         const Group *group, int64_t source, const AttentionGradients *gradients) {
    int64_t padded = group->heads * group->padded_width;
    prefetch_soon(side->rows, source);
    const float *z = row_floats(side->rows, source, scratch + OWN_ROW * padded);
    bool started = false;
    Quad as_source =
        -gather_again(scratch, &started, attention, side, group, source, gradients->out, true);
    if (started)
        as_source += head_dots(group, scratch + SLOPED * padded, group->padded_width, z);
    Quad as_target = {0};
    if (side->own && source < gradients->out.rows)
        as_target = quad_load(group, host_floats(gradients->target_scores, source), 0);

    for (int64_t i = 0; i < group->count; i++) {
        for (int64_t done = 0; done < group->width; done += LANES) {
            int64_t column = (group->first + i) * group->width + done;
            float *sum = scratch + (group->first + i) * group->padded_width + done;
            float *of_source = sum + SOURCE_VECTOR * padded,
                  *of_target = sum + TARGET_VECTOR * padded;
            vec_store(
                sum,
                (started ? vec_load(sum) : (Vec){0}) +
                    as_source[i] * vec_load(host_floats(attention->source_vector, 0) + column) +
                    as_target[i] * vec_load(host_floats(attention->target_vector, 0) + column));
            vec_store(of_source, vec_load(of_source) + as_source[i] * vec_load(z + column));
            vec_store(of_target, vec_load(of_target) + as_target[i] * vec_load(z + column));
        }
    }
}

static void add_heads(Tensor vector, const float *padded, const Group *group) {
    for (int64_t column = 0; column < vector.columns; column++)
        host_floats(vector, 0)[column] +=
            padded[column / group->width * group->padded_width + column % group->width];
}

void cpu_attend_backward_sources(Tensor out, const Attention *attention, const AttentionSide *side,
                                 const AttentionGradients *gradients, Poll poll) {
    int64_t padded = padded_row_floats(attention);
    Team team = team_gather((sparse_entries(&side->edges->backward) + out.rows) * padded,
                            SCRATCH_ROWS * padded + tile_floats(STRIP_ROWS, out.columns));
    const Group all = group_at(attention, 0);
    const Sparse *edges = &side->edges->backward;
    int64_t run = team_run(&team, sparse_strips(edges));
    /* Runs of strips are dealt in turn, which fixes the order of the vectors' sums. */
#pragma omp parallel for num_threads(team.threads)
    for (int share = 0; share < team.threads; share++) {
        float *scratch = team_scratch(&team, share);
        memset(scratch, 0, (size_t)(SCRATCH_ROWS * padded) * sizeof(float));
        for (int64_t turn = 0; turn < sparse_strips(edges); turn++) {
            if (turn / run % team.threads != share)
                continue;
            int64_t first = sparse_strip(edges, turn).first;
            Tensor tile = tile_at(scratch + SCRATCH_ROWS * padded,
                                  sparse_strip(edges, turn).end - first, out.columns);
            for (int64_t row = first; row < first + tile.rows; row++) {
                for (int64_t head = 0; head < attention->heads; head += GROUP) {
                    Group group = head == 0 ? all : group_at(attention, head);
                    source_group(scratch, attention, side, &group, row, gradients);
                }
                copy_heads(host_floats(tile, row - first), all.width, scratch, all.padded_width,
                           &all);
            }
            tile_epilogue(out, first, tile, &PLAIN_EPILOGUE);
            team_poll(poll);
        }
    }
    for (int share = 0; share < team.threads; share++) {
        const float *scratch = team_scratch(&team, share);
        add_heads(gradients->source_vector, scratch + SOURCE_VECTOR * padded, &all);
        add_heads(gradients->target_vector, scratch + TARGET_VECTOR * padded, &all);
    }
}
