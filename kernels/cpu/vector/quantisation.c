/* Rows to and from fewer bits. Each passes through scratch memory as floats, where the compiler
 * makes vectors of the plain loops. */
#include <omp.h>

#include "kernels/cpu/vector/kernels.h"

INLINE Levels find_levels(const float *values, int64_t count, int bits) {
    float lowest = values[0], highest = values[0], faults = 0;
#pragma omp simd reduction(min : lowest) reduction(max : highest) reduction(+ : faults)
    for (int64_t i = 0; i < count; i++) {
        lowest = values[i] < lowest ? values[i] : lowest;
        highest = values[i] > highest ? values[i] : highest;
        faults += 0 * values[i];
    }
    return faults == 0 ? levels_spanning(lowest, highest, bits)
                       : levels_spanning(0, INFINITY, bits);
}

/* `codes` has room for one more than the count. */
static void pack_row(uint8_t *restrict out, const float *restrict values, uint32_t *restrict codes,
                     int32_t count, int bits, uint64_t key) {
    if (bits == 16) {
        for (int32_t i = 0; i < count; i++)
            codes[i] = quantisation_narrow(values[i], quantisation_noise(key, (uint32_t)i));
        for (int64_t i = 0; i < count; i++) {
            out[2 * i] = (uint8_t)codes[i];
            out[2 * i + 1] = (uint8_t)(codes[i] >> 8);
        }
        return;
    }
    Levels levels = find_levels(values, count, bits);
    levels_store(out, levels);
    out += QUANTISATION_HEADER_BYTES;
    for (int32_t i = 0; i < count; i++)
        codes[i] = levels_choose(levels, bits, values[i], quantisation_noise(key, (uint32_t)i));
    codes[count] = 0;
    for (int64_t i = 0; i < (bits == 8 ? count : 0); i++)
        out[i] = (uint8_t)codes[i];
    for (int64_t i = 0; i < (bits == 4 ? (count + 1) / 2 : 0); i++)
        out[i] = (uint8_t)(codes[2 * i] | codes[2 * i + 1] << 4);
}

void cpu_pack(Tensor packed, Tensor rows, Quantisation quantisation) {
    int64_t width = round_up(rows.columns + 1, LANES);
    Team team = team_gather(4 * rows.rows * rows.columns, 2 * width);
#pragma omp parallel for num_threads(team.threads)
    for (int64_t row = 0; row < rows.rows; row++) {
        float *values = team_scratch(&team, omp_get_thread_num());
        for (int64_t i = 0; i < rows.columns; i += LANES)
            vec_store(values + i, vec_load_as(rows.type, host_row(rows, row), i));
        pack_row(host_row(packed, row), values, (void *)(values + width), (int32_t)rows.columns,
                 quantisation.bits, random_at(quantisation.key, row));
    }
}

INLINE void unpack_row(float *restrict values, const uint8_t *restrict row, int64_t count,
                       const int bits) {
    for (int64_t i = 0; i < count; i++)
        values[i] = quantisation_unpack(row, bits, i);
}

void cpu_unpack(Tensor rows, Tensor packed, int bits) {
    Team team = team_gather(rows.rows * rows.columns, round_up(rows.columns, LANES));
#pragma omp parallel for num_threads(team.threads)
    for (int64_t row = 0; row < rows.rows; row++) {
        float *values = team_scratch(&team, omp_get_thread_num());
        if (bits == 16)
            unpack_row(values, host_row(packed, row), rows.columns, 16);
        else if (bits == 8)
            unpack_row(values, host_row(packed, row), rows.columns, 8);
        else
            unpack_row(values, host_row(packed, row), rows.columns, 4);
        for (int64_t i = 0; i < rows.columns; i += LANES)
            vec_store_as(rows.type, host_row(rows, row), i, vec_load(values + i), rows.columns - i);
    }
}
