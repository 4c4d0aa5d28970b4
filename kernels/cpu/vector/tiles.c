/* Copies, transposes and lists of nonzeros. AVX-512 shares AVX2's shuffles. */
#include "kernels/cpu/vector/tiles.h"

#include "kernels/cpu/lanes.h"

INLINE void copy_rows(Tensor to, Tensor from, ElementType type) {
    int64_t whole = from.columns / LANES * LANES;
    Mask rest = vec_first_lanes(from.columns - whole);
    for (int64_t row = 0; row < from.rows; row++) {
        const void *source = host_row(from, row);
        float *target = host_floats(to, row);
        for (int64_t i = 0; i < whole; i += LANES)
            vec_store(target + i, vec_load_as(type, source, i));
        if (whole < from.columns)
            vec_store(target + whole, vec_keep(rest, vec_load_as(type, source, whole)));
    }
}

void tile_copy(Tensor to, Tensor from) {
    WITH_CONSTANT_TYPE(from.type, copy_rows(to, from, TYPE));
}

Tensor tile_load(Tensor rows, float *scratch) {
    if (rows.type == TYPE_F32)
        return rows;
    Tensor tile = tile_at(scratch, rows.rows, rows.columns);
    tile_copy(tile, rows);
    return tile;
}

#if LANES >= 8
enum { SQUARE = 8 };

/* Four columns of eight rows: the halves are joined as they are loaded, which spares a shuffle. */
INLINE void transpose_strip(float *to, int64_t to_stride, const float *from, int64_t from_stride) {
    __m256 rows[4];
    UNROLL
    for (int64_t i = 0; i < 4; i++)
        rows[i] = _mm256_insertf128_ps(_mm256_castps128_ps256(_mm_loadu_ps(from + i * from_stride)),
                                       _mm_loadu_ps(from + (i + 4) * from_stride), 1);
    __m256 low01 = _mm256_unpacklo_ps(rows[0], rows[1]),
           high01 = _mm256_unpackhi_ps(rows[0], rows[1]);
    __m256 low23 = _mm256_unpacklo_ps(rows[2], rows[3]),
           high23 = _mm256_unpackhi_ps(rows[2], rows[3]);
    _mm256_storeu_ps(to, _mm256_shuffle_ps(low01, low23, 0x44));
    _mm256_storeu_ps(to + to_stride, _mm256_shuffle_ps(low01, low23, 0xee));
    _mm256_storeu_ps(to + 2 * to_stride, _mm256_shuffle_ps(high01, high23, 0x44));
    _mm256_storeu_ps(to + 3 * to_stride, _mm256_shuffle_ps(high01, high23, 0xee));
}

/* Appends the nonzeros among the `valid` bits of eight elements. Writes up to eight. */
INLINE int64_t append_nonzeros(float *values, uint8_t *columns, const float *from, int64_t column,
                               unsigned valid) {
    __m256 eight = _mm256_loadu_ps(from + column);
    unsigned chosen =
        (unsigned)_mm256_movemask_ps(_mm256_cmp_ps(eight, _mm256_setzero_ps(), _CMP_NEQ_UQ)) &
        valid;
    const uint64_t *lanes = &SET_BITS[chosen];
    __m256i order = _mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)lanes));
    _mm256_storeu_ps(values, _mm256_permutevar8x32_ps(eight, order));
    uint64_t moved = *lanes + (uint64_t)column * 0x0101010101010101U;
    memcpy(columns, &moved, sizeof moved);
    return __builtin_popcount(chosen);
}
#else
enum { SQUARE = 4 };

INLINE void transpose_strip(float *to, int64_t to_stride, const float *from, int64_t from_stride) {
    UNROLL
    for (int64_t i = 0; i < 4; i++)
        vec_store(to + i * to_stride, (Vec){from[i], from[from_stride + i],
                                            from[2 * from_stride + i], from[3 * from_stride + i]});
}

INLINE int64_t append_nonzeros(float *values, uint8_t *columns, const float *from, int64_t column,
                               unsigned valid) {
    int64_t count = 0;
    UNROLL
    for (int64_t i = 0; i < 8; i++) {
        values[count] = from[column + i];
        columns[count] = (uint8_t)(column + i);
        count += (from[column + i] != 0) & valid >> i;
    }
    return count;
}
#endif

void tile_transpose(Tensor to, Tensor from) {
    int64_t rows = from.rows / SQUARE * SQUARE, columns = from.columns / 4 * 4;
    for (int64_t row = 0; row < rows; row += SQUARE)
        for (int64_t column = 0; column < columns; column += 4)
            transpose_strip(host_floats(to, column) + row, to.stride,
                            host_floats(from, row) + column, from.stride);
    for (int64_t row = 0; row < from.rows; row++)
        for (int64_t column = row < rows ? columns : 0; column < from.columns; column++)
            host_floats(to, column)[row] = host_floats(from, row)[column];
}

Lists lists_find(Tensor tile, bool grouped, float *scratch) {
    int64_t capacity = tile.rows * (tile.columns + LIST_GROUP) + 16;
    const Lists lists = {.starts = (int32_t *)scratch,
                         .ends = (int32_t *)scratch + tile.rows,
                         .values = scratch + 2 * tile.rows,
                         .columns = (uint8_t *)(scratch + 2 * tile.rows + capacity)};
    int64_t count = 0, whole = tile.columns / 8 * 8;
    unsigned rest = (1U << (tile.columns - whole)) - 1;
    for (int64_t row = 0; row < tile.rows; row++) {
        const float *from = host_floats(tile, row);
        lists.starts[row] = (int32_t)count;
        for (int64_t column = 0; column < whole; column += 8)
            count +=
                append_nonzeros(lists.values + count, lists.columns + count, from, column, 255);
        if (rest != 0)
            count +=
                append_nonzeros(lists.values + count, lists.columns + count, from, whole, rest);
        lists.ends[row] = (int32_t)count;
        if (grouped) {
            memset(lists.columns + count, 0, LIST_GROUP);
            count = round_up(count, LIST_GROUP);
        }
    }
    return lists;
}

double nonzero_share(Tensor tensor) {
    int64_t samples = min_i64(tensor.rows, max_i64(8, min_i64(64, 8192 / tensor.columns)));
    Vec counts = {0};
    for (int64_t sample = 0; sample < samples; sample++) {
        const void *row = host_row(tensor, sample * tensor.rows / samples);
        for (int64_t i = 0; i < tensor.columns; i += LANES)
            counts += vec_keep(vec_first_lanes(tensor.columns - i) &
                                   (vec_load_as(tensor.type, row, i) != 0),
                               vec_all(1));
    }
    return vec_sum(counts) / (double)(samples * tensor.columns);
}
