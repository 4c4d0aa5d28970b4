/* A trial's options: those of the command, with some settings over them. Local. */
#ifndef API_SEARCH_TRIAL_OPTIONS_H
#define API_SEARCH_TRIAL_OPTIONS_H

#include "api/options/train_options.h"
#include "train/step/settings.h"

/* Settings are a text of words NAME=VALUE with one space between them, of which the last with a
 * name counts. The value "default" undoes an option. */

typedef struct {
    TrainOptions values;
    OptionValues set; /* fills `values` */
    char *words;      /* which text values borrow from */
} TrialOptions;

/* Resolves them as a command's, and so may give notices. An option that was typed keeps its value.
 * `command` outlives the result, which is to be freed whatever the status. */
MUST_CHECK Status trial_options_new(const OptionValues *command, const char *settings,
                                    const MachineOptions *machine, TrialOptions **options);
/* Accepts NULL. */
void trial_options_free(TrialOptions *options);

/* Adds the words of `more` that name no option that the command gives. The caller frees the
 * result. */
char *settings_add_open(const char *settings, const char *more, const OptionValues *command);

#endif
