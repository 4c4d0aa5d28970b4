#include "kernels/cpu/vector/dense/lists.h"

#include "kernels/cpu/lanes.h"

static Lists lists_at(float *scratch, int64_t count) {
    return (Lists){(int32_t *)scratch, (uint8_t *)(scratch + count + 1)};
}

/* Appends `first` plus the place of each of the eight bits that is set. Writes eight indices. */
INLINE uint8_t *append(uint8_t *to, unsigned bits, int64_t first) {
    uint64_t indices = SET_BITS[bits] + (uint64_t)first * 0x0101010101010101U;
    memcpy(to, &indices, sizeof indices);
    return to + __builtin_popcount(bits);
}

INLINE unsigned nonzero_bits(const float *eight) {
#if defined(__AVX2__)
    return (unsigned)_mm256_movemask_ps(
        _mm256_cmp_ps(_mm256_loadu_ps(eight), _mm256_setzero_ps(), _CMP_NEQ_UQ));
#else
    unsigned bits = 0;
    UNROLL
    for (int i = 0; i < 8; i++)
        bits |= (unsigned)(eight[i] != 0) << i;
    return bits;
#endif
}

Lists lists_of_rows(Tensor tile, float *scratch) {
    const Lists lists = lists_at(scratch, tile.rows);
    const int64_t whole = tile.columns / 8 * 8;
    const unsigned rest = (1U << (tile.columns - whole)) - 1;
    uint8_t *next = lists.indices;
    lists.starts[0] = 0;
    for (int64_t row = 0; row < tile.rows; row++) {
        const float *from = host_floats(tile, row);
#pragma GCC unroll 4
        for (int64_t column = 0; column < whole; column += 8)
            next = append(next, nonzero_bits(from + column), column);
        if (rest != 0)
            next = append(next, nonzero_bits(from + whole) & rest, whole);
        lists.starts[row + 1] = (int32_t)(next - lists.indices);
    }
    return lists;
}

Lists lists_of_columns(Tensor tile, float *scratch) {
    const Lists lists = lists_at(scratch, tile.columns);
    const int64_t words = divide_up(tile.rows, 32);
    uint8_t *next = lists.indices;
    lists.starts[0] = 0;
    for (int64_t first = 0; first < tile.columns; first += LANES) {
        /* Each lane gathers a bit for each row of its column. */
        Bits bits[MOST_LISTED / 32];
        for (int64_t word = 0; word < words; word++) {
            Bits gathered = {0};
#pragma GCC unroll 8
            for (int64_t row = min_i64(32 * word + 32, tile.rows) - 1; row >= 32 * word; row--)
                gathered += gathered - (Bits)(vec_load(host_floats(tile, row) + first) != 0);
            bits[word] = gathered;
        }
        for (int64_t lane = 0; lane < min_i64(LANES, tile.columns - first); lane++) {
            for (int64_t word = 0; word < words; word++) {
                uint32_t rows = bits[word][lane];
                UNROLL
                for (int64_t shift = 0; shift < 32; shift += 8)
                    next = append(next, rows >> shift & 255, 32 * word + shift);
            }
            lists.starts[first + lane + 1] = (int32_t)(next - lists.indices);
        }
    }
    return lists;
}
