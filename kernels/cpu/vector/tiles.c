/* Copies and transposes. AVX-512 shares AVX2's shuffles. */
#include "kernels/cpu/vector/tiles.h"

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

#if defined(__AVX2__)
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
#else
enum { SQUARE = 4 };

INLINE void transpose_strip(float *to, int64_t to_stride, const float *from, int64_t from_stride) {
    UNROLL
    for (int64_t i = 0; i < 4; i++)
        memcpy(to + i * to_stride,
               &(Quad){from[i], from[from_stride + i], from[2 * from_stride + i],
                       from[3 * from_stride + i]},
               sizeof(Quad));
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
