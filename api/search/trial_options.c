#include "api/search/trial_options.h"

#include <string.h>

#include "base/memory.h"

static Status apply(OptionValues *set, char *word) {
    const char *name = strsep(&word, "=");
    int index = options_find(set->group, name);
    if (index < 0 || word == NULL)
        return FAIL_INPUT("a trial has the option '%s', which this release does not know; use the "
                          "release that began the search",
                          name);
    if (set->typed[index])
        return STATUS_OK;
    options_reset(set, name);
    if (strcmp(word, "default") == 0)
        return STATUS_OK;
    set->given[index] = true;
    return options_replace(set, name, word);
}

Status trial_options_new(const OptionValues *command, const char *settings,
                         const MachineOptions *machine, TrialOptions **made) {
    TrialOptions *options = *made = NEW_ARRAY(TrialOptions, 1);
    *options =
        (TrialOptions){*(const TrainOptions *)command->values, *command, text_copy(settings)};
    options->set.values = &options->values;
    if (model_is_auto(&options->values.model))
        options_reset(&options->set, "model");
    for (char *rest = options->words; rest != NULL && *rest != '\0';)
        TRY(apply(&options->set, strsep(&rest, " ")));
    return train_options_resolve(&options->set, machine);
}

void trial_options_free(TrialOptions *options) {
    if (options != NULL)
        free(options->words);
    free(options);
}

char *settings_add_open(const char *settings, const char *more, const OptionValues *command) {
    StringList words = {0};
    if (settings[0] != '\0')
        strings_append(&words, settings, strlen(settings));
    for (const char *word = more; *word != '\0'; word += strspn(word, " ")) {
        char *name = text_format("%.*s", (int)strcspn(word, "="), word);
        int index = options_find(command->group, name);
        REQUIRE(index >= 0);
        const TrainOptions *options = command->values;
        bool is_auto = strcmp(name, "model") == 0 && model_is_auto(&options->model);
        /* The weights of --init suit one shape and one scaling. */
        bool is_of_init = options->init != NULL && (train_option_is_of_shape(name) ||
                                                    strcmp(name, "normalize-features") == 0);
        if (is_auto || !(command->given[index] || command->typed[index] || is_of_init))
            strings_append(&words, word, strcspn(word, " "));
        free(name);
        word += strcspn(word, " ");
    }
    char *joined = strings_join(&words, " ");
    strings_free(&words);
    return joined;
}
