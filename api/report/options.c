/* The options: those that differ between the runs, those that are no default, and the rest. */
#include "api/report/sections.h"

#include <stdlib.h>
#include <string.h>

#include "api/options/common_options.h"
#include "api/options/option_record.h"
#include "api/options/run_options.h"
#include "api/options/search_options.h"
#include "api/options/train_options.h"
#include "base/numbers.h"

typedef enum { KIND_DIFFERS, KIND_CHOSEN, KIND_DEFAULT } Kind;

/* As on the command line. The caller frees it. */
static char *name_of(const char *key) {
    char *name = text_copy(key);
    for (char *at = name; *at != '\0'; at++)
        *at = *at == '_' ? '-' : *at;
    return name;
}

/* NULL for the input, and for an option of another version. */
static const Option *find_option(const char *name) {
    const OptionGroup *const groups[] = {&TRAIN_OPTIONS, &SEARCH_OPTIONS, &MACHINE_OPTIONS,
                                         &IMPORT_OPTIONS};
    for (int g = 0; g < COUNT_OF(groups); g++) {
        int index = options_find(groups[g], name);
        if (index >= 0)
            return &groups[g]->options[index];
    }
    return NULL;
}

/* One option, over the runs. A value is empty where the option is off. */
typedef struct {
    char *name, *values[MOST_DETAILED_RUNS];
    bool is_flag;
    Kind kind;
} Row;

/* What a record lacks had the default of its time. */
static char *value_of(const Option *option, JsonValue value) {
    if (option != NULL && value == NULL && options_find(&TRAIN_OPTIONS, option->name) >= 0 &&
        run_options_former_default(option->name) != NULL)
        return text_copy(run_options_former_default(option->name));
    if (option != NULL && value == NULL && option->fallback != NULL && option->kind != OPTION_FLAG)
        return text_copy(option->fallback);
    return option != NULL && option_record_is_off(option, value) ? text_copy("")
                                                                 : option_record_typed(value);
}

static bool is_same(const Option *option, const char *value, const char *other) {
    bool are_numbers = option != NULL && option->kind == OPTION_NUMBER && *value && *other;
    return are_numbers ? strtod(value, NULL) == strtod(other, NULL) : strcmp(value, other) == 0;
}

static const char *default_of(const Option *option) {
    return option != NULL && option->fallback && option->kind != OPTION_FLAG ? option->fallback
                                                                             : "";
}

static char *value_in(const Run *run, const Option *option, const char *key) {
    return value_of(option, tree_member(run->options, key));
}

static Row row_of(const Report *report, const char *key) {
    Row row = {.name = name_of(key), .kind = KIND_DEFAULT};
    const Option *option = find_option(row.name);
    row.is_flag = option != NULL && option->kind == OPTION_FLAG;
    row.values[0] = value_in(&report->runs[0], option, key);
    /* The record has the number of threads also where the machine decided it. */
    if (!is_same(option, row.values[0], default_of(option)) && strcmp(key, "threads") != 0)
        row.kind = KIND_CHOSEN;
    for (int i = 1; i < report->count; i++) {
        row.values[i] = value_in(&report->runs[i], option, key);
        if (!is_same(option, row.values[i], row.values[0]))
            row.kind = KIND_DIFFERS;
    }
    return row;
}

static void put_value(Html *page, const Row *row, const char *value) {
    if (row->is_flag)
        html(page, "%s", *value ? "on" : "off");
    else
        html(page, *value ? "<bdi>%s</bdi>" : "<span class=\"absent\">not set%s</span>", value);
}

/* Each value once, after the runs that have it. */
static void put_values(const Report *report, const Row *row) {
    bool done[MOST_DETAILED_RUNS] = {false};
    for (int first = 0; first < report->count; first++) {
        if (done[first])
            continue;
        html(report->page, "<span class=\"value\">");
        for (int i = first; i < report->count; i++) {
            if (strcmp(row->values[i], row->values[first]) != 0)
                continue;
            done[i] = true;
            put_badge(report, &report->runs[i]);
        }
        put_value(report->page, row, row->values[first]);
        html(report->page, "</span> ");
    }
}

static void put_row(const Report *report, const Row *row) {
    html(report->page, "<div><dt>%s%s</dt><dd>", strcmp(row->name, "input") == 0 ? "" : "--",
         row->name);
    if (row->kind == KIND_DIFFERS)
        put_values(report, row);
    else
        put_value(report->page, row, row->values[0]);
    html(report->page, "</dd></div>\n");
}

static bool is_in_earlier_run(const Report *report, const Run *run, const char *key) {
    for (const Run *earlier = report->runs; earlier < run; earlier++)
        if (tree_member(earlier->options, key) != NULL)
            return true;
    return false;
}

static void put_list(const Report *report, Kind kind, const char *title) {
    html(report->page, "<h3>%s</h3><dl class=\"options%s\">", title,
         kind == KIND_DIFFERS ? " differing" : "");
    int count = 0;
    for (const Run *run = report->runs; run < report->runs + report->count; run++) {
        for (size_t i = 0; tree_is_object(run->options) && i < tree_child_count(run->options);
             i++) {
            const char *key = tree_key(run->options, i);
            if (is_in_earlier_run(report, run, key))
                continue;
            Row row = row_of(report, key);
            if (row.kind == kind)
                put_row(report, &row);
            count += row.kind == kind;
            free(row.name);
            for (int r = 0; r < MOST_DETAILED_RUNS; r++)
                free(row.values[r]);
        }
    }
    html(report->page, count > 0 ? "</dl>" : "</dl><p class=\"note\">None.</p>");
}

void report_differing_options(const Report *report) {
    if (report->count > 1)
        put_list(report, KIND_DIFFERS, "Options that differ");
}

void report_options(const Report *report) {
    if (report->count > 1)
        html(report->page, "<p class=\"lead\">These are the same in all the runs that have a "
                           "letter. Those that differ "
                           "are at the top of the page.</p>");
    if (report->count == 1 && tree_member(report->runs->marker, "request") != NULL)
        html(report->page, "<p class=\"lead\">These are the options of the search's winner.</p>");
    put_list(report, KIND_CHOSEN, "Other than the default");
    put_list(report, KIND_DEFAULT, "The rest");
}

/* In the ranking */

static bool differs(const Run *const *runs, int count, const char *key) {
    char *name = name_of(key);
    const Option *option = find_option(name);
    char *first = value_of(option, tree_member(runs[0]->options, key));
    bool found = false;
    for (int i = 1; i < count && !found && option != NULL; i++) {
        char *other = value_of(option, tree_member(runs[i]->options, key));
        found = !is_same(option, first, other);
        free(other);
    }
    free(first);
    free(name);
    return found;
}

StringList differing_option_keys(const Run *const *runs, int count) {
    StringList seen = {0}, keys = {0};
    for (int i = 0; i < count; i++) {
        JsonValue options = runs[i]->options;
        for (size_t at = 0; tree_is_object(options) && at < tree_child_count(options); at++) {
            const char *key = tree_key(options, at);
            if (strings_hold(&seen, key))
                continue;
            strings_append(&seen, key, strlen(key));
            if (differs(runs, count, key))
                strings_append(&keys, key, strlen(key));
        }
    }
    strings_free(&seen);
    return keys;
}

void put_chosen_options(Html *page, const Run *run, const StringList *keys) {
    for (int64_t i = 0; i < keys->count; i++) {
        char *name = name_of(strings_at(keys, i));
        const Option *option = find_option(name);
        char *value = value_of(option, tree_member(run->options, strings_at(keys, i)));
        /* A model is always named: to leave it out would ask for a search. */
        bool is_usual = is_same(option, value, default_of(option)) && strcmp(name, "model") != 0;
        if (*value != '\0' && !is_usual && option->kind == OPTION_FLAG)
            html(page, "<code>--%s</code> ", name);
        else if (*value != '\0' && !is_usual)
            html(page, "<code>--%s %s</code> ", name, value);
        free(value);
        free(name);
    }
}
