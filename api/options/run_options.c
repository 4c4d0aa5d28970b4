#include "api/options/run_options.h"

#include <string.h>

#include "api/options/option_record.h"
#include "api/options/train_options.h"
#include "base/files.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "train/model/layers/layer_type.h"
#include "train/run/folder/run_folder.h"

/* Each change of a default adds a line. */
static const char *const FORMER_DEFAULTS[][2] = {
    {"model", "gcn"},           {"normalize-features", "none"}, {"threshold", "0.5"},
    {"unknown-nodes", "error"}, {"unlisted", "unlabelled"},
};

const char *run_options_former_default(const char *name) {
    for (int i = 0; i < COUNT_OF(FORMER_DEFAULTS); i++)
        if (strcmp(name, FORMER_DEFAULTS[i][0]) == 0)
            return FORMER_DEFAULTS[i][1];
    return NULL;
}

/* With this model, where the option is left out. Empty for one that is then off. */
static const char *default_of(const Option *option, const char *model) {
    for (int kind = 0; MODEL_NAMES[kind] != NULL; kind++)
        for (const OptionDefault *own = MODEL_TYPES[kind]->defaults;
             strcmp(MODEL_NAMES[kind], model) == 0 && own != NULL && own->name != NULL; own++)
            if (strcmp(own->name, option->name) == 0)
                return own->value;
    return option->fallback != NULL ? option->fallback : "";
}

/* As it is typed, or NULL where it need not be. The caller frees it. */
static char *value_to_give(const Option *option, JsonValue record) {
    char *key = option_record_key(option->name);
    JsonValue value = tree_member(record, key);
    free(key);
    const char *former = run_options_former_default(option->name);
    if (value == NULL)
        return former != NULL ? text_copy(former) : NULL;
    const char *usual = default_of(option, tree_text(tree_member(record, "model")));
    if (option_record_is_off(option, value))
        return option->kind == OPTION_FLAG && *usual != '\0' ? text_copy("false") : NULL;
    char *typed = option_record_typed(value);
    bool is_usual = tree_is_number(value)
                        ? *usual != '\0' && tree_number(value) == strtod(usual, NULL)
                        : strcmp(typed, usual) == 0;
    if (!is_usual || strcmp(option->name, "model") == 0)
        return typed;
    free(typed);
    return NULL;
}

static char *join_and_free(StringList *list, const char *separator) {
    char *text = strings_join(list, separator);
    strings_free(list);
    return text;
}

char *run_options_command_line(const OptionValues *training) {
    JsonValue record = option_record_of(training);
    StringList words = {0};
    for (int i = 0; i < TRAIN_OPTIONS.count; i++) {
        const Option *option = &TRAIN_OPTIONS.options[i];
        /* The path of --init might need a shell's quotes. */
        bool is_shown = train_option_is_repeated(option->name) && strcmp(option->name, "init") != 0;
        char *value = is_shown ? value_to_give(option, record) : NULL;
        if (value != NULL && option->kind == OPTION_FLAG)
            strings_adopt(&words,
                          text_format("--%s%s", option->name, *value == 'f' ? "=false" : ""));
        else if (value != NULL)
            strings_adopt(&words, text_format("--%s %s", option->name, value));
        free(value);
    }
    tree_free(record);
    return join_and_free(&words, " ");
}

static char *file_lines(JsonValue record) {
    StringList lines = {0};
    for (int i = 0; i < TRAIN_OPTIONS.count; i++) {
        const Option *option = &TRAIN_OPTIONS.options[i];
        char *value = train_option_is_repeated(option->name) ? value_to_give(option, record) : NULL;
        char quote = value != NULL && strchr(value, '"') != NULL ? '\'' : '"';
        if (value != NULL)
            strings_adopt(&lines, text_format("%s = %c%s%c", option->name, quote, value, quote));
        free(value);
    }
    if (tree_is_string(tree_member(record, "precision")))
        strings_adopt(&lines,
                      text_format("precision = %s", tree_text(tree_member(record, "precision"))));
    if (tree_is_true(tree_member(record, "undirected")))
        strings_adopt(&lines, text_copy("undirected"));
    return join_and_free(&lines, "\n");
}

Status run_options_read(const char *run, char **text) {
    JsonValue marker = NULL;
    Status status = run_folder_read_marker(run, &marker);
    JsonValue record = tree_member(marker, "options");
    bool is_open = strcmp(tree_text(tree_member(record, "model")), "auto") == 0 ||
                   tree_integer(tree_member(record, "trials")) > 0 ||
                   tree_child_count(tree_member(record, "search")) > 0 ||
                   tree_is_string(tree_member(record, "search"));
    if (status == STATUS_OK && is_open)
        status = tree_is_string(tree_member(record, "splits"))
                     ? FAIL_INPUT("each split of %s has a search of its own; name one, such as "
                                  "%s/split-0",
                                  run, run)
                     : FAIL_INPUT(
                           "the search of %s has no winner yet; let it finish, with --resume", run);
    if (status == STATUS_OK)
        *text = file_lines(record);
    tree_free(marker);
    return status;
}
