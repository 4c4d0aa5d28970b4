/* The 16-bit types against their definition: kernels/half.h, and each back end's vector code. */
#include <float.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "kernels/half.h"
#include "kernels/ops.h"

enum { PATTERNS = 1 << 16, SIGN = 0x8000 };

typedef struct {
    ElementType type;
    int fraction_bits, bias;
    unsigned infinity;
} Format;

static Format BF16 = {TYPE_BF16, 7, 127, 0x7f80}, F16 = {TYPE_F16, 10, 15, 0x7c00};

/* Of a pattern without its sign. Infinity counts as the next power of two, as it does in rounding.
 */
static double size_of(const Format *format, unsigned pattern) {
    int exponent = (int)(pattern >> format->fraction_bits), one = 1 << format->fraction_bits;
    return ldexp((int)pattern % one + (exponent > 0 ? one : 0),
                 (exponent > 0 ? exponent : 1) - format->bias - format->fraction_bits);
}

/* Exact, even where the processor has been told to flush subnormal results. */
static uint32_t bits_of(double size) {
    return size < FLT_MIN ? (uint32_t)ldexp(size, 149) : float_bits((float)size);
}

static bool is_nan(const Format *format, unsigned pattern) {
    return (pattern & ~SIGN) > format->infinity;
}

static float value_of(const Format *format, unsigned pattern) {
    if (is_nan(format, pattern))
        return NAN;
    unsigned size = pattern & ~SIGN;
    return float_from_bits(
        (pattern & SIGN) << 16 |
        (size == format->infinity ? float_bits(INFINITY) : bits_of(size_of(format, size))));
}

static void assert_same(float got, float want) {
    if (isnan(want))
        assert_true(isnan(got));
    else
        assert_int_equal(float_bits(got), float_bits(want));
}

/* Floats, and the patterns that they round to. */
typedef struct {
    float *values;
    uint16_t *patterns;
    int64_t count;
} Examples;

static void add_example(Examples *examples, uint32_t bits, unsigned pattern) {
    for (unsigned sign = 0; sign <= SIGN; sign += SIGN) {
        examples->values[examples->count] = float_from_bits(bits | sign << 16);
        examples->patterns[examples->count++] = (uint16_t)(pattern | sign);
    }
}

/* Every number, every tie and the floats on both sides of it, what lies out of range, and NaN. */
static Examples examples_of(const Format *format) {
    static const uint32_t NANS[] = {0x7f800001, 0x7f807fff, 0x7f808000, 0x7fc00000, 0x7fffffff};
    int64_t room = (int64_t)4 * PATTERNS;
    Examples examples = {NEW_ARRAY(float, room), NEW_ARRAY(uint16_t, room), 0};
    for (unsigned low = 0; low < format->infinity; low++) {
        uint32_t tie = bits_of((size_of(format, low) + size_of(format, low + 1)) / 2);
        add_example(&examples, bits_of(size_of(format, low)), low);
        add_example(&examples, tie - 1, low);
        add_example(&examples, tie, low + low % 2);
        add_example(&examples, tie + 1, low + 1);
    }
    add_example(&examples, 1, 0);
    for (int exponent = format->bias + 1; exponent < FLT_MAX_EXP; exponent++)
        add_example(&examples, bits_of(ldexp(1, exponent)), format->infinity);
    add_example(&examples, float_bits(FLT_MAX), format->infinity);
    add_example(&examples, float_bits(INFINITY), format->infinity);
    for (int i = 0; i < COUNT_OF(NANS); i++)
        add_example(&examples, NANS[i], format->infinity + 1);
    return examples;
}

static void examples_free(Examples *examples) {
    free(examples->values);
    free(examples->patterns);
}

static void the_definition_gives_known_numbers(void **state) {
    (void)state;
    assert_same(value_of(&F16, 0x3c00), 1);
    assert_same(value_of(&F16, 0x7bff), F16_LARGEST);
    assert_same(value_of(&F16, 0x8001), -0x1p-24F);
    assert_same(value_of(&BF16, 0xc049), -3.140625F);
    assert_same(value_of(&BF16, 0x0001), 0x1p-133F);
}

static void every_pattern_goes_there_and_back(void **state) {
    const Format *format = *state;
    for (unsigned pattern = 0; pattern < PATTERNS; pattern++) {
        float value = half_to_float(format->type, (uint16_t)pattern);
        assert_same(value, value_of(format, pattern));
        unsigned back = half_from_float(format->type, value);
        assert_true(is_nan(format, pattern) ? is_nan(format, back) : back == pattern);
    }
}

static void floats_round_to_the_nearest_and_ties_to_even(void **state) {
    const Format *format = *state;
    Examples examples = examples_of(format);
    for (int64_t i = 0; i < examples.count; i++) {
        float value = examples.values[i], want = value_of(format, examples.patterns[i]);
        assert_same(value_of(format, half_from_float(format->type, value)), want);
        assert_same(float_rounded(format->type, value), want);
        assert_same(float_rounded(TYPE_F32, value), value);
    }
    examples_free(&examples);
}

/* Through a map from one type to the other, which must give the examples' patterns. */
static void assert_mapped(const Device *device, const Format *format, const Examples *examples,
                          bool narrows, int64_t columns) {
    int64_t rows = divide_up(examples->count, columns), cells = rows * columns;
    float *values = NEW_ZEROED(float, cells);
    memcpy(values, examples->values, (size_t)examples->count * sizeof(float));
    Tensor wide = tensor_packed(TYPE_F32, rows, columns);
    Tensor narrow = tensor_packed(format->type, rows, columns);
    Tensor from = device_tensor_from(device, narrows ? wide : narrow, values);
    Tensor to = device_tensor(device, narrows ? narrow : wide);
    ops_map(device, to, from, NULL);
    device_download(device, values, to);
    for (int64_t i = 0; i < examples->count; i++) {
        /* The tuned kernels may flush what is subnormal even as a float. */
        if (values[i] != 0 || fpclassify(examples->values[i]) != FP_SUBNORMAL)
            assert_same(values[i], value_of(format, examples->patterns[i]));
    }
    device_free(device, &from);
    device_free(device, &to);
    free(values);
}

static void vectors_convert_alike(void **state) {
    static const int64_t WIDTHS[] = {3, 32, 47};
    Examples examples = examples_of(*state);
    static const char *const KERNELS[] = {"portable", "avx2", "avx512"};
    for (int d = 0; d < COUNT_OF(KERNELS); d++) {
        Device device;
        if (device_open(KERNELS[d], &device) != STATUS_OK) {
            assert_true(d > 0);
            continue;
        }
        for (int i = 0; i < COUNT_OF(WIDTHS); i++)
            for (int narrows = 0; narrows < 2; narrows++)
                assert_mapped(&device, *state, &examples, narrows, WIDTHS[i]);
    }
    examples_free(&examples);
}

#define IN_FORMAT(test, format)                                                                    \
    { .name = #test " in " #format, .test_func = (test), .initial_state = &(format) }
#define IN_BOTH_FORMATS(test) IN_FORMAT(test, BF16), IN_FORMAT(test, F16)

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_definition_gives_known_numbers),
        IN_BOTH_FORMATS(every_pattern_goes_there_and_back),
        IN_BOTH_FORMATS(floats_round_to_the_nearest_and_ties_to_even),
        IN_BOTH_FORMATS(vectors_convert_alike),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
