/* Rows in fewer bits. Each number goes to the level above or below it at random, so that the
 * expected result is the number itself. Every back end makes the same bytes.
 *
 * With 16 bits the levels are bf16's. With 8 or 4 they are evenly spaced: a packed row starts with
 * its lowest level and their spacing, both as bf16. A row with a number that is not finite arrives
 * as such too. */
#ifndef KERNELS_QUANTISATION_H
#define KERNELS_QUANTISATION_H

#include <math.h>
#include <string.h>

#include "kernels/dropout.h"

typedef struct {
    int bits; /* 16, 8 or 4; 0 leaves the rows as they are */
    uint64_t key;
} Quantisation;

enum { QUANTISATION_HEADER_BYTES = 4, QUANTISATION_NOISE_BITS = 16 };

HOST_DEVICE static inline int64_t quantisation_row_bytes(int bits, int64_t columns) {
    return bits == 16 ? 2 * columns : QUANTISATION_HEADER_BYTES + (columns * bits + 7) / 8;
}

HOST_DEVICE static inline uint32_t quantisation_noise(uint64_t row_key, uint32_t column) {
    return dropout_hash(row_key, column) >> (32 - QUANTISATION_NOISE_BITS);
}

HOST_DEVICE static inline float quantisation_widen(uint32_t upper_bits) {
    float value = 0;
    upper_bits <<= 16;
    memcpy(&value, &upper_bits, sizeof value);
    return value;
}

/* To bf16: towards 0 with a noise of 0, and away from it with 0xffff. */
HOST_DEVICE static inline uint32_t quantisation_narrow(float value, uint32_t noise) {
    uint32_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return (bits & INT32_MAX) > 0x7f800000 ? 0x7fff : (bits + noise) >> 16;
}

typedef struct {
    float lowest, spacing;
} Levels;

/* They span the row. `highest` is infinite if any number of it is not finite. */
HOST_DEVICE static inline Levels levels_spanning(float lowest, float highest, int bits) {
    /* Adding 0 makes -0 into 0, whichever of them a back end took as the lower. */
    lowest = quantisation_widen(quantisation_narrow(lowest + 0.0F, lowest < 0 ? 0xffff : 0));
    float spacing = (highest - lowest) / (float)((1 << bits) - 1);
    /* The floor keeps clear of subnormal numbers, which some back ends flush to 0. */
    spacing = spacing < 0x1p-100F ? 0x1p-100F : spacing;
    Levels levels = {lowest, quantisation_widen(quantisation_narrow(spacing, 0xffff))};
    return levels;
}

HOST_DEVICE static inline void levels_store(uint8_t *row, Levels levels) {
    uint32_t header = quantisation_narrow(levels.lowest, 0) | quantisation_narrow(levels.spacing, 0)
                                                                  << 16;
    for (int i = 0; i < QUANTISATION_HEADER_BYTES; i++)
        row[i] = (uint8_t)(header >> 8 * i);
}

HOST_DEVICE static inline Levels levels_load(const uint8_t *row) {
    Levels levels = {quantisation_widen(row[0] | row[1] << 8),
                     quantisation_widen(row[2] | row[3] << 8)};
    return levels;
}

/* No product here is followed by a sum, so fusing them cannot change a result. */
HOST_DEVICE static inline uint32_t levels_choose(Levels levels, int bits, float value,
                                                 uint32_t noise) {
    float top = (float)(((1 << bits) - 1) << QUANTISATION_NOISE_BITS);
    float place =
        (value - levels.lowest) * ((float)(1 << QUANTISATION_NOISE_BITS) / levels.spacing);
    place = place < top ? place : top;
    return ((uint32_t)(int32_t)(place > 0 ? place : 0) + noise) >> QUANTISATION_NOISE_BITS;
}

/* Low bytes and, with 4 bits, low halves of a byte come first. */
HOST_DEVICE static inline float quantisation_unpack(const uint8_t *row, int bits, int64_t column) {
    if (bits == 16)
        return quantisation_widen(row[2 * column] | row[2 * column + 1] << 8);
    Levels levels = levels_load(row);
    const uint8_t *codes = row + QUANTISATION_HEADER_BYTES;
    int level = bits == 8 ? codes[column] : codes[column / 2] >> 4 * (column % 2) & 15;
    return levels.lowest + (float)level * levels.spacing; /* the product is exact */
}

#endif
