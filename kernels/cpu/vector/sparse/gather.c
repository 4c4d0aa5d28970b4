/* Narrow rows are summed in registers. Of wide rows, several sources are summed at a time, each
 * read from start to end, which is how memory delivers fastest. */
#include "kernels/cpu/vector/sparse/gather.h"

#include "kernels/cpu/scratch.h"

enum {
    MOST_SOURCES = 8, /* summed at a time */
    PANEL_VECTORS = PANEL_COLUMNS / LANES,
    NARROW_VECTORS = 8,
};

/* How far the prefetches lead. Rows that a cache holds need less, and would only push each other
 * out of the first one. */
enum {
    LINES_AHEAD = 192,
    FEWEST_AHEAD = 8,
    MOST_AHEAD = 80,
    MOST_CACHED_AHEAD = 32,
    CACHED_BYTES = 8 << 20
};

Gather gather_start(const Sparse *matrix, Tensor input, bool is_scaled) {
    int64_t lines = divide_up(input.columns * type_size(input.type), 64);
    int64_t most = tensor_bytes(input) > CACHED_BYTES ? MOST_AHEAD : MOST_CACHED_AHEAD;
    return (Gather){matrix, input, is_scaled,
                    max_i64(min_i64(LINES_AHEAD / lines, most), FEWEST_AHEAD),
                    sparse_entries(matrix) - 1};
}

INLINE const char *source_ahead(const Gather *gather, int64_t at, int64_t row_bytes) {
    int64_t soon = min_i64(at + gather->ahead, gather->last_entry);
    return (const char *)gather->input.data + gather->matrix->indices[soon] * row_bytes;
}

/* Adds the entries from `at` on: `count` of them, or up to `end`, with weights of 0 for the rest.
 */
INLINE void add_sources(float *sums, const Gather *gather, int64_t at, int64_t end, float scale,
                        bool started, ElementType type, int count) {
    const Sparse *matrix = gather->matrix;
    const int64_t row_bytes = gather->input.stride * type_size(type),
                  columns = gather->input.columns;
    const char *sources[MOST_SOURCES];
    Vec weights[MOST_SOURCES];
    UNROLL
    for (int i = 0; i < count; i++) {
        int64_t entry = min_i64(at + i, end - 1), source = matrix->indices[entry];
        float weight = (float)(at + i < end);
        if (matrix->column_scale != NULL)
            weight *= matrix->column_scale[source];
        if (matrix->values != NULL)
            weight *= matrix->values[entry];
        weights[i] = vec_all(weight);
        sources[i] = (const char *)gather->input.data + source * row_bytes;
    }
    const char *soon[MOST_SOURCES];
    UNROLL
    for (int i = 0; i < count; i++)
        soon[i] = source_ahead(gather, at + i, row_bytes);

    /* Scaled terms of one size would all round the same way, and a mean would drift. */
    const float last_scale = at + count >= end ? scale : 1;
    const int64_t line_columns = 64 / type_size(type);
    for (int64_t line = 0; line < columns; line += line_columns) {
        UNROLL
        for (int i = 0; i < count; i++)
            __builtin_prefetch(soon[i] + line * type_size(type));
        UNROLL
        for (int64_t column = line; column < line + line_columns; column += LANES) {
            if (column > line && column >= columns)
                break;
            Vec sum = started ? vec_load(sums + column) : (Vec){0};
            UNROLL
            for (int i = 0; i < count; i++)
                sum += weights[i] * vec_load_as(type, sources[i], column);
            vec_store(sums + column, sum * last_scale);
        }
    }
}

INLINE void gather_wide(Tensor tile, int64_t first, const Gather *gather, ElementType type) {
    const Sparse *matrix = gather->matrix;
    for (int64_t row = first; row < first + tile.rows; row++) {
        float *sums = host_floats(tile, row - first);
        float scale = matrix->row_scale != NULL ? matrix->row_scale[row] : 1;
        int64_t begin = matrix->offsets[row], end = matrix->offsets[row + 1], at = begin;
        for (; end - at > MOST_SOURCES / 2; at += MOST_SOURCES)
            add_sources(sums, gather, at, end, scale, at > begin, type, MOST_SOURCES);
        if (end - at > 1)
            add_sources(sums, gather, at, end, scale, at > begin, type, MOST_SOURCES / 2);
        else if (end - at == 1)
            add_sources(sums, gather, at, end, scale, at > begin, type, 1);
        else if (begin == end)
            memset(sums, 0, (size_t)tile.columns * sizeof(float));
    }
}

/* The constants of a loop over narrow rows. */
typedef struct {
    ElementType type;
    int vectors;
    bool is_scaled, may_have_values;
} Narrow;

INLINE void add_entry(Vec *sums, const Sparse *matrix, Tensor input, int64_t at, int64_t ahead,
                      Narrow narrow) {
    const int64_t size = type_size(narrow.type),
                  row_bytes = (narrow.is_scaled ? scaled_stride((int64_t)narrow.vectors * LANES)
                                                : input.stride) *
                              size;
    const char *soon = (const char *)input.data + matrix->indices[at + ahead] * row_bytes;
    UNROLL
    for (int64_t line = 0; line < size * narrow.vectors * LANES; line += 64)
        __builtin_prefetch(soon + line);
    int64_t source = matrix->indices[at];
    float weight =
        !narrow.is_scaled && matrix->column_scale != NULL ? matrix->column_scale[source] : 1;
    if (narrow.may_have_values && matrix->values != NULL)
        weight *= matrix->values[at];
    const void *row = (const char *)input.data + source * row_bytes;
    UNROLL
    for (int64_t v = 0; v < narrow.vectors; v++)
        sums[v] += vec_load_as(narrow.type, row, v * LANES) * weight;
}

/* The narrowest take two entries at a time, to keep the adders busy. */
INLINE void gather_narrow(Tensor tile, int64_t first, const Gather *gather, Narrow narrow) {
    const Sparse matrix = *gather->matrix;
    const Tensor input = gather->input;
    const bool paired = narrow.vectors <= NARROW_VECTORS / 2;
    const int64_t ahead =
        matrix.offsets[first + tile.rows] + gather->ahead <= gather->last_entry ? gather->ahead : 0;
    for (int64_t row = first; row < first + tile.rows; row++) {
        Vec sums[NARROW_VECTORS], more[NARROW_VECTORS];
        UNROLL
        for (int64_t v = 0; v < narrow.vectors; v++)
            sums[v] = more[v] = (Vec){0};
        int64_t at = matrix.offsets[row], end = matrix.offsets[row + 1];
        for (; paired && at + 1 < end; at += 2) {
            add_entry(sums, &matrix, input, at, ahead, narrow);
            add_entry(more, &matrix, input, at + 1, ahead, narrow);
        }
        for (; at < end; at++)
            add_entry(sums, &matrix, input, at, ahead, narrow);
        float scale = matrix.row_scale != NULL ? matrix.row_scale[row] : 1;
        UNROLL
        for (int64_t v = 0; v < narrow.vectors; v++)
            vec_store(host_floats(tile, row - first) + v * LANES,
                      (paired ? sums[v] + more[v] : sums[v]) * scale);
    }
}

INLINE void gather_unscaled(Tensor tile, int64_t first, const Gather *gather, ElementType type) {
    int64_t vectors = divide_up(tile.columns, LANES);
    if (vectors > NARROW_VECTORS)
        gather_wide(tile, first, gather, type);
    else
        WITH_CONSTANT_COUNT(vectors, NARROW_VECTORS,
                            gather_narrow(tile, first, gather, (Narrow){type, COUNT, false, true}));
}

void gather_tile(Tensor tile, int64_t first, const Gather *gather) {
    int64_t vectors = divide_up(tile.columns, LANES);
    if (!gather->is_scaled)
        WITH_CONSTANT_TYPE(gather->input.type, gather_unscaled(tile, first, gather, TYPE));
    else if (gather->matrix->values != NULL)
        WITH_CONSTANT_COUNT(
            vectors, PANEL_VECTORS,
            gather_narrow(tile, first, gather, (Narrow){TYPE_F32, COUNT, true, true}));
    else
        WITH_CONSTANT_COUNT(
            vectors, PANEL_VECTORS,
            gather_narrow(tile, first, gather, (Narrow){TYPE_F32, COUNT, true, false}));
}
