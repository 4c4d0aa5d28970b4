/* GATv2's two products for each edge and head. A block of as many of those as a vector has lanes is
 * summed side by side, wherever the rows end, and then across the lanes all at once. Every pass
 * makes a score by the same steps, and so gets the same bits. */
#include "kernels/cpu/vector/attention/v2.h"

enum { FEATURE_EDGES = 8, FILLED_ROWS = 16, ROWS_AHEAD = 8 };

_Static_assert((int)V2_RUN_EDGES <= (int)STRIP_ROWS, "a tile has a row for each edge");

static Tensor group_columns(const Run *run, Tensor rows) {
    int64_t width = head_width(run->attention);
    return tensor_columns(rows, run->head * width, run->heads * width);
}

static Tensor tile_of(const Run *run, Operand operand, int64_t rows) {
    return tile_at(run->tiles + operand * v2_tile_floats(run->attention), rows,
                   run->heads * head_width(run->attention));
}

/* A last block's spare edges read any valid row. */
static void pad(const float **rows, int64_t count) {
    const float *first = rows[0];
    for (int i = 0; i < LANES; i++)
        rows[count + i] = first;
}

/* The operand that belongs to the matrix's rows. Few rows take a second turn of the loop. */
static void find_near(Run *run, Operand operand, Tensor all) {
    const Tensor near = tile_load(group_columns(run, tensor_rows(all, run->first, run->rows)),
                                  tile_of(run, operand, 0).data);
    const float **rows = run->operands[operand];
    const Tensor later = group_columns(run, all);
    const int64_t bytes = later.columns * type_size(later.type);
    for (int64_t row = 0; row < near.rows; row++) {
        /* The gathers leave the processor's own prefetcher no room for rows read in turn. */
        const char *next = host_row(later, min_i64(run->first + row + ROWS_AHEAD, all.rows - 1));
        for (int64_t line = 0; line < bytes; line += 64)
            __builtin_prefetch(next + line, 0, 2);
        const float *own = host_floats(near, row);
        for (int64_t e = run->bounds[row], end = run->bounds[row + 1]; e < end; e += FILLED_ROWS) {
            UNROLL
            for (int i = 0; i < FILLED_ROWS; i++)
                rows[e + i] = own;
        }
    }
    pad(rows, run->count);
}

INLINE void widen_rows(Tensor tile, Tensor far, const int32_t *indices, ElementType type) {
    for (int64_t e = 0; e < tile.rows; e++) {
        const void *from = host_row(far, indices[e]);
        float *to = host_floats(tile, e);
        for (int64_t at = 0; at < tile.columns; at += LANES)
            vec_store(to + at, vec_load_as(type, from, at));
    }
}

/* The operand that belongs to the matrix's columns. Returns the group's columns of `all`. */
static Tensor find_far(Run *run, Operand operand, Tensor all) {
    const Tensor far = group_columns(run, all), tile = tile_of(run, operand, run->count);
    const int32_t *indices = run->edges->indices + run->begin;
    const float **rows = run->operands[operand];
    if (far.type == TYPE_F32) {
        for (int64_t e = 0; e < tile.rows; e++)
            rows[e] = host_floats(far, indices[e]);
    } else {
        WITH_CONSTANT_TYPE(far.type, widen_rows(tile, far, indices, TYPE));
        for (int64_t e = 0; e < tile.rows; e++)
            rows[e] = host_floats(tile, e);
    }
    pad(rows, run->count);
    return far;
}

/* Sets OPERAND_SUM. */
static void add_features(Run *run) {
    const Tensor weight = group_columns(run, run->attention->edge_weight),
                 sums = tile_of(run, OPERAND_SUM, run->count);
    for (int64_t e = 0; e < sums.rows; e++) {
        run->features[e] = sparse_features(run->edges, run->begin + e);
        run->operands[OPERAND_SUM][e] = host_floats(sums, e);
    }
    pad(run->operands[OPERAND_SUM], sums.rows);
    for (int i = 0; i < FEATURE_EDGES; i++)
        run->features[sums.rows + i] = run->features[0];
    for (int64_t e = 0; e < sums.rows; e += FEATURE_EDGES) {
        const float *const *features = run->features + e;
        const int64_t ahead = run->begin + V2_RUN_EDGES + e;
        prefetch_features(run->edges, ahead, ahead + FEATURE_EDGES);
        for (int64_t at = 0; at < sums.columns; at += LANES) {
            Vec products[FEATURE_EDGES] = {0};
            for (int64_t feature = 0; feature < weight.rows; feature++) {
                Vec factor = vec_load(host_floats(weight, feature) + at);
                UNROLL
                for (int i = 0; i < FEATURE_EDGES; i++)
                    products[i] += features[i][feature] * factor;
            }
            for (int i = 0; i < FEATURE_EDGES && e + i < sums.rows; i++)
                vec_store(host_floats(sums, e + i) + at,
                          products[i] + vec_load(run->operands[OPERAND_TARGET][e + i] + at) +
                              vec_load(run->operands[OPERAND_SOURCE][e + i] + at));
        }
    }
}

/* The score of two rows' sum, that of a sum which is made already, or two rows' dot product. */
typedef enum { SCORE_OF_TWO, SCORE_OF_ONE, DOT } ProductKind;

typedef struct {
    const float *const *one, *const *other; /* for each edge */
    const float *vector;
    int64_t width;
    float *results;
    Tensor prefetched; /* columns of the far rows */
} Products;

/* leaky_relu(x) = (1 + slope) / 2 * (x + BEND * |x|), which takes no multiplier's time for a
 * maximum. */
static const float BEND = (1 - ATTENTION_SLOPE) / (1 + ATTENTION_SLOPE);

/* One vector of each head of a block's edges. Past a head's end, rows need not hold numbers. */
INLINE void add_products(Vec *sums, const Products *products, int64_t first, int64_t at,
                         ProductKind kind, int heads, bool is_whole) {
    const int stride = heads > 1 ? QUAD : 1;
    const Mask used = vec_first_lanes(is_whole ? LANES : products->width - at);
    UNROLL
    for (int h = 0; h < heads; h++) {
        const int64_t column = h * products->width + at;
        const Vec factor = kind != DOT ? vec_load(products->vector + column) : (Vec){0};
        UNROLL
        for (int e = 0; e < LANES / stride; e++) {
            Vec one = vec_load(products->one[first + e] + column), other = factor;
            if (kind == SCORE_OF_TWO)
                one += vec_load(products->other[first + e] + column);
            if (kind == DOT)
                other = vec_load(products->other[first + e] + column);
            else
                one += BEND * vec_abs(one);
            Vec *sum = &sums[e * stride + h];
            *sum = is_whole ? *sum + one * other : vec_select(used, *sum + one * other, *sum);
        }
    }
}

INLINE void multiply_heads(const Run *run, const Products *given, ProductKind kind, int heads) {
    const Products products = *given;
    const int stride = heads > 1 ? QUAD : 1;
    const Tensor far = products.prefetched;
    const int64_t count = run->count, far_bytes = tensor_row_bytes(far),
                  wanted_bytes = far.columns * type_size(far.type);
    const int32_t *ahead = run->edges->indices + run->begin + run_ahead(run, V2_RUN_EDGES);
    for (int64_t first = 0; first < count; first += LANES / stride) {
        const char *next[LANES];
        UNROLL
        for (int e = 0; e < LANES / stride; e++)
            next[e] = (const char *)far.data + ahead[min_i64(first + e, count - 1)] * far_bytes;
        for (int64_t line = 0; line < wanted_bytes; line += 64) {
            UNROLL
            for (int e = 0; e < LANES / stride; e++)
                __builtin_prefetch(next[e] + line, 0, 2);
        }
        Vec sums[LANES];
        UNROLL
        for (int i = 0; i < LANES; i++)
            sums[i] = (Vec){0};
        int64_t at = 0;
        for (; at + LANES <= products.width; at += LANES)
            add_products(sums, &products, first, at, kind, heads, true);
        if (at < products.width)
            add_products(sums, &products, first, at, kind, heads, false);
        vec_store(products.results + first * stride,
                  vec_sum_each(sums) * (kind == DOT ? 1 : (1 + ATTENTION_SLOPE) / 2));
    }
}

INLINE void multiply(const Run *run, const Products *products, ProductKind kind) {
    WITH_CONSTANT_COUNT(run->heads, QUAD, multiply_heads(run, products, kind, COUNT));
}

void v2_score(Run *run) {
    const Attention *attention = run->attention;
    if (run->count == 0)
        return;
    Products products = {run->operands[OPERAND_SOURCE], run->operands[OPERAND_TARGET],
                         group_columns(run, attention->source_vector).data, head_width(attention),
                         .results = run->of_edges[EDGE_WEIGHT]};
    if (run->pass == BY_SOURCE) {
        find_near(run, OPERAND_SOURCE, run->side->rows);
        products.prefetched = find_far(run, OPERAND_TARGET, attention->target_rows);
    } else {
        find_near(run, OPERAND_TARGET, attention->target_rows);
        products.prefetched = find_far(run, OPERAND_SOURCE, run->side->rows);
    }
    if (run->pass == BY_TARGET) /* v2_dot asks for the rest, which keeps memory busy for longer */
        products.prefetched.columns /= 2;
    if (!tensor_present(attention->edge_weight)) {
        multiply(run, &products, SCORE_OF_TWO);
        return;
    }
    add_features(run);
    products.one = run->operands[OPERAND_SUM];
    multiply(run, &products, SCORE_OF_ONE);
}

void v2_dot(Run *run, Tensor gradient, float *dots) {
    if (run->count == 0)
        return;
    Products products = {run->operands[OPERAND_SOURCE], run->operands[OPERAND_GRADIENT],
                         .width = head_width(run->attention), .results = dots};
    if (run->pass == BY_SOURCE) {
        products.prefetched = find_far(run, OPERAND_GRADIENT, gradient);
    } else {
        find_near(run, OPERAND_GRADIENT, gradient);
        Tensor far = group_columns(run, run->side->rows);
        products.prefetched = tensor_columns(far, far.columns / 2, far.columns - far.columns / 2);
    }
    multiply(run, &products, DOT);
}
