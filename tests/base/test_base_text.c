/* Text, JSON, memory and messages. */
#include "tests/support/scratch.h"

#include <math.h>

#include "base/caller.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/random.h"
#include "tools/console/console.h"

static void counts_have_commas(void **state) {
    (void)state;
    assert_string_equal(text_count(0).text, "0");
    assert_string_equal(text_count(999).text, "999");
    assert_string_equal(text_count(-100).text, "-100");
    assert_string_equal(text_count(2449029).text, "2,449,029");
    assert_string_equal(text_count(INT64_MIN).text, "-9,223,372,036,854,775,808");
}

static void units_change_where_rounding_carries(void **state) {
    (void)state;
    assert_string_equal(text_bytes(512).text, "512 B");
    assert_string_equal(text_bytes(1400000).text, "1.4 MB");
    assert_string_equal(text_bytes(999999).text, "1.0 MB");
    assert_string_equal(text_bytes(INT64_MAX).text, "9.2 EB");
    assert_string_equal(text_seconds(310e-6).text, "310 us");
    assert_string_equal(text_seconds(999.9e-6).text, "1.00 ms");
    assert_string_equal(text_seconds(0.0125).text, "12.5 ms");
    assert_string_equal(text_seconds(1.25).text, "1.25 s");
    assert_string_equal(text_seconds(59.99).text, "1 min 00 s");
    assert_string_equal(text_seconds(200).text, "3 min 20 s");
    assert_string_equal(text_seconds(3599.9).text, "1 h 00 min");
    assert_string_equal(text_seconds(7500).text, "2 h 05 min");
}

static void malformed_utf8_is_recognised(void **state) {
    (void)state;
    assert_int_equal(text_character_bytes("a"), 1);
    assert_int_equal(text_character_bytes("\xc3\xa9"), 2);
    assert_int_equal(text_character_bytes("\xf0\x9f\x99\x82"), 4);
    assert_int_equal(text_character_bytes("\xe9"), 0);         /* Latin-1 */
    assert_int_equal(text_character_bytes("\xc0\x80"), 0);     /* overlong */
    assert_int_equal(text_character_bytes("\xed\xa0\x80"), 0); /* surrogate */
}

static void string_lists_grow_and_copy(void **state) {
    (void)state;
    StringList list = {0};
    for (int i = 0; i < 1000; i++)
        strings_append(&list, "abcdefg", (size_t)(i % 8));
    StringList copy = strings_copy(&list);
    strings_free(&list);
    strings_append(&copy, "last", 4);
    assert_int_equal(copy.count, 1001);
    assert_string_equal(strings_at(&copy, 0), "");
    assert_string_equal(strings_at(&copy, 995), "abc");
    assert_string_equal(strings_at(&copy, 1000), "last");
    strings_free(&copy);
}

static void json_has_every_kind_of_value(void **state) {
    (void)state;
    Json *json = json_new(false);
    json_begin_object(json, NULL);
    json_string(json, "text", "\"\n\xc3\xa9\xe9");
    json_string(json, "none", NULL);
    json_begin_array(json, "list");
    json_integer(json, NULL, INT64_MIN);
    json_number(json, NULL, 0.1);
    json_number(json, NULL, 100);
    json_number(json, NULL, NAN);
    json_bool(json, NULL, true);
    json_end_array(json);
    json_end_object(json);
    assert_string_equal(json_text(json), "{\"text\":\"\\\"\\n\xc3\xa9\xef\xbf\xbd\",\"none\":null,"
                                         "\"list\":[-9223372036854775808,0.1,100,null,true]}\n");
    json_free(json);

    json = json_new(true);
    json_begin_object(json, NULL);
    json_integer(json, "a", 1);
    json_end_object(json);
    assert_string_equal(json_text(json), "{\n  \"a\": 1\n}\n");
    json_free(json);
}

static void json_numbers_read_back_exactly(void **state) {
    (void)state;
    for (int i = 0; i < 2000; i++) {
        double value = ldexp(random_unit(random_at(1, (uint64_t)i)) - 0.5, i - 1000);
        Json *json = json_new(false);
        json_number(json, NULL, value);
        assert_true(strtod(json_text(json), NULL) == value);
        json_free(json);
    }
}

static void messages_nest_and_keep_their_ends(void **state) {
    (void)state;
    error_record("inner");
    error_record("outer: %s", error_message());
    assert_string_equal(error_message(), "outer: inner");
    error_record("file: %*s; the remedy", 3 * ERROR_MESSAGE_BYTES, "value");
    assert_true(text_starts_with(error_message(), "file: "));
    assert_true(text_ends_with(error_message(), "value; the remedy"));
}

static void memory_is_aligned_and_counted(void **state) {
    (void)state;
    enum { BYTES = 64 << 20 };
    int64_t before = memory_peak_bytes();
    char *empty = memory_aligned(0);
    volatile char *large = memory_aligned(BYTES);
    assert_int_equal((uintptr_t)empty % 64, 0);
    assert_int_equal((uintptr_t)large % 64, 0);
    for (int i = 0; i < BYTES; i += 1024)
        large[i] = 1;
    assert_in_range(memory_peak_bytes() - before, BYTES / 2, BYTES + BYTES / 2);
    free(empty);
    free((char *)large);
}

static void allocate_too_much(void) {
    REQUIRE(freopen("stderr", "w", stderr));
    free(memory_alloc(INT64_MAX / 2, 4));
}

static void an_overflowing_size_is_fatal(void **state) {
    (void)state;
    assert_int_equal(run_in_child(allocate_too_much), 1);
    assert_file_holds("stderr",
                      "halograph: error: cannot allocate 4611686018427387903 items of 4 bytes\n");
}

static void a_remedy_is_replaced_whatever_the_values_hold(void **state) {
    (void)state;
    error_record("%s has %d rows; %s", "a; b", 3, "c; d");
    error_set_remedy("mend it");
    assert_string_equal(error_message(), "a; b has 3 rows; mend it");
    error_record("%s is missing", "a; b");
    error_set_remedy("restore it");
    assert_string_equal(error_message(), "a; b is missing; restore it");
}

int main(void) {
    (void)caller_set(&CONSOLE_CALLER);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_remedy_is_replaced_whatever_the_values_hold),
        cmocka_unit_test(counts_have_commas),
        cmocka_unit_test(units_change_where_rounding_carries),
        cmocka_unit_test(malformed_utf8_is_recognised),
        cmocka_unit_test(string_lists_grow_and_copy),
        cmocka_unit_test(json_has_every_kind_of_value),
        cmocka_unit_test(json_numbers_read_back_exactly),
        cmocka_unit_test(messages_nest_and_keep_their_ends),
        cmocka_unit_test(memory_is_aligned_and_counted),
        SCRATCH_TEST(an_overflowing_size_is_fatal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
