/* GATv2's gradients. Let u be an edge's sum of rows, and s the gradient of its score:
 *     s = weight * (dropout * source row . the target's gradient - RECORD_DOT)
 *     the gradient of u = vector * s * (slope + (1 - slope) * [u > 0])
 * So each row needs the sum of s over the edges with u > 0, column by column. By target, RECORD_DOT
 * is not yet known, so the two terms of s are summed apart, and as all s sum to 0 the slope drops
 * out. The leaky ReLU is u times its slope, so the vector's gradient follows from those sums too,
 * with nothing more to do for each edge.
 *
 * Where u > 0 on all of a target's edges, its row moves no weight. That gradient is made exactly 0,
 * since Adam would follow what rounding leaves. */
#include <omp.h>

#include "kernels/cpu/vector/attention/v2.h"

enum { PANEL_VECTORS = REGISTERS / 4, FEATURES_TOGETHER = 8 };

/* Factors of each edge and head, and the sums of each row over its edges:
 *              by target                          by source
 *     FIRST    the first term of s, where u > 0   s, where u > 0
 *     SECOND   the weight, where u > 0            the weight after dropout * the target's gradient
 *     TOTAL    its share of RECORD_DOT            s
 * The last is one number for each head. */
enum { FIRST, SECOND, TOTAL, FACTORS };

/* A thread's state. In its tiles each head takes whole vectors. */
typedef struct {
    Run run;
    _Alignas(64) float factors[FACTORS][V2_RUN_EDGES * QUAD + RUN_SLACK];
    Quad totals[STRIP_ROWS];
    Quad weights[STRIP_ROWS]; /* by target: SECOND over all edges, summed in the same order */
    Tensor sums[TOTAL];
    Strip strip;
    /* Of all heads. Row 0 is the vector's gradient, and the others are edge_weight's, which still
     * lack the vector as a factor. */
    Tensor parameters;
    int64_t width, padded_width;
} Undo;

static int64_t parameter_floats(const Attention *attention) {
    return tile_floats(1 + attention->edge_weight.rows,
                       attention->heads * round_up(head_width(attention), LANES));
}

static Team undo_team(const Attention *attention, const Sparse *edges) {
    return run_team(attention, edges,
                    parameter_floats(attention) + TOTAL * v2_tile_floats(attention) +
                        v2_run_floats(attention));
}

static Tensor parameters_at(float *scratch, const Attention *attention) {
    return tile_at(scratch, 1 + attention->edge_weight.rows,
                   attention->heads * round_up(head_width(attention), LANES));
}

static void undo_start(Undo *undo, float *scratch) {
    const Attention *attention = undo->run.attention;
    undo->width = head_width(attention);
    undo->padded_width = round_up(undo->width, LANES);
    undo->parameters = parameters_at(scratch, attention);
    memset(scratch, 0, (size_t)parameter_floats(attention) * sizeof(float));
    scratch += parameter_floats(attention);
    for (int sum = FIRST; sum < TOTAL; sum++, scratch += v2_tile_floats(attention))
        undo->sums[sum] =
            tile_at(scratch, STRIP_ROWS, min_i64(attention->heads, QUAD) * undo->padded_width);
    undo->run.tiles = scratch;
}

static void find_factors(Undo *undo, Tensor gradient) {
    Run *run = &undo->run;
    v2_dot(run, gradient, undo->factors[FIRST]);
    for (int64_t at = 0, end = run->count * run->stride; at < end; at += LANES) {
        Vec dot = vec_load(undo->factors[FIRST] + at),
            weight = vec_load(run->of_edges[EDGE_WEIGHT] + at),
            term = vec_load(run->of_edges[EDGE_TERM] + at);
        Vec first = vec_load(run->of_edges[EDGE_SLOPED] + at) * dot;
        bool by_source = run->pass == BY_SOURCE;
        vec_store(undo->factors[FIRST] + at, by_source ? first - term : first);
        vec_store(undo->factors[SECOND] + at, by_source ? weight : term);
        vec_store(undo->factors[TOTAL] + at, by_source ? first - term : weight * dot);
    }
}

/* So many vectors of each of so many heads, from column `done` of the group's head `head`. */
INLINE void sum_panel(Undo *undo, int64_t head, int64_t done, AttentionPass pass, int heads,
                      int vectors) {
    const Run *run = &undo->run;
    const int64_t width = undo->width, padded = undo->padded_width, rows = run->rows;
    const int64_t stride = heads > 1 ? QUAD : run->stride, column = head * width + done,
                  first_row = run->first - undo->strip.first;
    const bool has_sums = tensor_present(run->attention->edge_weight),
               adds = !run->starts || (pass == BY_TARGET && !run->side->own);
    const float *const *near = run->operands[pass == BY_SOURCE ? OPERAND_SOURCE : OPERAND_TARGET];
    const float *const *far = run->operands[has_sums            ? OPERAND_SUM
                                            : pass == BY_SOURCE ? OPERAND_TARGET
                                                                : OPERAND_SOURCE];
    for (int64_t row = 0, e = 0; row < rows; row++) {
        const int64_t end = run->bounds[row + 1];
        if (e == end && adds)
            continue;
        float *firsts = host_floats(undo->sums[FIRST], first_row + row) + head * padded + done,
              *seconds = host_floats(undo->sums[SECOND], first_row + row) + head * padded + done;
        Vec first[PANEL_VECTORS], second[PANEL_VECTORS], limit[PANEL_VECTORS];
        UNROLL
        for (int i = 0; i < heads * vectors; i++) {
            int64_t h = i / vectors, at = (int64_t)(i % vectors) * LANES;
            first[i] = adds ? vec_load(firsts + h * padded + at) : (Vec){0};
            second[i] = adds ? vec_load(seconds + h * padded + at) : (Vec){0};
            limit[i] =
                has_sums || e == end ? (Vec){0} : -vec_load(near[e] + column + h * width + at);
        }
        Quad total = adds ? undo->totals[first_row + row] : (Quad){0};
        Quad weight = adds && pass == BY_TARGET ? undo->weights[first_row + row] : (Quad){0};
        for (; e < end; e++) {
            const int64_t place = e * stride + head;
            total += quad_load(undo->factors[TOTAL] + e * stride);
            if (pass == BY_TARGET)
                weight += quad_load(undo->factors[SECOND] + e * stride);
            UNROLL
            for (int h = 0; h < heads; h++) {
                const float *values = opaque(far[e] + column + h * width);
                const float *gradient =
                    pass == BY_SOURCE ? run->operands[OPERAND_GRADIENT][e] + column + h * width
                                      : NULL;
                const Vec one = vec_all(undo->factors[FIRST][place + h]),
                          other = vec_all(undo->factors[SECOND][place + h]);
                UNROLL
                for (int v = 0; v < vectors; v++) {
                    const int i = h * vectors + v;
                    const Vec value = vec_load(values + (int64_t)v * LANES);
                    first[i] = vec_add_where_above(first[i], one, value, limit[i]);
                    second[i] = pass == BY_SOURCE
                                    ? second[i] + other * vec_load(gradient + (int64_t)v * LANES)
                                    : vec_add_where_above(second[i], other, value, limit[i]);
                }
            }
        }
        UNROLL
        for (int i = 0; i < heads * vectors; i++) {
            int64_t at = i / vectors * padded + (int64_t)(i % vectors) * LANES;
            vec_store(firsts + at, first[i]);
            vec_store(seconds + at, second[i]);
        }
        if (head == 0 && done == 0) {
            undo->totals[first_row + row] = total;
            undo->weights[first_row + row] = weight;
        }
    }
}

/* As many heads at a time as the registers hold, and then the rest one by one. */
INLINE void sum_heads(Undo *undo, int64_t done, AttentionPass pass, int vectors) {
    const int together = heads_together(vectors, PANEL_VECTORS);
    int64_t head = 0;
    for (; together > 1 && head + together <= undo->run.heads; head += together)
        sum_panel(undo, head, done, pass, together, vectors);
    for (; head < undo->run.heads; head++)
        sum_panel(undo, head, done, pass, 1, vectors);
}

/* Adds each edge's features times s * the leaky ReLU's slope to the parameters' later rows. */
static void sum_features(Undo *undo) {
    const Run *run = &undo->run;
    const int64_t count = undo->parameters.rows - 1;
    for (int64_t first = 0; first < count; first += FEATURES_TOGETHER) {
        for (int64_t head = 0; head < run->heads; head++) {
            for (int64_t at = 0; at < undo->width; at += LANES) {
                Vec sums[FEATURES_TOGETHER] = {0};
                for (int64_t e = 0; e < run->count; e++) {
                    const Vec all = vec_all(undo->factors[FIRST][e * run->stride + head]);
                    const Vec sloped = vec_add_where_above(
                        all * ATTENTION_SLOPE, all * (1 - ATTENTION_SLOPE),
                        vec_load(run->operands[OPERAND_SUM][e] + head * undo->width + at),
                        (Vec){0});
                    /* Those past the last are read, and not used. */
                    const float *features = run->features[e] + first;
                    UNROLL
                    for (int i = 0; i < FEATURES_TOGETHER; i++)
                        sums[i] += features[i] * sloped;
                }
                for (int i = 0; i < FEATURES_TOGETHER && first + i < count; i++) {
                    float *to = host_floats(undo->parameters, 1 + first + i) +
                                (run->head + head) * undo->padded_width + at;
                    vec_store(to, vec_load(to) + sums[i]);
                }
            }
        }
    }
}

/* Over the strip's edges on one side, for the group that starts at `head`. */
static void sum_side(Undo *undo, const AttentionSide *side, int64_t head, Tensor gradient) {
    Run *run = &undo->run;
    const int64_t vectors = undo->padded_width / LANES,
                  each = divide_up(vectors, divide_up(vectors, PANEL_VECTORS));
    for (run_enter(run, side, NO_TENSOR, undo->strip); run_next(run, undo->strip);) {
        run_weigh(run, head);
        find_factors(undo, gradient);
        for (int64_t done = 0; done < vectors; done += each) {
            if (run->pass == BY_TARGET)
                WITH_CONSTANT_COUNT(min_i64(vectors - done, each), PANEL_VECTORS,
                                    sum_heads(undo, done * LANES, BY_TARGET, COUNT));
            else
                WITH_CONSTANT_COUNT(min_i64(vectors - done, each), PANEL_VECTORS,
                                    sum_heads(undo, done * LANES, BY_SOURCE, COUNT));
        }
        if (run->pass == BY_SOURCE)
            sum_features(undo);
    }
}

/* Stores the group's columns of the strip's gradients. `near` has those rows, and may be `out`. */
INLINE void finish_rows(Undo *undo, Tensor out, Tensor near, AttentionPass pass) {
    const Run *run = &undo->run;
    const Tensor firsts = undo->sums[FIRST], seconds = undo->sums[SECOND];
    const int64_t width = undo->width, padded = undo->padded_width, heads = run->heads;
    const float *vector = host_floats(run->attention->source_vector, 0);
    float *of_vector = host_floats(undo->parameters, 0) + run->head * padded;
    for (int64_t row = 0, node = undo->strip.first; node < undo->strip.end; row++, node++) {
        for (int64_t head = 0; head < heads; head++) {
            const float total = undo->totals[row][head], weight = undo->weights[row][head];
            for (int64_t at = 0; at < width; at += LANES) {
                const int64_t column = (run->head + head) * width + at, place = head * padded + at;
                const Vec first = vec_load(host_floats(firsts, row) + place),
                          second = vec_load(host_floats(seconds, row) + place);
                const Vec sloped = pass == BY_SOURCE
                                       ? (1 - ATTENTION_SLOPE) * first + ATTENTION_SLOPE * total
                                       : vec_keep(second != weight,
                                                  (1 - ATTENTION_SLOPE) * (first - total * second));
                vec_store(of_vector + place,
                          vec_load(of_vector + place) +
                              sloped * vec_load_as(near.type, host_row(near, node), column));
                Vec result = sloped * vec_load(vector + column);
                vec_store_as(out.type, host_row(out, node), column,
                             pass == BY_SOURCE ? result + second : result, width - at);
            }
        }
        if (pass == BY_TARGET)
            quad_store_first(record(run->attention, node, RECORD_DOT) + run->head,
                             undo->totals[row], heads);
    }
}

static void collect_parameters(const Team *team, const Attention *attention,
                               const AttentionGradients *gradients) {
    const int64_t width = head_width(attention), padded = round_up(width, LANES);
    const float *vector = host_floats(attention->source_vector, 0);
    float *of_vector = host_floats(gradients->source_vector, 0);
    for (int share = 0; share < team->threads; share++) {
        Tensor sums = parameters_at(team_scratch(team, share), attention);
        for (int64_t head = 0; head < attention->heads; head++) {
            add_row(of_vector + head * width, host_floats(sums, 0) + head * padded, width);
            for (int64_t feature = 0; feature + 1 < sums.rows; feature++) {
                const float *found = host_floats(sums, 1 + feature) + head * padded;
                for (int64_t at = 0, column = head * width; at < width; at++, column++) {
                    of_vector[column] +=
                        found[at] * host_floats(attention->edge_weight, feature)[column];
                    host_floats(gradients->edge_weight, feature)[column] +=
                        found[at] * vector[column];
                }
            }
        }
    }
}

static void undo_pass(Tensor out, const Attention *attention, const AttentionSide *sides, int count,
                      const AttentionGradients *gradients, AttentionPass pass, Poll poll) {
    const Sparse *edges = pass == BY_SOURCE ? &sides->edges->backward : &sides->edges->forward;
    const Team team = undo_team(attention, edges);
    const int64_t turns = team_run(&team, sparse_strips(edges));
    /* So many strips are dealt to each in turn, which fixes the order of the parameters' sums. */
#pragma omp parallel for num_threads(team.threads)
    for (int share = 0; share < team.threads; share++) {
        Undo undo = {.run = {.pass = pass, .attention = attention}};
        undo_start(&undo, team_scratch(&team, share));
        for (int64_t turn = 0; turn < sparse_strips(edges); turn++) {
            if (turn / turns % team.threads != share)
                continue;
            undo.strip = sparse_strip(edges, turn);
            for (int64_t head = 0; head < attention->heads; head += QUAD) {
                for (int side = 0; side < count; side++)
                    sum_side(&undo, &sides[side], head, gradients->out);
                if (pass == BY_SOURCE)
                    finish_rows(&undo, out, sides->rows, BY_SOURCE);
                else
                    finish_rows(&undo, out, attention->target_rows, BY_TARGET);
            }
            team_poll(poll);
        }
    }
    collect_parameters(&team, attention, gradients);
}

void v2_backward_targets(const Attention *attention, const AttentionSide *sides, int count,
                         const AttentionGradients *gradients) {
    undo_pass(gradients->target_rows, attention, sides, count, gradients, BY_TARGET, (Poll){0});
}

void v2_backward_sources(Tensor out, const Attention *attention, const AttentionSide *side,
                         const AttentionGradients *gradients, Poll poll) {
    undo_pass(out, attention, side, 1, gradients, BY_SOURCE, poll);
}
