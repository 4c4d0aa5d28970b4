/* Max aggregation. Both passes hold some columns of one row in registers while its entries go by.
 * For high degrees they gather from panels, as spmm.c does. winners.h has another backward
 * pass. */
#include <omp.h>

#include "kernels/cpu/scratch.h"
#include "kernels/cpu/vector/kernels.h"
#include "kernels/cpu/vector/sparse/gather.h"
#include "kernels/cpu/vector/sparse/winners.h"

enum { TILE_ROWS = 16, MOST_VECTORS = REGISTERS / 4, PACKED_AHEAD = 32 };

typedef struct {
    const Sparse *matrix;
    Tensor gathered[2]; /* the input; or the maxima and the shares */
    int count;          /* of those */
    int64_t column;     /* of the output, at which they start */
    int64_t ahead;      /* the entries by which prefetches lead */
    bool takes_notes;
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

/* A tally is the sum of the marks of the entries that reach the maximum. An entry's mark is 1, and
 * where notes are taken it has the entry's place above these bits. */
enum { COUNT_BITS = 16 };

INLINE Bits add_mark(Bits tally, Bits mark, Vec value, Vec largest) {
#if defined(__AVX512F__)
    __m512i kept =
        _mm512_maskz_mov_epi32(_mm512_cmp_ps_mask(value, largest, _CMP_NGT_UQ), (__m512i)tally);
    return (Bits)_mm512_mask_add_epi32(kept, _mm512_cmp_ps_mask(value, largest, _CMP_GE_OQ), kept,
                                       (__m512i)mark);
#else
    return (tally & ~(Bits)(value > largest)) + (mark & (Bits)(value >= largest));
#endif
}

INLINE Vec ties_as_count(Vec ties) {
    return vec_select(ties < 0, vec_all(1), ties);
}

/* A turn's own ties, from tallies with places. */
static Vec noted_ties(Bits tally, const int32_t *sources, const Maxima *maxima) {
    Mask count = (Mask)(tally & ((1 << COUNT_BITS) - 1)), is_alone = count == 1;
    Mask places = (Mask)(tally >> COUNT_BITS) & is_alone, winners = {0};
    UNROLL
    for (int lane = 0; lane < LANES; lane++)
        winners[lane] = sources[places[lane]];
    return vec_select(is_alone, vec_from_integers(first_note(maxima) - winners),
                      vec_from_integers(count));
}

INLINE Vec join_ties(Vec one, Vec other) {
    return vec_select(one == 0, other,
                      vec_select(other == 0, one, ties_as_count(one) + ties_as_count(other)));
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
    const Maxima maxima = *walk->maxima;
    for (int64_t row = 0; row < values.rows; row++) {
        float *value_row = host_floats(values, row) + column,
              *tie_row = host_floats(ties, row) + column;
        Vec largest[MOST_VECTORS];
        Bits tallies[MOST_VECTORS], mark = (Bits){0} + 1;
        UNROLL
        for (int64_t v = 0; v < variant.vectors; v++) {
            largest[v] = maxima.is_first ? vec_all(-INFINITY) : vec_load(value_row + v * LANES);
            tallies[v] = (Bits){0};
        }
        const int64_t end = offsets[row + 1], count = end - offsets[row];
        const bool notes = variant.type == TYPE_F32 && variant.counts && walk->takes_notes &&
                           count > 0 && count < 1 << COUNT_BITS;
        const Bits mark_step = (Bits){0} + ((uint32_t)notes << COUNT_BITS);
        for (int64_t at = offsets[row]; at < end; at++, mark += mark_step) {
            const void *source = row_of_entry(input, indices + at, ahead, variant);
            UNROLL
            for (int64_t v = 0; v < variant.vectors; v++) {
                Vec value = vec_held(vec_load_as(variant.type, source, v * LANES));
                if (variant.counts)
                    tallies[v] = add_mark(tallies[v], mark, value, largest[v]);
                largest[v] = vec_max(value, largest[v]);
            }
        }
        UNROLL
        for (int64_t v = 0; v < variant.vectors; v++) {
            Vec tied = notes ? noted_ties(tallies[v], indices + offsets[row], &maxima)
                             : vec_from_integers((Mask)tallies[v]);
            if (variant.counts && !maxima.is_first)
                tied = join_ties(tied, vec_keep(largest[v] == vec_load(value_row + v * LANES),
                                                vec_load(tie_row + v * LANES)));
            if (maxima.is_last) {
                largest[v] = vec_keep(largest[v] > -INFINITY, largest[v]);
                tied = vec_select(largest[v] == 0, ties_as_count(tied) + 1, tied);
            }
            vec_store(value_row + v * LANES, largest[v]);
            if (variant.counts)
                vec_store(tie_row + v * LANES, tied);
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
    for (int i = 0; i < count && columns < results[i].columns; i++)
        prefetch_columns(results[i], first, rows, walk->column, columns);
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
    run(&(Walk){.matrix = matrix,
                .gathered = {input},
                .count = 1,
                .takes_notes = takes_notes(maxima, matrix),
                .poll = poll,
                .maxima = maxima});
}

void cpu_maxima_backward(Tensor out, const SparsePair *edges, Tensor input,
                         const MaximaGradient *gradient, const Epilogue *epilogue, Poll poll) {
    if (winners_scatter(out, &edges->forward, input, gradient, epilogue, poll))
        return;
    run(&(Walk){.matrix = &edges->backward,
                .gathered = {gradient->maxima.values, gradient->shares},
                .count = 2,
                .poll = poll,
                .out = out,
                .input = input,
                .epilogue = epilogue});
}

INLINE void share_row(Tensor gradient, Tensor ties, int64_t row, ElementType type) {
    void *values = host_row(gradient, row);
    const void *counts = host_row(ties, row);
    for (int64_t column = 0; column < gradient.columns; column += LANES)
        vec_store_as(type, values, column,
                     vec_load_as(type, values, column) /
                         vec_max(vec_load_as(ties.type, counts, column), vec_all(1)),
                     gradient.columns - column);
}

void cpu_share_maxima(Tensor gradient, Tensor ties) {
    Team team = team_gather(gradient.rows * gradient.columns, 0);
#pragma omp parallel for num_threads(team.threads)
    for (int share = 0; share < team.threads; share++)
        for (int64_t row = team_share(&team, share, gradient.rows),
                     end = team_share(&team, share + 1, gradient.rows);
             row < end; row++)
            WITH_CONSTANT_TYPE(gradient.type, share_row(gradient, ties, row, TYPE));
}
