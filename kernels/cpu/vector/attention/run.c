/* Cutting a strip into runs, and their edges' weights. What those are made of is fetched a quad at
 * a time, each edge overwriting what the one before spilled. */
#include "kernels/cpu/vector/attention/v2.h"

enum { SCORES_AHEAD = 96, FILLED_EDGES = RUN_SLACK / QUAD };

_Static_assert(RECORD_SCORE == 0, "a record starts with scores, as a source's row does");

typedef uint32_t QuadBits __attribute__((vector_size(4 * QUAD)));

bool run_next(Run *run, Strip strip) {
    run->starts = run->ends;
    run->first += run->ends ? run->rows : 0;
    run->begin += run->count;
    if (run->first == strip.end)
        return false;
    const int64_t *ends = run->edges->offsets + run->first + 1;
    const int64_t begin = run->begin, most_rows = run->starts ? strip.end - run->first : 1;
    const int64_t most_edges = attention_is_v2(run->attention) ? V2_RUN_EDGES : RUN_EDGES;
    int64_t rows = 0;
    for (; rows < most_rows && ends[rows] - begin <= most_edges; rows++)
        run->bounds[rows + 1] = ends[rows] - begin;
    run->ends = rows > 0;
    if (!run->ends)
        run->bounds[++rows] = most_edges;
    run->rows = rows;
    run->count = run->bounds[rows];
    return true;
}

/* Gives each of so many edges the same heads. Few rows take a second turn of the loop. */
INLINE void fill_edges(float *to, int64_t count, Quad heads, int64_t stride) {
    Vec value;
    UNROLL
    for (int lane = 0; lane < LANES; lane++)
        value[lane] = heads[lane % stride];
    for (float *end = to + count * stride; to < end; to += FILLED_EDGES * stride) {
        UNROLL
        for (int64_t at = 0; at < FILLED_EDGES * stride; at += LANES)
            vec_store(to + at, value);
    }
}

/* Leaves each edge's sum of scores in EDGE_WEIGHT, and its target's peak and total in
 * EDGE_SLOPED and EDGE_TERM. */
INLINE void fetch_scores(Run *run, AttentionPass pass, int64_t stride, bool has_features) {
    const Tensor records = tensor_columns(run->attention->records, run->head, QUAD),
                 scores = tensor_columns(run->side->scores, run->head, QUAD);
    const Tensor near = tensor_rows(pass == BY_SOURCE ? scores : records, run->first, run->rows),
                 far = pass == BY_SOURCE ? records : scores;
    const int64_t heads = run->attention->heads, far_bytes = far.stride * (int64_t)sizeof(float);
    const int64_t ahead = run_ahead(run, SCORES_AHEAD);
    const int32_t *indices = run->edges->indices + run->begin;
    for (int64_t row = 0, e = 0; row < near.rows; row++) {
        const float *own = host_floats(near, row);
        const Quad own_score = quad_load(own);
        Quad peak = pass == BY_TARGET ? quad_load(own + RECORD_PEAK * heads) : quad_all(-INFINITY);
        Quad total = pass == BY_TARGET ? quad_load(own + RECORD_TOTAL * heads) : (Quad){0};
        const int64_t begin = e, end = run->bounds[row + 1];
        for (; e < end; e++) {
            __builtin_prefetch((const char *)far.data + indices[e + ahead] * far_bytes);
            const float *other = opaque((const char *)far.data + indices[e] * far_bytes);
            Quad sum = own_score + quad_load(other);
            if (has_features)
                sum += quad_load(run->of_edges[EDGE_FEATURES] + e * stride);
            quad_store(run->of_edges[EDGE_WEIGHT] + e * stride, sum);
            if (pass == FORWARD) {
                peak = quad_max(peak, sum);
                continue;
            }
            if (pass == BY_SOURCE) {
                peak = quad_load(other + RECORD_PEAK * heads);
                total = quad_load(other + RECORD_TOTAL * heads);
                quad_store(run->of_edges[EDGE_TARGET_DOT] + e * stride,
                           quad_load(other + RECORD_DOT * heads));
            }
            quad_store(run->of_edges[EDGE_SLOPED] + e * stride, peak);
            quad_store(run->of_edges[EDGE_TERM] + e * stride, total);
        }
        if (pass == FORWARD) {
            peak = quad_max(peak, peak * ATTENTION_SLOPE); /* the leaky ReLU keeps the order */
            quad_store(run->peaks + row * stride, peak);
            fill_edges(run->of_edges[EDGE_SLOPED] + begin * stride, end - begin, peak, stride);
        }
    }
}

/* The same for GATv2, whose scores are in their places already. */
INLINE void fetch_records(Run *run, AttentionPass pass, int64_t stride) {
    const Tensor records = tensor_columns(run->attention->records, run->head, QUAD);
    const int64_t heads = run->attention->heads, ahead = run_ahead(run, SCORES_AHEAD);
    const int32_t *indices = run->edges->indices + run->begin;
    for (int64_t e = 0; pass == BY_SOURCE && e < run->count; e++) {
        __builtin_prefetch(host_floats(records, indices[e + ahead]));
        const float *target = host_floats(records, indices[e]);
        quad_store(run->of_edges[EDGE_SLOPED] + e * stride,
                   quad_load(target + RECORD_PEAK * heads));
        quad_store(run->of_edges[EDGE_TERM] + e * stride, quad_load(target + RECORD_TOTAL * heads));
        quad_store(run->of_edges[EDGE_TARGET_DOT] + e * stride,
                   quad_load(target + RECORD_DOT * heads));
    }
    for (int64_t row = 0; pass != BY_SOURCE && row < run->rows; row++) {
        const int64_t begin = run->bounds[row], end = run->bounds[row + 1];
        const float *own = host_floats(records, run->first + row);
        Quad peak = pass == BY_TARGET ? quad_load(own + RECORD_PEAK * heads) : quad_all(-INFINITY);
        for (int64_t e = begin; pass == FORWARD && e < end; e++)
            peak = quad_max(peak, quad_load(run->of_edges[EDGE_WEIGHT] + e * stride));
        fill_edges(run->of_edges[EDGE_SLOPED] + begin * stride, end - begin, peak, stride);
        if (pass == FORWARD)
            quad_store(run->peaks + row * stride, peak);
        else
            fill_edges(run->of_edges[EDGE_TERM] + begin * stride, end - begin,
                       quad_load(own + RECORD_TOTAL * heads), stride);
    }
}

/* As dropout_keeps, for a quad of heads. */
INLINE void draw_dropout(Run *run, bool by_source) {
    const int32_t *indices = run->edges->indices + run->begin;
    const Dropout dropout = run->attention->dropout;
    const Tensor nodes = run->side->nodes;
    const int64_t heads = run->attention->all_heads, head = run->head, stride = run->stride;
    const QuadBits scale = (QuadBits)quad_all(dropout_scale(&dropout));
    for (int64_t row = 0, e = 0; row < run->rows; row++) {
        const int32_t own = *host_integers(by_source ? nodes : dropout.nodes, run->first + row);
        for (int64_t end = run->bounds[row + 1]; e < end; e++) {
            int32_t other = *host_integers(by_source ? dropout.nodes : nodes, indices[e]);
            uint64_t key = random_at(dropout.key, by_source ? other : own);
            uint32_t column = dropout.first_column +
                              attention_dropout_column(by_source ? own : other, heads, head);
            QuadBits bits = (QuadBits){0, 1, 2, 3} * DROPOUT_COLUMN_STEP +
                            ((uint32_t)key + column * DROPOUT_COLUMN_STEP);
            bits = ((bits ^ (bits >> 16)) * DROPOUT_MULTIPLIER_1) ^ (uint32_t)(key >> 32);
            bits = (bits ^ (bits >> 15)) * DROPOUT_MULTIPLIER_2;
            quad_store(run->of_edges[EDGE_DROPOUT] + e * stride,
                       (Quad)((QuadBits)(bits >= dropout.threshold) & scale));
        }
    }
}

/* The loops are short, so that the processor has several turns of each under way at once. */
INLINE void weigh(Run *run, AttentionPass pass, int64_t stride) {
    const bool is_v2 = attention_is_v2(run->attention);
    const float leak = is_v2 ? 1 : ATTENTION_SLOPE; /* GATv2's scores are past the leaky ReLU */
    if (is_v2) {
        v2_score(run);
        fetch_records(run, pass, stride);
    } else if (run->edge_vectors != NULL) {
        run_score_features(run);
        fetch_scores(run, pass, stride, true);
    } else {
        fetch_scores(run, pass, stride, false);
    }
    float *weights = run->of_edges[EDGE_WEIGHT], *sloped = run->of_edges[EDGE_SLOPED],
          *terms = run->of_edges[EDGE_TERM];
    const int64_t end = run->count * stride;
    for (int64_t at = 0; at < end; at += LANES) {
        Vec sum = vec_load(weights + at);
        /* A maximum cannot fuse with what follows, so every pass gets the same bits. */
        Vec power = vec_exp(vec_max(sum, sum * leak) - vec_load(sloped + at));
        vec_store((pass == FORWARD ? weights : sloped) + at, power);
        if (pass == FORWARD)
            vec_store(terms + at, power);
    }
    for (int64_t at = 0; pass != FORWARD && at < end; at += LANES) {
        Vec weight = vec_load(sloped + at) / vec_load(terms + at);
        Vec slope = vec_max(vec_keep(vec_load(weights + at) > 0, vec_all(1)), vec_all(leak));
        /* No score moves a softmax of one edge. Adam would follow what rounding leaves. */
        Vec term = vec_keep(weight != 1, weight * slope);
        vec_store(weights + at, weight);
        vec_store(sloped + at, term);
        vec_store(terms + at,
                  pass == BY_SOURCE ? term * vec_load(run->of_edges[EDGE_TARGET_DOT] + at) : term);
    }
    if (run->attention->dropout.rate == 0)
        return;
    draw_dropout(run, pass == BY_SOURCE);
    for (int64_t at = 0; at < end; at += LANES) {
        Vec factor = vec_load(run->of_edges[EDGE_DROPOUT] + at);
        vec_store(weights + at, vec_load(weights + at) * factor);
        if (pass != FORWARD)
            vec_store(sloped + at, vec_load(sloped + at) * factor);
    }
}

INLINE void weigh_with_stride(Run *run, int64_t stride) {
    run->stride = stride;
    if (run->pass == FORWARD)
        weigh(run, FORWARD, stride);
    else if (run->pass == BY_TARGET)
        weigh(run, BY_TARGET, stride);
    else
        weigh(run, BY_SOURCE, stride);
}

void run_weigh(Run *run, int64_t head) {
    run->head = head;
    run->heads = min_i64(QUAD, run->attention->heads - head);
    if (run->heads == 1)
        weigh_with_stride(run, 1);
    else
        weigh_with_stride(run, QUAD);
}
