#include "tests/support/scratch.h"

#include <math.h>

#include "base/numbers.h"
#include "tools/cli/commands.h"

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

typedef struct {
    unsigned metrics;
    const char *config;
} Extras;

static const Option EXTRA_TABLE[] = {
    {"metrics", OPTION_CHOICES, offsetof(Extras, metrics), "A,B", "f1", "",
     .choices = (const char *const[]){"loss", "f1", "f1_macro", NULL}},
    {"config", OPTION_CONFIG, offsetof(Extras, config), "FILE", .help = ""},
};
static const OptionGroup EXTRA_GROUP = {"Extras", EXTRA_TABLE, COUNT_OF(EXTRA_TABLE)};
static const OptionGroup GROUP = {"Settings", TABLE, COUNT_OF(TABLE)};

static Settings settings;
static Extras extras;
static OutputOptions output;
static OptionValues sets[] = {{.group = &GROUP, .values = &settings},
                              {.group = &OUTPUT_OPTIONS, .values = &output},
                              {.group = &EXTRA_GROUP, .values = &extras}};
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
    extras = (Extras){0};
    options_free(sets, COUNT_OF(sets));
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
        {"--metrics f1,auc",
         "one or more of loss, f1 and f1_macro, with commas between, not 'f1,auc'"},
        {"--metrics f1,", "not 'f1,'"},
        {"--metrics f", "not 'f'"},
        {"--layers", "--layers needs a value"},
        {"--layers=", "--layers needs a value"},
        {"-o --force", "-o needs a value"},
        {"--residual=maybe", "--residual must stand alone, or be true or false, not 'maybe'"},
        {"--residual=", "true or false, not ''"},
        {"--residual false", "write --residual=false"},
        {"--no-residual", "did you mean --residual=false?"},
        {"--format dnese", "not 'dnese'; did you mean 'dense'?"},
        {"--metrics loss,f1-marco", "not 'loss,f1-marco'; did you mean 'f1_macro'?"},
        {"--parts 2", "train has no option --parts, which belongs to partition; see"},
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

static void a_list_of_choices_replaces_its_default_and_is_recorded(void **state) {
    (void)state;
    assert_ok(parse(""));
    assert_int_equal(extras.metrics, 2);
    assert_ok(parse("--metrics f1_macro,loss"));
    assert_int_equal(extras.metrics, 5);
    Json *json = json_new(false);
    json_begin_object(json, NULL);
    options_to_json(&sets[2], json);
    json_end_object(json);
    assert_string_equal(json_text(json), "{\"metrics\":[\"loss\",\"f1_macro\"],\"config\":null}\n");
    json_free(json);
}

static Status parse_file(const char *text, const char *line) {
    assert_ok(file_write_text("a.conf", text));
    return parse(line);
}

static void every_spelling_in_a_file_is_read(void **state) {
    (void)state;
    static const char *const FILES[] = {
        "--layers 2\n--weight-decay=5e-4\n--residual\n--metrics loss,f1\n-o a#1 b",
        "# A recipe\n\n layers\t2 # deep\nweight_decay 5e-4\nresidual # yes\nmetrics loss, f1\n"
        "output 'a#1 b'#\n",
        "\xef\xbb\xbfLayers = 2\r\nweight_decay=5e-4\r\nresidual = True\r\nforce = false\r\n"
        "metrics = \"loss,f1\"\r\noutput = a#1 b  \r\n",
        "layers:\xc2\xa0\x32\rweight-decay: 5e-4\rresidual: yes\rmetrics: F1,loss\routput: a#1 b\r",
    };
    for (int i = 0; i < COUNT_OF(FILES); i++) {
        assert_ok(parse_file(FILES[i], "--config a.conf"));
        assert_true(settings.layers == 2 && settings.decay == 5e-4 && settings.residual);
        assert_true(extras.metrics == 3 && settings.dropout == 0.5 && !output.force);
        assert_string_equal(output.path, "a#1 b");
        assert_true(options_given(&sets[0], "layers") && !options_given(&sets[0], "dropout"));
    }
}

static void the_command_line_wins_over_a_file(void **state) {
    (void)state;
    assert_ok(parse_file("layers 2\nseed -4\nresidual false\ndropout 0.25\n",
                         "--layers 5 --config a.conf --residual --dropout 0"));
    assert_true(settings.layers == 5 && settings.seed == -4);
    assert_true(settings.residual && settings.dropout == 0);
    assert_bad_input(parse_file("layers two", "--layers 5 --config a.conf"), "not 'two'");
}

static void the_command_line_turns_a_files_flag_off(void **state) {
    (void)state;
    assert_ok(parse_file("residual\nforce\n", "--config a.conf --residual=false"));
    options_default(&sets[0], "residual", "true");
    assert_true(!settings.residual && output.force);
    assert_false(options_given(&sets[0], "residual"));
    assert_null(options_first_given(&sets[0]));
}

static void mistakes_in_a_file_are_explained(void **state) {
    (void)state;
    static const char *const CASES[][2] = {
        {"#\r\n\r\nlayers = 0",
         "a.conf, line 3: --layers must be a whole number from 1 to 64, not"},
        {"layers 2\n--layers 2", "line 2: --layers is given on line 1 already"},
        {"config a.conf", "line 1: --config cannot be used inside an options file"},
        {"laeyrs = 2", "line 1: train has no option --laeyrs; did you mean --layers?"},
        {"layers", "--layers needs a value"},
        {"output = # none", "--output needs a value"},
        {"residual =", "true or false, not ''"},
        {"residual maybe", "true or false, not 'maybe'"},
        {"metrics loss f1", "not 'loss f1'"},
        {"--layers 2 --seed 1", "'--seed 1' is a second option"},
        {"--residual --force", "'--force' is a second option"},
        {"output \"a", "the quote in \"a is never closed"},
        {"output \"a\" b", "'b' follows the closing quote"},
        {"[train]", "'[train]' is no option"},
        {"layers,2", "'layers,2' is no option"},
    };
    for (int i = 0; i < COUNT_OF(CASES); i++)
        assert_bad_input(parse_file(CASES[i][0], "--config a.conf"), CASES[i][1]);
    assert_bad_input(parse("--config b.conf"), "cannot read b.conf");
    assert_bad_input(parse("--config ."), "cannot read .");
    assert_int_equal(truncate("a.conf", 2 << 20), 0);
    assert_bad_input(parse("--config a.conf"), "larger than 1 MiB");
}

static Status parse_bytes(const char *bytes, size_t size) {
    FILE *file = fopen("a.conf", "wb");
    assert_non_null(file);
    assert_int_equal(fwrite(bytes, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
    return parse("--config a.conf");
}

static void utf16_is_read_by_its_bom(void **state) {
    (void)state;
    static const char LITTLE[] = "\xff\xfeo\0 \0\xe9\0", BIG[] = "\xfe\xff\0o\0 \0\xe9";
    assert_ok(parse_bytes(LITTLE, 8));
    assert_string_equal(output.path, "\xc3\xa9");
    assert_ok(parse_bytes(BIG, 8));
    assert_string_equal(output.path, "\xc3\xa9");
    assert_bad_input(parse_bytes(LITTLE, 7), "a.conf is not text in UTF-8");
    assert_bad_input(parse_bytes(LITTLE + 2, 6), "a.conf is not text in UTF-8");
}

int main(void) {
    options_set_owner_finder(command_list_owners);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(defaults_fill_what_is_not_given),
        cmocka_unit_test(every_spelling_is_read),
        cmocka_unit_test(mistakes_are_explained),
        cmocka_unit_test(later_defaults_yield_to_the_user_and_are_recorded),
        cmocka_unit_test(a_list_of_choices_replaces_its_default_and_is_recorded),
        SCRATCH_TEST(every_spelling_in_a_file_is_read),
        SCRATCH_TEST(the_command_line_wins_over_a_file),
        SCRATCH_TEST(the_command_line_turns_a_files_flag_off),
        SCRATCH_TEST(mistakes_in_a_file_are_explained),
        SCRATCH_TEST(utf16_is_read_by_its_bom),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
