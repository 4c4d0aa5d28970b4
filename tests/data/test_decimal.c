/* decimal_put beside printf. */
#include "tests/support/scratch.h"

#include <float.h>
#include <math.h>

#include "base/numbers.h"
#include "base/random.h"
#include "data/predictions/decimal.h"

static void assert_as_printf(double value, int digits) {
    char wanted[DECIMAL_ROOM], text[DECIMAL_ROOM];
    assert_true(snprintf(wanted, sizeof wanted, "%.*g", digits, value) < DECIMAL_ROOM);
    *decimal_put(text, value, digits) = '\0';
    assert_string_equal(text, wanted);
}

static void assert_neighbours_as_printf(double value, int digits) {
    assert_as_printf(nextafter(value, 0), digits);
    assert_as_printf(-value, digits);
    assert_as_printf(nextafter(value, INFINITY), digits);
}

static void special_values_and_powers(void **state) {
    (void)state;
    const double values[] = {0, 0.5, 2.5, 1200, 1e-4, 123456789, DBL_MIN, DBL_MAX, INFINITY, NAN};
    for (int digits = 1; digits <= DECIMAL_MAX_DIGITS; digits++) {
        for (int i = 0; i < COUNT_OF(values); i++)
            assert_neighbours_as_printf(values[i], digits);
        for (int power = -1074; power < 200; power++)
            assert_as_printf(ldexp(1, power), digits);
        for (int power = -300; power < 50; power++) {
            assert_neighbours_as_printf(pow(10, power), digits);
            for (int tenths = 4; tenths <= 6; tenths++)
                assert_as_printf(pow(10, power) * (1 - tenths * pow(10, -digits - 1)), digits);
        }
    }
}

static void random_values_and_ties(void **state) {
    (void)state;
    for (uint64_t i = 0; i < 30000; i++) {
        uint64_t bits = random_at(1, i), more = random_at(2, i);
        int digits = 1 + (int)random_below(more, DECIMAL_MAX_DIGITS);
        double any = 0;
        float single = 0;
        memcpy(&any, &bits, sizeof any);
        memcpy(&single, &bits, sizeof single);
        assert_as_printf(any, digits);
        assert_as_printf(single, 9);
        assert_as_printf(exp(-20 * random_unit(bits)), 7);
        double whole = floor(random_unit(bits) * pow(10, digits));
        double power = pow(10, (double)(more % 30) - 20);
        assert_as_printf(whole * power, digits);
        assert_neighbours_as_printf((whole + 0.5) * power, digits);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(special_values_and_powers),
        cmocka_unit_test(random_values_and_ties),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
