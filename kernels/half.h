/* The two 16-bit floating-point types, one number at a time. Rounding is to the nearest, ties to
 * even. */
#ifndef KERNELS_HALF_H
#define KERNELS_HALF_H

#include <string.h>

#include "kernels/tensor.h"

#define F16_LARGEST 65504.0F

static inline uint32_t float_bits(float value) {
    uint32_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float float_from_bits(uint32_t bits) {
    float value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline uint16_t bf16_from_float(float value) {
    uint32_t bits = float_bits(value);
    if ((bits & INT32_MAX) > 0x7f800000) /* rounding could carry a NaN into something else */
        return 0x7fff;
    return (uint16_t)((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

static inline uint16_t f16_from_float(float value) {
    uint32_t sign = float_bits(value) >> 16 & 0x8000, size = float_bits(value) & INT32_MAX;
    if (size >= float_bits(0x1p16F))
        return (uint16_t)(sign | (size > 0x7f800000 ? 0x7e00 : 0x7c00));
    if (size < float_bits(0x1p-14F)) /* next to 0.5, floats are as far apart as the subnormals */
        return (uint16_t)(sign | (float_bits(float_from_bits(size) + 0.5F) - float_bits(0.5F)));
    return (uint16_t)(sign | (size - ((127U - 15) << 23) + 0xfff + (size >> 13 & 1)) >> 13);
}

static inline float f16_to_float(uint16_t half) {
    uint32_t sign = (half & 0x8000U) << 16, size = half & 0x7fffU;
    if (size < 0x400)
        return float_from_bits(sign | float_bits((float)size * 0x1p-24F));
    return float_from_bits(sign |
                           ((size << 13) + ((size >= 0x7c00 ? 255U - 31 : 127U - 15) << 23)));
}

static inline uint16_t half_from_float(ElementType type, float value) {
    return type == TYPE_BF16 ? bf16_from_float(value) : f16_from_float(value);
}

static inline float half_to_float(ElementType type, uint16_t half) {
    return type == TYPE_BF16 ? float_from_bits((uint32_t)half << 16) : f16_to_float(half);
}

/* The nearest number that a floating-point type holds. */
static inline float float_rounded(ElementType type, float value) {
    return type == TYPE_F32 ? value : half_to_float(type, half_from_float(type, value));
}

#endif
