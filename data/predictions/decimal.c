/* The digits are those of the value times a power of ten, rounded. In double precision that product
 * is off by less than a millionth, so only one that is nearly a tie needs printf's exact method. */
#include "data/predictions/decimal.h"

#include <endian.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"

static const double TENS[] = {1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                              1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
static const double SIXTEEN_TENS[] = {1e-48, 1e-32, 1e-16, 1e0,   1e16,  1e32,  1e48,
                                      1e64,  1e80,  1e96,  1e112, 1e128, 1e144, 1e160,
                                      1e176, 1e192, 1e208, 1e224, 1e240, 1e256, 1e272};
enum { LEAST_POWER = -48 };
/* The values for which the tables have a power. */
static const double LEAST = 1e-270, MOST = 1e40;
static const double NEAR_TIE = 1e-5;

/* Of ten, or one less. */
static int estimate_exponent(double value) {
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    int64_t of_two = (int64_t)(bits >> 52) - 1023;
    return (int)(of_two * 315653 >> 20); /* times log10(2) */
}

static double scale(double value, int power) {
    unsigned index = (unsigned)(power - LEAST_POWER);
    return value * TENS[index % 16] * SIXTEEN_TENS[index / 16];
}

/* Sets the leading digits of a positive value and the exponent of the first, if they are sure. */
static bool round_to_digits(double value, int digits, uint32_t *rounded, int *exponent) {
    if (!(value >= LEAST && value <= MOST))
        return false;
    *exponent = estimate_exponent(value);
    *exponent += scale(value, digits - 1 - *exponent) >= TENS[digits];
    double scaled = scale(value, digits - 1 - *exponent);
    *rounded = (uint32_t)scaled;
    double rest = scaled - *rounded;
    *rounded += rest > 0.5;
    if (*rounded == (uint32_t)TENS[digits]) {
        *rounded /= 10;
        ++*exponent;
    }
    return fabs(rest - 0.5) > NEAR_TIE;
}

/* The digits of a number below 10^8, with the first in the lowest byte. */
static uint64_t split_digits(uint64_t number) {
    uint64_t fours = number / 10000 | number % 10000 << 32;
    uint64_t hundreds = fours * 10486 >> 20 & 0x0000007f0000007fU;
    uint64_t pairs = hundreds | (fours - 100 * hundreds) << 16;
    uint64_t tens = pairs * 103 >> 10 & 0x000f000f000f000fU;
    return tens | (pairs - 10 * tens) << 8;
}

static void put_digits(char *text, uint64_t digits) {
    digits = htole64(digits | 0x3030303030303030U);
    memcpy(text, &digits, sizeof digits);
}

static char *put_exponent(char *text, int exponent) {
    int size = abs(exponent);
    *text++ = 'e';
    *text++ = exponent < 0 ? '-' : '+';
    if (size >= 100)
        *text++ = (char)('0' + size / 100);
    *text++ = (char)('0' + size / 10 % 10);
    *text++ = (char)('0' + size % 10);
    return text;
}

char *decimal_put(char *text, double value, int digits) {
    uint32_t rounded = 0;
    int exponent = 0;
    if (value != 0 && !round_to_digits(fabs(value), digits, &rounded, &exponent)) {
        int length = snprintf(text, DECIMAL_ROOM, "%.*g", digits, value);
        REQUIRE(length > 0 && length < DECIMAL_ROOM);
        return text + length;
    }
    *text = '-';
    text += signbit(value) != 0;
    rounded *= (uint32_t)TENS[DECIMAL_MAX_DIGITS - digits];
    char first = (char)('0' + rounded / 100000000);
    uint64_t others = split_digits(rounded % 100000000);
    int count = others ? 8 - __builtin_clzll(others) / 8 : 0; /* without trailing zeros */

    if (exponent < 0 && exponent >= -4) {
        put_digits(text, 0);
        text[1] = '.';
        text += 1 - exponent;
        *text++ = first;
        put_digits(text, others);
        return text + count;
    }
    bool is_fixed = exponent >= 0 && exponent < digits;
    int whole = is_fixed ? exponent : 0; /* of the others, those before the point */
    *text++ = first;
    put_digits(text, others);
    text += whole;
    if (count > whole) {
        *text++ = '.';
        put_digits(text, others >> 8 * whole);
        text += count - whole;
    }
    return is_fixed ? text : put_exponent(text, exponent);
}
