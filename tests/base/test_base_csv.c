#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>

#include "base/csv.h"
#include "base/numbers.h"

static void assert_written(const char *text, const char *before, const char *after) {
    char *cell = NULL, *wanted = text_format("%s%s%s", before, text, after);
    size_t size = 0;
    FILE *csv = open_memstream(&cell, &size);
    bool guarded = csv_put_text(csv, text);
    assert_int_equal(fclose(csv), 0);
    assert_string_equal(cell, wanted);
    assert_int_equal(guarded, text_ends_with(before, "'"));
    cell[size - (*after == '"')] = '\0';
    assert_int_equal(csv_is_guarded(cell + (*cell == '"')), guarded);
    free(wanted);
    free(cell);
}

static void ordinary_text_stays(void **state) {
    (void)state;
    static const char *const TEXTS[] = {
        "",       "0",     "-7",  "123456789012345", "ann",   "n007", "e5",      "T1",
        "3a",     "1f2e3", "May", "market1",         "true1", "#tag", "O'Neill", "Zürich",
        "user-1", "1_2",   "a=b", "ann@example.org", "cs.LG", "NA",   "2nd",     "5 apples"};
    for (int i = 0; i < COUNT_OF(TEXTS); i++)
        assert_written(TEXTS[i], "", "");
    assert_written("0;3", "\"", "\"");
}

static void what_a_spreadsheet_changes_is_guarded(void **state) {
    (void)state;
    static const char *const TEXTS[] = {
        "=1+1", "+1",    "-x",     "@home",  " 7",    "＝1",   "007",   "-0",   "1234567890123456",
        "1e5",  "12E-3", "1.50",   "1-2",    "1/2",   "12:30", "50%",   "$5",   "5 €",
        "(5)",  "3pm",   "MARCH1", "Sept-2", "1 dec", "TRUE",  "false", "#N/A", "2024-03-31T14:05Z",
        "'007", "''"};
    for (int i = 0; i < COUNT_OF(TEXTS); i++)
        assert_written(TEXTS[i], "'", "");
    assert_written("1,000", "\"'", "\"");
    assert_written("'s-Hertogenbosch", "'", "");
    assert_false(csv_is_guarded("'s-Hertogenbosch"));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(ordinary_text_stays),
                                       cmocka_unit_test(what_a_spreadsheet_changes_is_guarded)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
