#include "kernels/cpu/vector/dense/fused.h"

/* Sums and weights both stay in registers, and a panel of a tile in the first cache. */
enum { PANEL_VECTORS = LANES == 16 ? 4 : 6 };

/* Costs, as in product.c: of looking at an element, of a vector's two multiplications, and of each
 * nonzero apart from those. */
static const double SCAN_COST = 1, RATE = 2.6, NONZERO_COST = 6;

Factor factor_plan_fused(int64_t depth, int64_t width, double share) {
    Factor factor = factor_lay_out(depth, width, PANEL_VECTORS);
    factor.block_depth = depth;
    factor.method = METHOD_LISTS;
    factor.cost = (double)depth * share * RATE * (double)divide_up(width, LANES);
    return factor;
}

double fused_cost(int64_t depth, double share) {
    return (double)depth * (SCAN_COST + share * NONZERO_COST);
}

/* Some columns of the left factor, against one panel. */
typedef struct {
    Tensor left, sums, weights;
    Lists lists; /* of the left's columns */
    const float *right;
    Vec *dots; /* for each listed element: its sums so far, lane by lane */
} FusedPanel;

/* Each row of the right factor is loaded once for both products. The last panel leaves the dot
 * products in the place of the left factor's elements. */
INLINE void fused_vectors(const FusedPanel *panel, Prefetch *prefetch, bool first, bool last,
                          int vectors) {
    const FusedPanel job = *panel;
    PrefetchCursor cursor = prefetch_begin(prefetch, RATE * vectors);
    for (int64_t k = 0, at = 0; k < job.sums.rows; k++) {
        float *to = host_floats(job.sums, k), *column = host_floats(job.left, 0) + k;
        Vec sums[PANEL_VECTORS], weights[PANEL_VECTORS];
        UNROLL
        for (int64_t v = 0; v < vectors; v++) {
            sums[v] = vec_load(to + v * LANES);
            weights[v] = vec_load(host_floats(job.weights, k) + v * LANES);
        }
        for (int64_t end = job.lists.starts[k + 1]; at < end; at++) {
            prefetch_step(&cursor);
            int64_t row = job.lists.indices[at];
            const float *right = opaque(job.right + row * vectors * LANES);
            Vec value = vec_all(column[row * job.left.stride]),
                dot = first ? (Vec){0} : job.dots[at];
            UNROLL
            for (int64_t v = 0; v < vectors; v++) {
                Vec part = vec_held(vec_load(right + v * LANES));
                sums[v] += value * part;
                dot += weights[v] * part;
            }
            if (last)
                column[row * job.left.stride] = vec_sum(dot);
            else
                job.dots[at] = dot;
        }
        UNROLL
        for (int64_t v = 0; v < vectors; v++)
            vec_store(to + v * LANES, sums[v]);
    }
    prefetch_end(prefetch, cursor);
}

INLINE void fused_variant(const FusedPanel *panel, Prefetch *prefetch, bool first, bool last) {
    WITH_CONSTANT_COUNT(divide_up(panel->sums.columns, LANES), PANEL_VECTORS,
                        fused_vectors(panel, prefetch, first, last, COUNT));
}

static void fused_panel(const FusedPanel *panel, Prefetch *prefetch, bool first, bool last) {
    if (first && last)
        fused_variant(panel, prefetch, true, true);
    else if (first)
        fused_variant(panel, prefetch, true, false);
    else if (last)
        fused_variant(panel, prefetch, false, true);
    else
        fused_variant(panel, prefetch, false, false);
}

/* A panel of the right factor's columns, with its rows back to back. */
static Tensor right_panel(const FusedTerm *term, int64_t rows, int64_t index) {
    int64_t start = panel_start(term->weight, index);
    int64_t columns = panel_start(term->weight, index + 1) - start;
    return (Tensor){.data = term->packed + rows * start,
                    .rows = rows,
                    .columns = columns,
                    .stride = round_up(columns, LANES)};
}

static void pack_right(const FusedTerm *term, int64_t rows) {
    for (int64_t index = 0; index < term->weight->panels; index++) {
        Tensor panel = right_panel(term, rows, index);
        tile_copy(panel,
                  tensor_columns(term->right, panel_start(term->weight, index), panel.columns));
        memset(host_floats(panel, term->right.rows), 0,
               (size_t)((rows - term->right.rows) * tensor_row_bytes(panel)));
    }
}

void product_fused(Tensor left, const FusedTerm *terms, int count, Prefetch *prefetch,
                   float *scratch) {
    for (int i = 0; i < count; i++)
        pack_right(&terms[i], left.rows);
    for (int64_t first = 0; first < left.columns; first += FUSED_COLUMNS) {
        int64_t columns = min_i64(FUSED_COLUMNS, left.columns - first);
        FusedPanel panel = {.left = tensor_columns(left, first, columns), .dots = (Vec *)scratch};
        panel.lists = lists_of_columns(panel.left, scratch + left.rows * FUSED_COLUMNS * LANES);
        for (int i = 0; i < count; i++) {
            const Factor *weight = terms[i].weight;
            for (int64_t index = 0; index < weight->panels; index++) {
                panel.weights = tensor_rows(panel_at(weight, 0, index), first, columns);
                panel.sums = tensor_columns(tensor_rows(terms[i].sums, first, columns),
                                            panel_start(weight, index), panel.weights.columns);
                panel.right = right_panel(&terms[i], left.rows, index).data;
                fused_panel(&panel, prefetch, i == 0 && index == 0,
                            i == count - 1 && index == weight->panels - 1);
            }
        }
    }
}
