/* A run's weighted sums, in registers, a panel of columns at a time.
 *
 * The backward pass needs only weighted sums of the edges' dot products. So it keeps those lane by
 * lane, and sums across the lanes once for each row. Only edge features need each edge's own. */
#include "kernels/cpu/vector/attention/run.h"

enum { PANEL_VECTORS = 8, EDGES_AHEAD = 32, ROWS_AHEAD = 4 };
enum { PLAIN, SLOPED };

/* The constants of a loop. A panel has so many vectors of each of so many heads. */
typedef struct {
    ElementType type;
    AttentionPass pass;
    int heads, vectors;
} Panel;

/* A panel starts at column `done` of the group's head `head`. */
typedef struct {
    Run *run;
    Tensor sums, near;
    int64_t width, head, done;
    bool adds; /* to the products of the heads' later columns */
} Gather;

/* What a panel has summed for one row. Its heads' products with the near row are lane by lane. */
typedef struct {
    Vec rows[PANEL_VECTORS];
    Vec products[2][QUAD];
    Quad total;
} Sums;

/* To the second cache, which measures faster than the first. */
INLINE void prefetch_panel(const void *start, ElementType type, Panel panel) {
    const int64_t bytes = type_size(type) * panel.heads * panel.vectors * LANES;
    UNROLL
    for (int64_t line = 0; line < bytes; line += 64)
        __builtin_prefetch((const char *)start + line, 0, 2);
}

/* `last` has the lanes of a head's last vector. */
INLINE void add_edge(Sums *sums, float *weights, const void *far, const Vec *near, int64_t width,
                     Mask last, bool keeps_dots, Panel panel) {
    sums->total += quad_load(weights + (int64_t)EDGE_TERM * RUN_EDGE_FLOATS);
    UNROLL
    for (int h = 0; h < panel.heads; h++) {
        const void *head = opaque((const char *)far + h * width * type_size(panel.type));
        Vec product = {0};
        UNROLL
        for (int v = panel.vectors - 1; v >= 0; v--) {
            int i = h * panel.vectors + v;
            Vec value = vec_load_as(panel.type, head, (int64_t)v * LANES);
            if (panel.pass == BY_SOURCE)
                value = vec_held(value);
            if (panel.pass != BY_TARGET)
                sums->rows[i] += weights[h] * value;
            if (panel.pass != FORWARD)
                product = v == panel.vectors - 1 ? vec_keep(last, near[i] * value)
                                                 : product + near[i] * value;
        }
        if (panel.pass == BY_TARGET)
            sums->products[PLAIN][h] += weights[h] * product;
        if (panel.pass != FORWARD)
            sums->products[SLOPED][h] += weights[EDGE_SLOPED * RUN_EDGE_FLOATS + h] * product;
        if (panel.pass == BY_SOURCE && __builtin_expect(keeps_dots, false))
            weights[EDGE_FEATURES * RUN_EDGE_FLOATS + h] += vec_sum(product);
    }
}

INLINE void store_products(Vec *to, const Vec *products, bool adds, Panel panel) {
    UNROLL
    for (int h = 0; h < panel.heads; h++)
        to[h] = panel.heads == 1 && adds ? to[h] + products[h] : products[h];
}

/* In whole vectors, so that each head overwrites what the one before spilled. */
INLINE void store_rows(float *to, const Sums *sums, int64_t width, Panel panel) {
    /* A total is at least 1, unless the row has no edge. */
    Quad inverse = 1 / quad_max(quad_all(1), sums->total);
    UNROLL
    for (int i = 0; i < panel.heads * panel.vectors; i++) {
        int h = i / panel.vectors, v = i % panel.vectors;
        vec_store(to + h * width + (int64_t)v * LANES,
                  panel.pass == FORWARD ? sums->rows[i] * inverse[h] : sums->rows[i]);
    }
}

INLINE void gather_panel(const Gather *given, Panel panel) {
    const Gather gather = *given;
    Run *run = gather.run;
    const int64_t column = (run->head + gather.head) * gather.width + gather.done;
    const int64_t stride = panel.heads > 1 ? QUAD : run->stride, rows = run->rows;
    const int64_t far_bytes = tensor_row_bytes(run->far), ahead = run_ahead(run, EDGES_AHEAD);
    const char *far = tensor_address(run->far, 0, column);
    const int32_t *indices = run->edges->indices + run->begin, *index = indices;
    float *weights = run->of_edges[EDGE_WEIGHT] + gather.head;
    const bool keeps_dots = run->edge_vectors != NULL;
    const Mask last =
        vec_first_lanes(gather.width - gather.done - (int64_t)(panel.vectors - 1) * LANES);
    for (int64_t row = 0; row < rows; row++) {
        Sums sums;
        Vec near[PANEL_VECTORS];
        const float *own = panel.pass != FORWARD ? host_floats(gather.near, row) + column : NULL;
        UNROLL
        for (int i = 0; i < panel.heads * panel.vectors; i++) {
            int h = i / panel.vectors, v = i % panel.vectors;
            sums.rows[i] = sums.products[PLAIN][h] = sums.products[SLOPED][h] = (Vec){0};
            if (panel.pass != FORWARD)
                near[i] = vec_load(own + h * gather.width + (int64_t)v * LANES);
        }
        sums.total = (Quad){0};
        /* The gathers leave the processor's own prefetcher no room for rows read in turn. */
        if (panel.pass != FORWARD)
            prefetch_panel(own + ROWS_AHEAD * gather.near.stride, TYPE_F32, panel);
        for (const int32_t *end = indices + run->bounds[row + 1]; index < end; index++) {
            prefetch_panel(far + index[ahead] * far_bytes, panel.type, panel);
            add_edge(&sums, weights, opaque(far + *index * far_bytes), near, gather.width, last,
                     keeps_dots, panel);
            weights += stride;
        }
        const int64_t at = row * stride + gather.head;
        if (gather.head == 0)
            quad_store(run->totals + at, sums.total);
        if (panel.pass != FORWARD)
            store_products(run->products[SLOPED] + at, sums.products[SLOPED], gather.adds, panel);
        if (panel.pass == BY_TARGET)
            store_products(run->products[PLAIN] + at, sums.products[PLAIN], gather.adds, panel);
        else
            store_rows(host_floats(gather.sums, row) + column, &sums, gather.width, panel);
    }
}

/* As many heads at a time as the registers hold, and then the rest one by one. */
INLINE void gather_heads(Gather *gather, ElementType type, AttentionPass pass, int vectors) {
    const int together = heads_together(vectors, PANEL_VECTORS);
    const int64_t heads = gather->run->heads;
    gather->head = 0;
    if (together > 1 && gather->width <= (int64_t)vectors * LANES)
        for (; gather->head + together <= heads; gather->head += together)
            gather_panel(gather, (Panel){type, pass, together, vectors});
    for (; gather->head < heads; gather->head++)
        gather_panel(gather, (Panel){type, pass, 1, vectors});
}

INLINE void gather_vectors(Gather *gather, ElementType type, int64_t vectors) {
    if (gather->run->pass == FORWARD)
        WITH_CONSTANT_COUNT(vectors, PANEL_VECTORS, gather_heads(gather, type, FORWARD, COUNT));
    else if (gather->run->pass == BY_TARGET)
        WITH_CONSTANT_COUNT(vectors, PANEL_VECTORS, gather_heads(gather, type, BY_TARGET, COUNT));
    else
        WITH_CONSTANT_COUNT(vectors, PANEL_VECTORS, gather_heads(gather, type, BY_SOURCE, COUNT));
}

static void sum_lanes(float *dots, const Vec *products, int64_t count) {
    for (int64_t at = 0; at < count; at += QUAD)
        quad_store(dots + at,
                   vec_sums(products[at], products[at + 1], products[at + 2], products[at + 3]));
}

void run_gather(Run *run, Tensor sums, Tensor near) {
    Gather gather = {run, sums, near, .width = head_width(run->attention)};
    const int64_t vectors = divide_up(gather.width, LANES),
                  each = divide_up(vectors, divide_up(vectors, PANEL_VECTORS));
    if (run->pass == BY_SOURCE && run->edge_vectors != NULL)
        memset(run->of_edges[EDGE_FEATURES], 0, (size_t)(run->count * run->stride) * sizeof(float));
    /* The last columns of wide heads come first, as they may spill into the next head. */
    for (int64_t done = (vectors - 1) / each * each; done >= 0; done -= each) {
        gather.done = done * LANES;
        WITH_CONSTANT_TYPE(run->far.type,
                           gather_vectors(&gather, TYPE, min_i64(vectors - done, each)));
        gather.adds = true;
    }
    if (run->pass != FORWARD)
        sum_lanes(run->sloped_dots, run->products[SLOPED], run->rows * run->stride);
    if (run->pass == BY_TARGET)
        sum_lanes(run->dots, run->products[PLAIN], run->rows * run->stride);
}
