#include "kernels/cpu/vector/dense/product.h"

#include "kernels/cpu/cpu.h"

enum {
    PANEL_VECTORS = LANES == 16 ? 6 : 14,
    DENSE_PANEL_VECTORS = 4, /* narrow and so deep, which keeps sums in registers for longer */
    PANEL_FLOATS = 6 << 10,  /* three quarters of the smallest first cache */
    /* The sums of the dense loop, which fill three quarters of the registers. */
    CORNER_ROWS = 6,
    CORNER_VECTORS = REGISTERS / 8,
};

/* Costs, in dense vector multiplications: of looking at an element, of one multiplication from a
 * list, and of each nonzero apart from its multiplications. */
static const double SCAN_COST = 0.8, LIST_RATE = 1.25, LIST_COST = 2;

/* Layout */

Factor factor_lay_out(int64_t depth, int64_t width, int64_t panel_vectors) {
    int64_t pairs = divide_up(width, (int64_t)2 * LANES);
    Factor factor = {.depth = depth, .width = width, .panels = divide_up(2 * pairs, panel_vectors)};
    factor.stride = min_i64(divide_up(pairs, factor.panels) * 2 * LANES, round_up(width, LANES));
    int64_t blocks = divide_up(depth, min_i64(PANEL_FLOATS / factor.stride / 8 * 8, MOST_LISTED));
    factor.block_depth = round_up(divide_up(depth, blocks), 8);
    return factor;
}

Factor factor_plan(int64_t depth, int64_t width, double share, ElementType type) {
    double vectors = (double)divide_up(width, LANES);
    bool pairs = type == TYPE_BF16 && cpu_multiplies_pairs;
    double dense = pairs ? vectors / 2 : vectors;
    double lists = SCAN_COST + share * (LIST_RATE * vectors + LIST_COST);
    Method method = lists < dense ? METHOD_LISTS : pairs ? METHOD_PAIRS : METHOD_DENSE;
    int64_t in_a_lane = method == METHOD_PAIRS ? 2 : 1;
    Factor factor = factor_lay_out(divide_up(depth, in_a_lane), width,
                                   method == METHOD_LISTS ? PANEL_VECTORS : DENSE_PANEL_VECTORS);
    factor.depth = depth;
    factor.block_depth *= in_a_lane;
    factor.method = method;
    factor.cost = (double)depth * fmin(lists, dense);
    return factor;
}

static void round_panel(Tensor panel, ElementType type) {
    for (int64_t row = 0; row < panel.rows; row++)
        for (float *at = host_floats(panel, row); at < host_floats(panel, row) + panel.columns;
             at += LANES)
            vec_store(at, vec_widen(type, vec_narrow(type, vec_load(at))));
}

/* Row i of `to` receives rows 2i and 2i + 1, whose values are those of bf16, as pairs. */
INLINE void pair_typed_rows(Tensor to, Tensor from, ElementType type) {
    for (int64_t row = 0; row < from.rows; row += 2) {
        for (int64_t i = 0; i < from.columns; i += LANES) {
            Bits pairs = (Bits)vec_load_as(type, host_row(from, row), i) >> 16;
            if (row + 1 < from.rows)
                pairs |= (Bits)vec_load_as(type, host_row(from, row + 1), i);
            vec_store(host_floats(to, row / 2) + i,
                      vec_keep(vec_first_lanes(from.columns - i), (Vec)pairs));
        }
    }
}

/* They may be the same. */
static void pair_rows(Tensor to, Tensor from) {
    if (from.type == TYPE_BF16)
        pair_typed_rows(to, from, TYPE_BF16);
    else
        pair_typed_rows(to, from, TYPE_F32);
}

void factor_pack(Factor *factor, Tensor from, bool transposed, ElementType type) {
    factor->depth = transposed ? from.columns : from.rows;
    for (int64_t first = 0; first < factor->depth; first += factor->block_depth) {
        for (int64_t panel = 0; panel < factor->panels; panel++) {
            Tensor to = panel_at(factor, first, panel);
            int64_t start = panel_start(factor, panel);
            if (transposed) {
                for (int64_t row = 0; to.columns % LANES != 0 && row < to.rows; row++)
                    vec_store(host_floats(to, row) + to.columns / LANES * LANES, (Vec){0});
                tile_transpose(
                    to, tensor_columns(tensor_rows(from, start, to.columns), first, to.rows));
            } else {
                Tensor part = tensor_columns(tensor_rows(from, first, to.rows), start, to.columns);
                if (factor->method == METHOD_PAIRS && part.type == TYPE_BF16) {
                    pair_rows(to, part);
                    continue;
                }
                tile_copy(to, part);
            }
            if (type != TYPE_F32 && type != from.type)
                round_panel(to, type);
            if (factor->method == METHOD_PAIRS)
                pair_rows(to, to);
        }
    }
}

/* Multiplying */

/* A left factor whose element (i, k) is at data[i * row_step + k * step]. */
typedef struct {
    const float *data;
    int64_t row_step, step, depth;
} Left;

INLINE void dense_corner(float *const out[CORNER_ROWS], int64_t column,
                         const float *const left[CORNER_ROWS], int64_t depth, int64_t step,
                         PrefetchCursor *cursor, const float *panel, int64_t stride,
                         bool accumulate, int vectors, bool pairs) {
    Vec sums[CORNER_ROWS][CORNER_VECTORS];
    UNROLL
    for (int64_t i = 0; i < (int64_t)CORNER_ROWS * vectors; i++)
        sums[i / vectors][i % vectors] =
            accumulate ? vec_load(out[i / vectors] + column + i % vectors * LANES) : (Vec){0};
#pragma GCC unroll 2
    for (int64_t k = 0; k < depth * step; k += step, panel += stride) {
        prefetch_step(cursor);
        Vec right[CORNER_VECTORS];
        UNROLL
        for (int64_t v = 0; v < vectors; v++)
            right[v] = vec_load(panel + v * LANES);
        UNROLL
        for (int row = 0; row < CORNER_ROWS; row++) {
            Vec value = vec_all_bits(left[row] + k);
            UNROLL
            for (int v = 0; v < vectors; v++)
                sums[row][v] = pairs ? vec_dot_pairs(sums[row][v], value, right[v])
                                     : sums[row][v] + value * right[v];
        }
    }
    UNROLL
    for (int64_t i = 0; i < (int64_t)CORNER_ROWS * vectors; i++)
        vec_store(out[i / vectors] + column + i % vectors * LANES, sums[i / vectors][i % vectors]);
}

INLINE void dense_rows(Tensor out, Left left, Tensor panel, bool accumulate, Prefetch *prefetch,
                       bool pairs) {
    const int64_t vectors = divide_up(out.columns, LANES);
    PrefetchCursor cursor =
        prefetch_begin(prefetch, (double)(CORNER_ROWS * min_i64(vectors, CORNER_VECTORS)));
    for (int64_t first = 0; first < out.rows; first += CORNER_ROWS) {
        /* Past the end, the last row is done again with the same result. */
        const float *rows[CORNER_ROWS];
        float *to[CORNER_ROWS];
        UNROLL
        for (int i = 0; i < CORNER_ROWS; i++) {
            rows[i] = left.data + min_i64(first + i, out.rows - 1) * left.row_step;
            to[i] = host_floats(out, min_i64(first + i, out.rows - 1));
        }
        for (int64_t v = 0; v < vectors; v += CORNER_VECTORS)
            WITH_CONSTANT_COUNT(min_i64(vectors - v, CORNER_VECTORS), CORNER_VECTORS,
                                dense_corner(to, v * LANES, rows, left.depth, left.step, &cursor,
                                             host_floats(panel, 0) + v * LANES, panel.stride,
                                             accumulate, COUNT, pairs));
    }
    prefetch_end(prefetch, cursor);
}

static void dense_panel(Tensor out, Left left, Tensor panel, bool accumulate, Prefetch *prefetch) {
    dense_rows(out, left, panel, accumulate, prefetch, false);
}

static void pairs_panel(Tensor out, Left left, Tensor panel, bool accumulate, Prefetch *prefetch) {
    dense_rows(out, left, panel, accumulate, prefetch, true);
}

INLINE void lists_vectors(Tensor out, Left left, Lists lists, Tensor panel, bool accumulate,
                          Prefetch *prefetch, int vectors) {
    PrefetchCursor cursor = prefetch_begin(prefetch, LIST_RATE * vectors + LIST_COST);
    /* Each address is found a step early, so that its loads do not wait in their queue. */
    int64_t next = lists.indices[0];
    const float *next_right = host_floats(panel, next);
    for (int64_t row = 0, at = 0; row < out.rows; row++) {
        float *to = host_floats(out, row);
        const float *values = left.data + row * left.row_step;
        Vec sums[PANEL_VECTORS];
        UNROLL
        for (int64_t v = 0; v < vectors; v++)
            sums[v] = accumulate ? vec_load(to + v * LANES) : (Vec){0};
        for (int64_t end = lists.starts[row + 1]; at < end; at++) {
            prefetch_step(&cursor);
            int64_t k = next;
            const float *right = next_right;
            next = lists.indices[at + 1];
            next_right = opaque(host_floats(panel, next));
            UNROLL
            for (int64_t v = 0; v < vectors; v++)
                sums[v] += values[k * left.step] * vec_load(right + v * LANES);
        }
        UNROLL
        for (int64_t v = 0; v < vectors; v++)
            vec_store(to + v * LANES, sums[v]);
    }
    prefetch_end(prefetch, cursor);
}

static void lists_panel(Tensor out, Left left, Lists lists, Tensor panel, bool accumulate,
                        Prefetch *prefetch) {
    WITH_CONSTANT_COUNT(divide_up(out.columns, LANES), PANEL_VECTORS,
                        lists_vectors(out, left, lists, panel, accumulate, prefetch, COUNT));
}

/* A block of bf16 as half as many columns of pairs. */
static Tensor pair_columns(Tensor block, float *scratch) {
    Tensor pairs = tile_at(scratch, block.rows, divide_up(block.columns, 2));
    for (int64_t row = 0; row < block.rows; row++) {
        host_floats(pairs, row)[pairs.columns - 1] = 0;
        memcpy(host_row(pairs, row), host_row(block, row),
               (size_t)block.columns * sizeof(uint16_t));
    }
    return pairs;
}

/* As the method's loop takes it, in `scratch` unless it is that already. */
static Tensor load_block(Tensor block, bool flipped, Method method, float *scratch) {
    if (method == METHOD_PAIRS && !flipped)
        return pair_columns(block, scratch);
    Tensor tile = tile_at(scratch, block.rows, block.columns);
    if (method == METHOD_PAIRS) {
        pair_rows(tile, block);
        return tensor_rows(tile, 0, divide_up(block.rows, 2));
    }
    /* Lists of columns would crowd the rows as they lie into a few of the cache's sets. */
    if (block.type == TYPE_F32 && !(flipped && method == METHOD_LISTS))
        return block;
    tile_copy(tile, block);
    return tile;
}

static void multiply(Tensor out, Tensor left, bool flipped, const Factor *factor, bool accumulate,
                     Prefetch *prefetch, float *scratch) {
    for (int64_t first = 0; first < factor->depth;
         first += factor->block_depth, accumulate = true) {
        int64_t depth = min_i64(factor->block_depth, factor->depth - first);
        Tensor block = load_block((flipped ? tensor_rows : tensor_columns)(left, first, depth),
                                  flipped, factor->method, scratch);
        Lists lists = {0};
        if (factor->method == METHOD_LISTS)
            lists = (flipped ? lists_of_columns : lists_of_rows)(
                block, scratch + product_block_floats(out.rows, factor));
        Left rows = flipped ? (Left){block.data, 1, block.stride, block.rows}
                            : (Left){block.data, block.stride, 1, block.columns};
        for (int64_t index = 0; index < factor->panels; index++) {
            Tensor panel = panel_at(factor, first, index);
            Tensor part = tensor_columns(out, panel_start(factor, index), panel.columns);
            if (factor->method == METHOD_LISTS)
                lists_panel(part, rows, lists, panel, accumulate, prefetch);
            else if (factor->method == METHOD_PAIRS)
                pairs_panel(part, rows, panel, accumulate, prefetch);
            else
                dense_panel(part, rows, panel, accumulate, prefetch);
        }
    }
}

void product_add(Tensor out, Tensor left, const Factor *factor, bool accumulate, Prefetch *prefetch,
                 float *scratch) {
    multiply(out, left, false, factor, accumulate, prefetch, scratch);
}

void product_add_flipped(Tensor out, Tensor left, const Factor *factor, Prefetch *prefetch,
                         float *scratch) {
    multiply(out, left, true, factor, true, prefetch, scratch);
}
