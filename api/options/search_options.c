#include "api/options/search_options.h"

#include <string.h>

#include "api/options/option_value.h"
#include "api/options/spelling.h"
#include "api/options/train_options.h"
#include "base/memory.h"
#include "base/numbers.h"

#define FIELD(name) offsetof(SearchOptions, name)

static const Option TABLE[] = {
    {"trials", OPTION_INTEGER, FIELD(trials), "N",
     .help = "try N sets of options and keep the best on the validation nodes: points of the grid "
             "of --search, or else variations of the options that are not given",
     .low = 1, .high = MAX_TRIALS},
    {"search", OPTION_TEXT, FIELD(first_axis), "NAME=A,B,..",
     .help = "try these values of an option. Repeat it for a grid", .repeats = FIELD(axes)},
    {"splits", OPTION_TEXT, FIELD(splits), "all|K,..",
     .help = "train on each of these splits of the data, into RUN/split-K, and report mean and "
             "deviation"},
};

const OptionGroup SEARCH_OPTIONS = {"Searches and splits", TABLE, COUNT_OF(TABLE)};

bool search_is_wanted(const SearchOptions *options, const TrainOptions *training) {
    return model_is_auto(&training->model) || options->trials > 0 || options->axes.count > 0;
}

/* An option's name, and then its values. Spaces round them and dashes before the name are left
 * out. */
static StringList split_axis(const char *axis) {
    StringList parts = {0};
    for (const char *at = axis + strspn(axis, " -"), *ends = "=";; at++, ends = ",") {
        at += strspn(at, " ");
        size_t length = strcspn(at, ends), kept = length;
        while (kept > 0 && at[kept - 1] == ' ')
            kept--;
        strings_append(&parts, at, kept);
        at += length;
        if (*at == '\0')
            break;
    }
    for (char *letter = parts.bytes; *letter != '\0'; letter++)
        *letter = *letter == '_' ? '-' : *letter;
    return parts;
}

static Status refuse_name(const char *name) {
    Spelling spelling = {.typed = name};
    for (int i = 0; i < TRAIN_OPTIONS.count; i++)
        spelling_consider(&spelling, TRAIN_OPTIONS.options[i].name);
    if (spelling.closest != NULL)
        return FAIL_INPUT("--search names '%s', which is no option of the model or its training; "
                          "did you mean %s?",
                          name, spelling.closest);
    return FAIL_INPUT("--search names '%s', which is no option of the model or its training; see "
                      "'halograph train --help'",
                      name);
}

static Status check_values(const Option *option, const StringList *parts) {
    for (int64_t i = 1; i < parts->count; i++) {
        const char *value = strings_at(parts, i);
        max_align_t parsed;
        if (value[0] == '\0' || strchr(value, ' ') != NULL ||
            (strcmp(option->name, "model") == 0 && strcmp(value, "auto") == 0))
            return FAIL_INPUT("--search gives %s the value '%s'; write %s=A,B,.. with plain values",
                              option->name, value, option->name);
        if (strcmp(value, "default") != 0 &&
            option_parse_value(option, value, &parsed) != STATUS_OK)
            return FAIL_INPUT("in --search, %s", error_message());
        for (int64_t earlier = 1; earlier < i; earlier++)
            if (strcmp(value, strings_at(parts, earlier)) == 0)
                return FAIL_INPUT("--search gives %s the value %s twice; keep one", option->name,
                                  value);
    }
    return STATUS_OK;
}

static Status check_axis(const StringList *parts, const OptionValues *training, bool *is_searched) {
    const char *name = strings_at(parts, 0);
    int index = options_find(&TRAIN_OPTIONS, name);
    if (parts->count == 1)
        return FAIL_INPUT("--search takes an option and its values, not '%s' alone; write them as "
                          "in lr=0.01,0.003",
                          name);
    if (index < 0)
        return refuse_name(name);
    if (!train_option_is_searchable(name))
        return FAIL_INPUT(
            "--search cannot vary %s, since the trials could then not be compared, or "
            "its values are lists themselves; %s",
            name, strcmp(name, "seed") == 0 ? "use --runs" : "give it as an option");
    if (training->typed[index] || is_searched[index])
        return FAIL_INPUT("%s is given twice, %s --search; keep one", name,
                          is_searched[index] ? "both times by" : "as an option and by");
    static const char *const KEEP_THE_WEIGHTS[] = {"label-input", "self-loops", "aggregate", NULL};
    if (((const TrainOptions *)training->values)->init != NULL && parts->count > 2 &&
        train_option_is_of_shape(name) && !text_is_among(name, KEEP_THE_WEIGHTS))
        return FAIL_INPUT("--search cannot vary %s with --init, whose weights fit only one value; "
                          "leave out one of the two",
                          name);
    is_searched[index] = true;
    return check_values(&TRAIN_OPTIONS.options[index], parts);
}

Status grid_check(const SearchOptions *options, const OptionValues *training) {
    bool is_searched[MAX_GROUP_OPTIONS] = {false};
    double size = 1;
    for (int i = 0; i < options->axes.count; i++) {
        StringList parts = split_axis(options->axes.of[i]);
        Status status = check_axis(&parts, training, is_searched);
        size *= (double)(parts.count - 1);
        strings_free(&parts);
        TRY(status);
    }
    if (size > (options->trials > 0 ? INT32_MAX : MAX_TRIALS))
        return FAIL_INPUT("--search spans %.0f trials, which are too many; give fewer values%s",
                          size, options->trials > 0 ? "" : ", or take a sample with --trials N");
    return STATUS_OK;
}

int64_t grid_size(const SearchOptions *options) {
    int64_t size = 1;
    for (int i = 0; i < options->axes.count; i++) {
        StringList parts = split_axis(options->axes.of[i]);
        size *= parts.count - 1;
        strings_free(&parts);
    }
    return size;
}

char *grid_point(const SearchOptions *options, int64_t index) {
    char *settings = text_copy("");
    for (int i = options->axes.count - 1; i >= 0; i--) {
        StringList parts = split_axis(options->axes.of[i]);
        int64_t values = parts.count - 1;
        REQUIRE(values > 0);
        char *longer =
            text_format("%s=%s%s%s", strings_at(&parts, 0), strings_at(&parts, 1 + index % values),
                        *settings ? " " : "", settings);
        index /= values;
        free(settings);
        settings = longer;
        strings_free(&parts);
    }
    return settings;
}
