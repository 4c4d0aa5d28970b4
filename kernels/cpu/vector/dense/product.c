#include "kernels/cpu/vector/dense/product.h"

#include <dnnl.h>

#include "kernels/cpu/cpu.h"

enum {
    PANEL_VECTORS = LANES == 16 ? 6 : 14,
    DENSE_PANEL_VECTORS = 4, /* narrow and so deep, which keeps sums in registers for longer */
    PANEL_FLOATS = 6 << 10,  /* three quarters of the smallest first cache */
    CORNER_ROWS = 6,
};

/* The loops below have not been timed against oneDNN's with AVX-512. */
static const Method FLOAT_METHOD = LANES == 16 ? METHOD_LIBRARY : METHOD_DENSE;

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
    Factor factor =
        factor_lay_out(depth, width, lists < dense || pairs ? PANEL_VECTORS : DENSE_PANEL_VECTORS);
    factor.method = lists < dense ? METHOD_LISTS : pairs ? METHOD_PAIRS : FLOAT_METHOD;
    factor.cost = (double)depth * fmin(lists, dense);
    if (factor.method == METHOD_LIBRARY) {
        factor.panels = 1;
        factor.block_depth = depth;
        factor.stride = round_up(width, LANES);
    }
    return factor;
}

static void round_panel(Tensor panel, ElementType type) {
    for (int64_t row = 0; row < panel.rows; row++)
        for (float *at = host_floats(panel, row); at < host_floats(panel, row) + panel.columns;
             at += LANES)
            vec_store(at, vec_widen(type, vec_narrow(type, vec_load(at))));
}

/* Row i receives rows 2i and 2i + 1, as pairs of bf16. */
static void pair_rows(Tensor panel) {
    for (int64_t row = 0; row < panel.rows; row += 2) {
        for (int64_t i = 0; i < panel.columns; i += LANES) {
            Bits pairs = (Bits)vec_load(host_floats(panel, row) + i) >> 16;
            if (row + 1 < panel.rows)
                pairs |= (Bits)vec_load(host_floats(panel, row + 1) + i) & 0xffff0000U;
            vec_store(host_floats(panel, row / 2) + i, (Vec)pairs);
        }
    }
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
                tile_copy(to, tensor_columns(tensor_rows(from, first, to.rows), start, to.columns));
            }
            if (type != TYPE_F32 && type != from.type)
                round_panel(to, type);
            if (factor->method == METHOD_PAIRS)
                pair_rows(to);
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
    Vec sums[CORNER_ROWS][2];
    UNROLL
    for (int64_t i = 0; i < (int64_t)CORNER_ROWS * vectors; i++)
        sums[i / vectors][i % vectors] =
            accumulate ? vec_load(out[i / vectors] + column + i % vectors * LANES) : (Vec){0};
#pragma GCC unroll 2
    for (int64_t k = 0; k < depth * step; k += step, panel += stride) {
        prefetch_step(cursor);
        Vec right[2] = {vec_load(panel), vec_load(panel + (int64_t)(vectors - 1) * LANES)};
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
    PrefetchCursor cursor = prefetch_begin(prefetch, CORNER_ROWS * (out.columns > LANES ? 2 : 1));
    for (int64_t first = 0; first < out.rows; first += CORNER_ROWS) {
        /* Past the end, the last row is done again with the same result. */
        const float *rows[CORNER_ROWS];
        float *to[CORNER_ROWS];
        UNROLL
        for (int i = 0; i < CORNER_ROWS; i++) {
            rows[i] = left.data + min_i64(first + i, out.rows - 1) * left.row_step;
            to[i] = host_floats(out, min_i64(first + i, out.rows - 1));
        }
        for (int64_t column = 0; column < out.columns; column += (int64_t)2 * LANES) {
            const float *right = host_floats(panel, 0) + column;
            if (column + LANES < out.columns)
                dense_corner(to, column, rows, left.depth, left.step, &cursor, right, panel.stride,
                             accumulate, 2, pairs);
            else
                dense_corner(to, column, rows, left.depth, left.step, &cursor, right, panel.stride,
                             accumulate, 1, pairs);
        }
    }
    prefetch_end(prefetch, cursor);
}

static void dense_panel(Tensor out, Left left, Tensor panel, bool accumulate, Prefetch *prefetch) {
    dense_rows(out, left, panel, accumulate, prefetch, false);
}

static void pairs_panel(Tensor out, Left left, Tensor panel, bool accumulate, Prefetch *prefetch) {
    dense_rows(out, left, panel, accumulate, prefetch, true);
}

/* The same numbers as pairs of bf16, in half as many columns. */
static Tensor pair_columns(Tensor left, float *scratch) {
    Tensor pairs = tensor_packed(TYPE_F32, left.rows, divide_up(left.columns, 2));
    pairs.data = scratch;
    for (int64_t row = 0; row < left.rows; row++)
        for (int64_t i = 0; i < left.columns; i += LANES)
            vec_store_as(
                TYPE_BF16, host_floats(pairs, row), i,
                vec_keep(vec_first_lanes(left.columns - i), vec_load(host_floats(left, row) + i)),
                LANES);
    return pairs;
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

/* out = a * b, or out += a * b, on the calling thread. No dimension is 0. */
static void sgemm(Tensor out, Tensor a, Tensor b, bool accumulate) {
    dnnl_status_t status =
        dnnl_sgemm('N', 'N', out.rows, out.columns, a.columns, 1, a.data, a.stride, b.data,
                   b.stride, accumulate ? 1 : 0, out.data, out.stride);
    if (status != dnnl_success)
        error_fatal("oneDNN failed a matrix product with status %d%s", (int)status,
                    status == dnnl_out_of_memory ? ": out of memory" : "");
}

void product_add(Tensor out, Tensor left, const Factor *factor, bool accumulate, Prefetch *prefetch,
                 float *scratch) {
    if (factor->method == METHOD_LIBRARY) {
        sgemm(out, left, panel_at(factor, 0, 0), accumulate);
        return;
    }
    for (int64_t first = 0; first < factor->depth;
         first += factor->block_depth, accumulate = true) {
        Tensor block =
            tensor_columns(left, first, min_i64(factor->block_depth, factor->depth - first));
        Lists lists = {0};
        if (factor->method == METHOD_LISTS)
            lists = lists_of_rows(block, scratch);
        if (factor->method == METHOD_PAIRS)
            block = pair_columns(block, scratch);
        Left rows = {block.data, block.stride, 1, block.columns};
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

void product_add_flipped(Tensor out, Tensor left, const Factor *factor, Prefetch *prefetch,
                         float *scratch) {
    for (int64_t first = 0; first < factor->depth; first += factor->block_depth) {
        Tensor block =
            tensor_rows(left, first, min_i64(factor->block_depth, factor->depth - first));
        Lists lists =
            factor->method == METHOD_LISTS ? lists_of_columns(block, scratch) : (Lists){0};
        Left columns = {block.data, 1, block.stride, block.rows};
        for (int64_t index = 0; index < factor->panels; index++) {
            Tensor panel = panel_at(factor, first, index);
            Tensor part = tensor_columns(out, panel_start(factor, index), panel.columns);
            if (factor->method == METHOD_LISTS)
                lists_panel(part, columns, lists, panel, true, prefetch);
            else
                dense_panel(part, columns, panel, true, prefetch);
        }
    }
}
