#include "tests/unit/scratch.h"

#include <math.h>

#include "base/numbers.h"
#include "tools/commands.h"

typedef struct {
    int64_t layers, seed;
    double decay, dropout;
    int format;
    bool residual;
} Settings;

static const Option TABLE[] = {
    {"layers", OPTION_INTEGER, offsetof(Settings, layers), "N", "3", "", .low = 1, .high = 64},
    {"seed", OPTION_INTEGER, offsetof(Settings, seed), "N", "0", "", .low = -5, .high = INFINITY},
    {"weight-decay", OPTION_NUMBER, offsetof(Settings, decay), "X", "0", "", .high = INFINITY},
    {"dropout", OPTION_NUMBER, offsetof(Settings, dropout), "P", "0.5", "", .high = 1,
     .open_high = true},
    {"format", OPTION_CHOICE, offsetof(Settings, format), NULL, "coo", "",
     .choices = (const char *const[]){"csr", "coo", "dense", NULL}},
    {"residual", OPTION_FLAG, offsetof(Settings, residual), .help = ""},
};
static const OptionGroup GROUP = {"Settings", TABLE, COUNT_OF(TABLE)};

static Settings settings;
static OutputOptions output;
static OptionValues sets[] = {{.group = &GROUP, .values = &settings},
                              {.group = &OUTPUT_OPTIONS, .values = &output}};
static const char *operand;

static Status parse(const char *line) {
    static char words[256];
    char *argv[32], *rest = words;
    int argc = 0;
    snprintf(words, sizeof words, "train %s", line);
    while (rest && *rest)
        argv[argc++] = strsep(&rest, " ");
    settings = (Settings){0};
    output = (OutputOptions){0};
    return options_parse(argc, argv, sets, COUNT_OF(sets), &operand);
}

static void defaults_fill_what_is_not_given(void **state) {
    (void)state;
    assert_ok(parse(""));
    assert_true(settings.layers == 3 && settings.dropout == 0.5 && settings.format == 1);
    assert_null(operand);
    assert_null(options_first_given(&sets[0]));
    assert_bad_input(output_options_check(&output), "-o");
}

static void every_spelling_is_read(void **state) {
    (void)state;
    assert_ok(parse("--layers=010 data --seed -5 --weight-decay 5e-4 --residual -o a=b --force"));
    assert_true(settings.layers == 10 && settings.seed == -5 && settings.decay == 5e-4);
    assert_true(settings.residual && output.force);
    assert_string_equal(output.path, "a=b");
    assert_string_equal(operand, "data");
    assert_true(options_given(&sets[0], "seed") && !options_given(&sets[0], "dropout"));
    assert_ok(parse("--seed 9007199254740993 -- --layers"));
    assert_int_equal(settings.seed, 9007199254740993);
    assert_string_equal(operand, "--layers");
}

static void mistakes_are_explained(void **state) {
    (void)state;
    static const char *const CASES[][2] = {
        {"--layers 0", "--layers must be a whole number from 1 to 64, not '0'"},
        {"--layers 2.5", "not '2.5'"},
        {"--seed 99999999999999999999", "does not fit in 64 bits"},
        {"--dropout 1", "--dropout must be a number of at least 0 and below 1, not '1'"},
        {"--dropout 0,5", "not '0,5'"},
        {"--dropout nan", "not 'nan'"},
        {"--weight-decay inf", "must be a number of at least 0, not 'inf'"},
        {"--format csc", "--format must be csr, coo or dense, not 'csc'"},
        {"--layers", "--layers needs a value"},
        {"--layers=", "--layers needs a value"},
        {"-o --force", "-o needs a value"},
        {"--residual=no", "--residual takes no value"},
        {"-o a --output b", "--output is given twice"},
        {"a b", "takes one input, but was given 'a' and 'b'"},
        {"--laeyrs 2", "train has no option --laeyrs; did you mean --layers?"},
        {"--weight_decay=1", "did you mean --weight-decay?"},
        {"--num-layers 2", "did you mean --layers?"},
        {"-seed 2", "did you mean --seed?"},
        {"--out a", "did you mean --output?"},
        {"--heads 4", "train has no option --heads; see 'halograph train --help'"},
        {"-x", "train has no option -x; see"},
    };
    for (int i = 0; i < COUNT_OF(CASES); i++)
        assert_bad_input(parse(CASES[i][0]), CASES[i][1]);
}

static void later_defaults_yield_to_the_user_and_are_recorded(void **state) {
    (void)state;
    assert_ok(parse("--layers 5"));
    options_default(&sets[0], "layers", "2");
    options_default(&sets[0], "dropout", "0");
    options_default(&sets[0], "residual", "true");
    Json *json = json_new(false);
    json_begin_object(json, NULL);
    options_to_json(&sets[0], json);
    options_to_json(&sets[1], json);
    json_end_object(json);
    assert_string_equal(json_text(json),
                        "{\"layers\":5,\"seed\":0,\"weight_decay\":0,\"dropout\":0,"
                        "\"format\":\"coo\",\"residual\":true,\"output\":null,\"force\":false}\n");
    json_free(json);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(defaults_fill_what_is_not_given),
        cmocka_unit_test(every_spelling_is_read),
        cmocka_unit_test(mistakes_are_explained),
        cmocka_unit_test(later_defaults_yield_to_the_user_and_are_recorded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
