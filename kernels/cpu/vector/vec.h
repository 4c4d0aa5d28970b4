/* A vector of floats, as wide as the instruction set that this file is compiled for. Arithmetic
 * and comparisons are the compiler's; only what it cannot express is written per set. */
#ifndef KERNELS_CPU_VECTOR_VEC_H
#define KERNELS_CPU_VECTOR_VEC_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#if defined(__AVX512F__)
#include <immintrin.h>
#define LANES 16
#elif defined(__AVX2__)
#include <immintrin.h>
#define LANES 8
#elif !defined(LANES) /* tests give the portable kernels the shapes of AVX-512 */
#define LANES 4
#endif
#define REGISTERS (LANES == 16 ? 32 : 16)

/* Each file is compiled once per instruction set, which ISA names, so every external name takes
 * that as a suffix. */
#define JOIN_EXPANDED(name, isa) name##_##isa
#define JOIN(name, isa) JOIN_EXPANDED(name, isa)
#define FOR_ISA(name) JOIN(name, ISA)

/* A function whose constant arguments choose among variants. */
#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 32")

/* Runs `call` with COUNT a constant equal to `count`, which is from 1 to `most`, at most 16. */
#define WITH_CONSTANT_COUNT(count, most, call)                                                     \
    do {                                                                                           \
        switch (count) {                                                                           \
            COUNT_CASE(1, most, call)                                                              \
            COUNT_CASE(2, most, call)                                                              \
            COUNT_CASE(3, most, call)                                                              \
            COUNT_CASE(4, most, call)                                                              \
            COUNT_CASE(5, most, call)                                                              \
            COUNT_CASE(6, most, call)                                                              \
            COUNT_CASE(7, most, call)                                                              \
            COUNT_CASE(8, most, call)                                                              \
            COUNT_CASE(9, most, call)                                                              \
            COUNT_CASE(10, most, call)                                                             \
            COUNT_CASE(11, most, call)                                                             \
            COUNT_CASE(12, most, call)                                                             \
            COUNT_CASE(13, most, call)                                                             \
            COUNT_CASE(14, most, call)                                                             \
            COUNT_CASE(15, most, call)                                                             \
            COUNT_CASE(16, most, call)                                                             \
        default:                                                                                   \
            break;                                                                                 \
        }                                                                                          \
    } while (0)
#define COUNT_CASE(value, most, call)                                                              \
    case value:                                                                                    \
        if ((value) <= (most)) {                                                                   \
            const int COUNT = (value) <= (most) ? (value) : 1;                                     \
            call;                                                                                  \
        }                                                                                          \
        break;

/* Keeps an address in a register of its own, where the compiler would add two in every load. */
INLINE const void *opaque(const void *address) {
    __asm__("" : "+r"(address));
    return address;
}

typedef float Quad __attribute__((vector_size(16)));
typedef float Vec __attribute__((vector_size(4 * LANES)));
/* For loads and stores. GCC turns a memcpy into a move of integers, and then spills sums. */
typedef float UnalignedVec __attribute__((vector_size(4 * LANES), aligned(1), may_alias));
typedef int32_t Mask __attribute__((vector_size(4 * LANES))); /* lanes of all ones or all zeros */
typedef uint32_t Bits __attribute__((vector_size(4 * LANES)));

INLINE Vec vec_all(float value) {
    return value - (Vec){0};
}

/* Every lane gets the same 32 bits, which need not be a float. */
INLINE Vec vec_all_bits(const float *from) {
    uint32_t bits = 0;
    memcpy(&bits, from, sizeof bits);
    return (Vec)(bits + (Bits){0});
}

/* 0, 1, 2, ... */
INLINE Mask vec_lane_numbers(void) {
    static const int32_t NUMBERS[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    Mask numbers;
    memcpy(&numbers, NUMBERS, sizeof numbers);
    return numbers;
}

INLINE Mask vec_first_lanes(int64_t count) {
    return vec_lane_numbers() < (int32_t)(count < LANES ? count : LANES);
}

INLINE Vec vec_load(const float *from) {
    return *(const UnalignedVec *)from;
}

INLINE Mask vec_load_bytes(const int8_t *from) {
#if defined(__AVX512F__)
    return (Mask)_mm512_cvtepi8_epi32(_mm_loadu_si128((const void *)from));
#elif defined(__AVX2__)
    return (Mask)_mm256_cvtepi8_epi32(_mm_loadl_epi64((const void *)from));
#else
    Mask bytes = {0};
    for (int lane = 0; lane < LANES; lane++)
        bytes[lane] = from[lane];
    return bytes;
#endif
}

/* gcc 8 has no __builtin_convertvector. */
INLINE Vec vec_from_integers(Mask integers) {
#if defined(__AVX512F__)
    return _mm512_cvtepi32_ps((__m512i)integers);
#elif defined(__AVX2__)
    return _mm256_cvtepi32_ps((__m256i)integers);
#else
    Vec value = {0};
    for (int lane = 0; lane < LANES; lane++)
        value[lane] = (float)integers[lane];
    return value;
#endif
}

INLINE Mask vec_to_integers(Vec value) {
#if defined(__AVX512F__)
    return (Mask)_mm512_cvttps_epi32(value);
#elif defined(__AVX2__)
    return (Mask)_mm256_cvttps_epi32(value);
#else
    Mask integers = {0};
    for (int lane = 0; lane < LANES; lane++)
        integers[lane] = (int32_t)value[lane];
    return integers;
#endif
}

INLINE void vec_store(float *to, Vec value) {
    *(UnalignedVec *)to = value;
}

/* Stores the first `count` lanes, or all where there are fewer lanes. */
INLINE void vec_store_first(float *to, Vec value, int64_t count) {
    if (count >= LANES) {
        vec_store(to, value);
        return;
    }
#if defined(__AVX512F__)
    _mm512_mask_storeu_ps(to, (__mmask16)((1U << count) - 1), value);
#else
    for (int lane = 0; lane < count; lane++)
        to[lane] = value[lane];
#endif
}

/* Stores to an aligned address past the caches. vec_stream_end publishes such stores. */
INLINE void vec_stream(float *to, Vec value) {
#if defined(__AVX512F__)
    _mm512_stream_ps(to, value);
#elif defined(__AVX2__)
    _mm256_stream_ps(to, value);
#else
    vec_store(to, value);
#endif
}

INLINE void vec_stream_end(void) {
#if defined(__AVX2__)
    _mm_sfence();
#endif
}

/* Keeps a vector in a register, where the compiler would load it for each use. */
INLINE Vec vec_held(Vec value) {
#if defined(__AVX2__)
    __asm__("" : "+v"(value));
#endif
    return value;
}

INLINE Vec vec_keep(Mask where, Vec value) {
    return (Vec)(where & (Mask)value);
}

INLINE Vec vec_select(Mask where, Vec yes, Vec no) {
    return (Vec)((where & (Mask)yes) | (~where & (Mask)no));
}

/* Gives `b` where either is NaN. */
INLINE Vec vec_max(Vec a, Vec b) {
#if defined(__AVX512F__)
    return _mm512_max_ps(a, b);
#elif defined(__AVX2__)
    return _mm256_max_ps(a, b);
#else
    return vec_select(a > b, a, b);
#endif
}

/* sum + term in the lanes where value > limit, and elsewhere the sum alone. */
INLINE Vec vec_add_where_above(Vec sum, Vec term, Vec value, Vec limit) {
#if defined(__AVX512F__)
    return _mm512_mask_add_ps(sum, _mm512_cmp_ps_mask(limit, value, _CMP_LT_OQ), sum, term);
#else
    return sum + vec_keep(value > limit, term);
#endif
}

INLINE Vec vec_abs(Vec value) {
    return (Vec)((Mask)value & INT32_MAX);
}

INLINE Vec vec_sqrt(Vec value) {
#if defined(__AVX512F__)
    return _mm512_sqrt_ps(value);
#elif defined(__AVX2__)
    return _mm256_sqrt_ps(value);
#else
    for (int lane = 0; lane < LANES; lane++)
        value[lane] = sqrtf(value[lane]);
    return value;
#endif
}

/* Lane i takes lane i ^ distance. */
INLINE Vec vec_swap(Vec value, int distance) {
#if defined(__AVX512F__)
    return _mm512_permutexvar_ps((__m512i)(vec_lane_numbers() ^ distance), value);
#elif defined(__AVX2__)
    return _mm256_permutevar8x32_ps(value, (__m256i)(vec_lane_numbers() ^ distance));
#else
    Vec swapped = {0};
    for (int lane = 0; lane < LANES; lane++)
        swapped[lane] = value[lane ^ distance];
    return swapped;
#endif
}

INLINE float vec_sum(Vec value) {
#if defined(__AVX512F__)
    __m256 eight = _mm512_castps512_ps256(value) + _mm512_extractf32x8_ps(value, 1);
#elif defined(__AVX2__)
    __m256 eight = value;
#endif
#if defined(__AVX2__)
    Quad four = _mm256_castps256_ps128(eight) + _mm256_extractf128_ps(eight, 1);
    four += _mm_movehl_ps(four, four);
    return four[0] + four[1];
#else
    UNROLL
    for (int distance = LANES / 2; distance > 0; distance /= 2)
        value += vec_swap(value, distance);
    return value[0];
#endif
}

/* The sum of each. */
INLINE Quad vec_sums(Vec a, Vec b, Vec c, Vec d) {
#if defined(__AVX2__) && LANES == 8
    __m256 halves = _mm256_hadd_ps(_mm256_hadd_ps(a, b), _mm256_hadd_ps(c, d));
    return _mm256_castps256_ps128(halves) + _mm256_extractf128_ps(halves, 1);
#else
    return (Quad){vec_sum(a), vec_sum(b), vec_sum(c), vec_sum(d)};
#endif
}

/* The sums of neighbouring lanes, first those of `a`. With AVX2 that holds within each half, until
 * the last round adds the halves. */
INLINE Vec vec_fold(Vec a, Vec b, bool is_last) {
    (void)is_last;
#if defined(__AVX512F__)
    const Mask even = vec_lane_numbers() * 2;
    return _mm512_permutex2var_ps(a, (__m512i)even, b) +
           _mm512_permutex2var_ps(a, (__m512i)(even + 1), b);
#elif defined(__AVX2__)
    return is_last ? _mm256_permute2f128_ps(a, b, 0x20) + _mm256_permute2f128_ps(a, b, 0x31)
                   : _mm256_shuffle_ps(a, b, 0x88) + _mm256_shuffle_ps(a, b, 0xdd);
#else
    Vec sums = {0};
    UNROLL
    for (int lane = 0; lane < LANES / 2; lane++) {
        sums[lane] = a[2 * lane] + a[2 * lane + 1];
        sums[LANES / 2 + lane] = b[2 * lane] + b[2 * lane + 1];
    }
    return sums;
#endif
}

/* Lane i gets the sum of vector i, in an order that is the same for all. Spoils the vectors. */
INLINE Vec vec_sum_each(Vec vectors[LANES]) {
    UNROLL
    for (int64_t i = 0; i < LANES - 1; i++)
        vectors[i] = vec_fold(vectors[2 * i % LANES], vectors[(2 * i + 1) % LANES], i == LANES - 2);
    return vectors[LANES - 2];
}

INLINE float vec_largest(Vec value) {
    UNROLL
    for (int distance = LANES / 2; distance > 0; distance /= 2)
        value = vec_max(value, vec_swap(value, distance));
    return value[0];
}

/* Splits x <= 0 as n ln 2 + r. Returns exp(r) - 1, by its series, and sets *power to 2^n. Results
 * too small for a normal float get a power of 0. */
INLINE Vec vec_exp_parts(Vec x, Vec *power) {
    const float rounder = 0x1.8p23F; /* adding it leaves the nearest integer in the low bits */
    x = vec_max(vec_all(-88.0F), x);
    Vec shifted = x * 1.44269504F + rounder;
    Vec n = shifted - rounder;
    Vec r = x - n * 0.693359375F + n * 2.12194440e-4F;
    *power = (Vec)(((Bits)shifted + 127) << 23);
    Vec series = r * (1.0F / 720) + 1.0F / 120;
    series = (series * r + 1.0F / 24) * r + 1.0F / 6;
    return (series * r + 0.5F) * r * r + r;
}

/* For x <= 0. */
INLINE Vec vec_exp(Vec x) {
    Vec power;
    Vec rest = vec_exp_parts(x, &power);
    return rest * power + power;
}

/* For x <= 0. */
INLINE Vec vec_expm1(Vec x) {
    Vec power;
    Vec rest = vec_exp_parts(x, &power);
    return rest * power + (power - 1.0F);
}

/* For x in [0, 1], as 2 atanh(x / (2 + x)). */
INLINE Vec vec_log1p(Vec x) {
    Vec s = x / (x + 2.0F);
    Vec square = s * s;
    Vec series = square * (2.0F / 13) + 2.0F / 11;
    series = (series * square + 2.0F / 9) * square + 2.0F / 7;
    series = (series * square + 2.0F / 5) * square + 2.0F / 3;
    return (series * square + 2.0F) * s;
}

#endif
