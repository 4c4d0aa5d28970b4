/* Max aggregation. Both passes hold some columns of one row in registers while its entries go by.
 * For high degrees they gather from panels, as spmm.c does. One thread takes a whole row, so the
 * bits do not depend on the threads. */
#include <omp.h>

#include "kernels/cpu/scratch.h"
#include "kernels/cpu/vector/kernels.h"
#include "kernels/cpu/vector/sparse/gather.h"

enum { TILE_ROWS = 16, MOST_VECTORS = REGISTERS / 4, PACKED_AHEAD = 32 };

typedef struct {
    const Sparse *matrix;
    Tensor gathered[2]; /* the input; or the maxima and the shares */
    int count;          /* of those */
    int64_t column;     /* of the output, at which they start */
    int64_t ahead;      /* the entries by which prefetches lead */
    Poll poll;
    const Maxima *maxima; /* in the forward pass; the rest is for the other */
    Tensor out, input;
    const Epilogue *epilogue;
} Walk;

/* The constants of a loop. */
typedef struct {
    ElementType type;
    int vectors;
    bool counts;
} Variant;

/* One tensor's rows, from a column on. */
typedef struct {
    const char *start;
    int64_t row_bytes;
} Columns;

INLINE Columns columns_of(Tensor tensor, int64_t column) {
    return (Columns){tensor_address(tensor, 0, column), tensor_row_bytes(tensor)};
}

/* Returns the entry's row, and asks for that of a later one. */
INLINE const void *row_of_entry(Columns columns, const int32_t *index, int64_t ahead,
                                Variant variant) {
    const char *soon = columns.start + index[ahead] * columns.row_bytes;
    UNROLL
    for (int64_t line = 0; line < type_size(variant.type) * variant.vectors * LANES; line += 64)
        __builtin_prefetch(soon + line);
    return opaque(columns.start + *index * columns.row_bytes);
}

INLINE int64_t lead_for(const Walk *walk, int64_t end_row) {
    const Sparse *matrix = walk->matrix;
    return min_i64(walk->ahead, sparse_entries(matrix) - matrix->offsets[end_row]);
}

INLINE Mask count_tie(Mask ties, Vec value, Vec largest) {
#if defined(__AVX512F__)
    __m512i kept =
        _mm512_maskz_mov_epi32(_mm512_cmp_ps_mask(value, largest, _CMP_NGT_UQ), (__m512i)ties);
    return (Mask)_mm512_mask_add_epi32(kept, _mm512_cmp_ps_mask(value, largest, _CMP_GE_OQ), kept,
                                       _mm512_set1_epi32(1));
#else
    return (ties & ~(value > largest)) - (value >= largest);
#endif
}

INLINE Vec add_if_equal(Vec sum, Vec share, Vec one, Vec other) {
#if defined(__AVX512F__)
    return _mm512_mask_add_ps(sum, _mm512_cmp_ps_mask(one, other, _CMP_EQ_OQ), sum, share);
#else
    return sum + vec_keep(one == other, share);
#endif
}

/* The tiles hold the earlier turns' results, if there were any. */
INLINE void find_columns(Tensor values, Tensor ties, int64_t first, int64_t column,
                         const Walk *walk, Variant variant) {
    const int64_t *offsets = walk->matrix->offsets + first;
    const int64_t ahead = lead_for(walk, first + values.rows);
    const int32_t *indices = walk->matrix->indices;
    const Columns input = columns_of(walk->gathered[0], column);
    const bool is_first = walk->maxima->is_first, is_last = walk->maxima->is_last;
    for (int64_t row = 0; row < values.rows; row++) {
        float *value_row = host_floats(values, row) + column,
              *tie_row = host_floats(ties, row) + column;
        Vec largest[MOST_VECTORS];
        Mask counts[MOST_VECTORS];
        UNROLL
        for (int64_t v = 0; v < variant.vectors; v++) {
            largest[v] = is_first ? vec_all(-INFINITY) : vec_load(value_row + v * LANES);
            counts[v] = is_first || !variant.counts
                            ? (Mask){0}
                            : __builtin_convertvector(vec_load(tie_row + v * LANES), Mask);
        }
        for (int64_t at = offsets[row], end = offsets[row + 1]; at < end; at++) {
            const void *source = row_of_entry(input, indices + at, ahead, variant);
            UNROLL
            for (int64_t v = 0; v < variant.vectors; v++) {
                Vec value = vec_held(vec_load_as(variant.type, source, v * LANES));
                if (variant.counts)
                    counts[v] = count_tie(counts[v], value, largest[v]);
                largest[v] = vec_max(value, largest[v]);
            }
        }
        UNROLL
        for (int64_t v = 0; v < variant.vectors; v++) {
            if (is_last) {
                largest[v] = vec_keep(largest[v] > -INFINITY, largest[v]);
                counts[v] -= largest[v] == 0;
            }
            vec_store(value_row + v * LANES, largest[v]);
            if (variant.counts)
                vec_store(tie_row + v * LANES, __builtin_convertvector(counts[v], Vec));
        }
    }
}

INLINE void sum_columns(Tensor sums, int64_t first, int64_t column, const Walk *walk,
                        Variant variant) {
    const int64_t *offsets = walk->matrix->offsets + first;
    const int64_t ahead = lead_for(walk, first + sums.rows);
    const int32_t *indices = walk->matrix->indices;
    const Columns maxima = columns_of(walk->gathered[0], column),
                  shares = columns_of(walk->gathered[1], column);
    for (int64_t row = 0; row < sums.rows; row++) {
        const void *input = tensor_address(walk->input, first + row, walk->column + column);
        Vec own[MOST_VECTORS], sum[MOST_VECTORS];
        UNROLL
        for (int64_t v = 0; v < variant.vectors; v++) {
            own[v] = vec_load_as(variant.type, input, v * LANES);
            sum[v] = (Vec){0};
        }
        for (int64_t at = offsets[row], end = offsets[row + 1]; at < end; at++) {
            const void *maximum = row_of_entry(maxima, indices + at, ahead, variant),
                       *share = row_of_entry(shares, indices + at, ahead, variant);
            UNROLL
            for (int64_t v = 0; v < variant.vectors; v++)
                sum[v] = add_if_equal(sum[v], vec_load_as(variant.type, share, v * LANES), own[v],
                                      vec_load_as(variant.type, maximum, v * LANES));
        }
        UNROLL
        for (int64_t v = 0; v < variant.vectors; v++)
            vec_store(host_floats(sums, row) + column + v * LANES, sum[v]);
    }
}

INLINE void walk_columns(const Tensor *tiles, int64_t first, int64_t column, const Walk *walk,
                         ElementType type, int vectors) {
    if (walk->maxima == NULL)
        sum_columns(tiles[0], first, column, walk, (Variant){type, vectors, false});
    else if (tensor_present(walk->maxima->ties))
        find_columns(tiles[0], tiles[1], first, column, walk, (Variant){type, vectors, true});
    else
        find_columns(tiles[0], tiles[1], first, column, walk, (Variant){type, vectors, false});
}

static void walk_tile(const Tensor *tiles, int64_t first, const Walk *walk) {
    for (int64_t column = 0; column < tiles->columns; column += (int64_t)MOST_VECTORS * LANES) {
        int64_t vectors = min_i64(divide_up(tiles->columns - column, LANES), MOST_VECTORS);
        WITH_CONSTANT_COUNT(
            vectors, MOST_VECTORS,
            WITH_CONSTANT_TYPE(walk->gathered->type,
                               walk_columns(tiles, first, column, walk, TYPE, COUNT)));
    }
}

static void do_rows(const Walk *walk, int64_t first, int64_t rows, float *scratch) {
    int64_t columns = walk->gathered->columns;
    const Tensor tiles[] = {tile_at(scratch, rows, columns),
                            tile_at(scratch + tile_floats(rows, columns), rows, columns)};
    if (walk->maxima == NULL) {
        walk_tile(tiles, first, walk);
        tile_epilogue_columns(walk->out, first, walk->column, tiles[0], walk->epilogue);
        return;
    }
    const Tensor results[] = {walk->maxima->values, walk->maxima->ties};
    int count = 1 + tensor_present(results[1]);
    for (int i = 0; i < count && !walk->maxima->is_first; i++)
        tile_copy(tiles[i],
                  tensor_columns(tensor_rows(results[i], first, rows), walk->column, columns));
    walk_tile(tiles, first, walk);
    for (int i = 0; i < count; i++)
        tile_epilogue_columns(results[i], first, walk->column, tiles[i], &PLAIN_EPILOGUE);
}

/* All threads call it. */
static void sweep(Walk walk, const Team *team) {
    Tensor together = *walk.gathered; /* what one entry reads in one loop */
    together.columns = walk.count * min_i64(together.columns, (int64_t)MOST_VECTORS * LANES);
    walk.ahead = gather_start(walk.matrix, together, false).ahead;
    float *scratch = team_scratch(team, omp_get_thread_num());
#pragma omp for schedule(dynamic, team_run(team, sparse_strips(walk.matrix)))
    for (int64_t turn = 0; turn < sparse_strips(walk.matrix); turn++) {
        Strip strip = sparse_strip(walk.matrix, turn);
        for (int64_t first = strip.first; first < strip.end; first += TILE_ROWS)
            do_rows(&walk, first, min_i64(TILE_ROWS, strip.end - first), scratch);
        team_poll(walk.poll);
    }
}

/* Of each tensor that is gathered. Together they fill a panel's row. */
static int64_t panel_columns(const Walk *walk) {
    return PANEL_COLUMNS * type_size(TYPE_F32) / type_size(walk->gathered->type) / walk->count;
}

/* All threads call it. */
static Walk pack_panel(const Walk *whole, int64_t column, void *memory) {
    Walk walk = *whole;
    int64_t step = panel_columns(whole), size = type_size(whole->gathered->type);
    int64_t columns = min_i64(step, whole->gathered->columns - column), rows = walk.gathered->rows;
    walk.column = column;
    for (int i = 0; i < walk.count; i++) {
        walk.gathered[i].data = (char *)memory + i * step * size;
        walk.gathered[i].columns = columns;
        walk.gathered[i].stride = step * walk.count;
    }
#pragma omp for
    for (int64_t row = 0; row < rows; row++) {
        for (int i = 0; i < walk.count; i++) {
            const char *from = tensor_address(whole->gathered[i], row, column),
                       *soon = tensor_address(whole->gathered[i],
                                              min_i64(row + PACKED_AHEAD, rows - 1), column);
            char *to = host_row(walk.gathered[i], row);
            for (int64_t byte = 0; byte < columns * size; byte += 64) {
                __builtin_prefetch(soon + byte);
                memcpy(to + byte, from + byte, 64);
            }
        }
    }
    return walk;
}

static void run(const Walk *walk) {
    const Sparse *matrix = walk->matrix;
    Tensor gathered = *walk->gathered;
    bool by_panels = gathered.rows > 0 && cpu_gathers_panels(matrix, gathered);
    Team team = team_gather_sharing((sparse_entries(matrix) + matrix->rows) * gathered.columns / 2,
                                    2 * tile_floats(TILE_ROWS, gathered.columns),
                                    by_panels ? gathered.rows * PANEL_COLUMNS : 0);
#pragma omp parallel num_threads(team.threads)
    {
        if (!by_panels)
            sweep(*walk, &team);
        for (int64_t column = 0; by_panels && column < gathered.columns;
             column += panel_columns(walk))
            sweep(pack_panel(walk, column, team.shared), &team);
    }
}

void cpu_maxima(const Maxima *maxima, const Sparse *matrix, Tensor input, Poll poll) {
    run(&(Walk){.matrix = matrix, .gathered = {input}, .count = 1, .poll = poll, .maxima = maxima});
}

void cpu_maxima_backward(Tensor out, const Sparse *transpose, Tensor input,
                         const MaximaGradient *gradient, const Epilogue *epilogue, Poll poll) {
    run(&(Walk){.matrix = transpose,
                .gathered = {gradient->maxima, gradient->shares},
                .count = 2,
                .poll = poll,
                .out = out,
                .input = input,
                .epilogue = epilogue});
}

INLINE void divide_row(Tensor rows, Tensor divisors, int64_t row, ElementType type) {
    void *values = host_row(rows, row);
    const void *by = host_row(divisors, row);
    for (int64_t column = 0; column < rows.columns; column += LANES)
        vec_store_as(type, values, column,
                     vec_load_as(type, values, column) / vec_load_as(divisors.type, by, column),
                     rows.columns - column);
}

void cpu_divide(Tensor rows, Tensor divisors) {
    Team team = team_gather(rows.rows * rows.columns, 0);
#pragma omp parallel for num_threads(team.threads)
    for (int64_t row = 0; row < rows.rows; row++)
        WITH_CONSTANT_TYPE(rows.type, divide_row(rows, divisors, row, TYPE));
}
