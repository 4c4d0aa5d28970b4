#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/numbers.h"
#include "base/random.h"
#include "data/import/rows/cell.h"

static void assert_rounds_to_float(const char *cell) {
    float value = 0, expected = (float)strtod(cell, NULL);
    assert_true(cell_float(cell, &value));
    assert_memory_equal(&value, &expected, sizeof value);
}

static void test_floats_next_to_a_tie(void **state) {
    (void)state;
    for (uint64_t i = 0; i < 20000; i++) {
        float low = ldexpf(1 + (float)random_unit(random_at(4, i)), -(int)(i % 140));
        double tie = ((double)low + nextafterf(low, 9)) / 2;
        char *cell = text_format("%.*e", 15 + (int)(i % 4), tie);
        assert_rounds_to_float(cell);
        free(cell);
    }
    assert_rounds_to_float("-0.000");
    assert_rounds_to_float("0.00000012345678901234567");
}

static void test_local_numbers(void **state) {
    (void)state;
    static const struct {
        const char *cell;
        char mark;
        double value; /* 0 where it is no number */
    } CASES[] = {{"1,5", ',', 1.5},        {"-1.234.567,5", ',', -1234567.5},
                 {"1 200", '.', 1200},     {"1,234.5", '.', 1234.5},
                 {"1'200.5", '.', 1200.5}, {",5", ',', 0.5},
                 {"1,5", '.', 0},          {"1.5", ',', 0},
                 {"0.123", ',', 0},        {"1234,567", '.', 0},
                 {"1,2,3", ',', 0}};
    for (int i = 0; i < COUNT_OF(CASES); i++) {
        double value = 0;
        assert_int_equal(cell_local_number(CASES[i].cell, CASES[i].mark, &value),
                         CASES[i].value != 0);
        assert_true(value == CASES[i].value);
    }
}

static void test_numbers_round_as_strtod(void **state) {
    (void)state;
    for (uint64_t i = 0; i < 100000; i++) {
        double scale = (double)(UINT64_C(1) << random_below(random_at(1, i), 64)) * 1e-12;
        double drawn = (random_unit(random_at(2, i)) - 0.5) * scale;
        int digits = (int)random_below(random_at(3, i), 22);
        char *cell =
            i % 2 ? text_format("%.*e", digits, drawn) : text_format("%.*f", digits, drawn);
        double value = 0;
        double expected = strtod(cell, NULL);
        assert_true(cell_number(cell, &value));
        assert_memory_equal(&value, &expected, sizeof value);
        assert_rounds_to_float(cell);
        free(cell);
    }
}

static void test_near_numbers_are_text(void **state) {
    (void)state;
    static const char *const CELLS[] = {"-",    ".",    "1e",  "1e+",  "e5",
                                        "0x10", "1,5,", "1 2", "1.2.3"};
    for (int i = 0; i < COUNT_OF(CELLS); i++)
        assert_int_equal(cell_kind(CELLS[i]), CELL_TEXT);
}

static void test_ids(void **state) {
    (void)state;
    static const struct {
        const char *cell;
        int64_t number;
    } NUMBERS[] = {{"0", 0},
                   {"-7", -7},
                   {"2746.0", 2746},
                   {"2746,0", 2746},
                   {"1e+05", 100000},
                   {"9007199254740991.0", 9007199254740991},
                   {"9007199254740993", 9007199254740993},
                   {"2.746e+03", 2746},
                   {"9223372036854775807", INT64_MAX}};
    static const char *const TEXTS[] = {"007",
                                        "NA",
                                        "1,000",
                                        "1.5",
                                        "12e3",
                                        "+1",
                                        "9223372036854775808",
                                        "1e345",
                                        "1.5e3",
                                        "20240101120000000.25"};
    static const char *const INEXACT[] = {"1.23457E+11",           "9.007199254740994000e+15",
                                          "9007199254740992.0",    "-9007199254740994,0",
                                          "9.007199254740992e+15", "1e+16",
                                          "1.2345678901234568E18", "12345678901234567168.00"};
    Id id;
    for (int i = 0; i < COUNT_OF(NUMBERS); i++) {
        assert_true(cell_id(NUMBERS[i].cell, &id));
        assert_null(id.text);
        assert_int_equal(id.number, NUMBERS[i].number);
    }
    for (int i = 0; i < COUNT_OF(TEXTS); i++) {
        assert_true(cell_id(TEXTS[i], &id));
        assert_ptr_equal(id.text, TEXTS[i]);
    }
    for (int i = 0; i < COUNT_OF(INEXACT); i++)
        assert_false(cell_id(INEXACT[i], &id));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_numbers_round_as_strtod),
        cmocka_unit_test(test_floats_next_to_a_tie),
        cmocka_unit_test(test_local_numbers),
        cmocka_unit_test(test_near_numbers_are_text),
        cmocka_unit_test(test_ids),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
