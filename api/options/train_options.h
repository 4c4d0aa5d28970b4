/* The options of train, and the rules between them. */
#ifndef API_OPTIONS_TRAIN_OPTIONS_H
#define API_OPTIONS_TRAIN_OPTIONS_H

#include "api/options/options.h"
#include "train/engine/machine.h"
#include "train/model/model.h"

extern const OptionGroup TRAIN_OPTIONS; /* fills TrainOptions */

/* Whether an option says how a job runs, and not what it computes. */
bool train_option_is_of_job(const char *name);
/* Whether --config RUN takes it from the run, and whether --search may vary it. */
bool train_option_is_repeated(const char *name);
bool train_option_is_searchable(const char *name);

/* Whether it decides which parameters a model has, or what they are applied to. */
bool train_option_is_of_shape(const char *name);
/* Whether any such option was given. */
bool train_options_give_shape(const OptionValues *set);
/* Sets all such options as in `spec`, and holds them. */
void train_options_take_shape(OptionValues *set, const ModelSpec *spec);
/* Keeps the model's own defaults from replacing their values. */
void train_options_hold_shape(OptionValues *set);

/* Makes the model auto, unless some option that was given describes it. */
void train_options_default_to_auto(OptionValues *set);
/* The part of the next that holds for options that a search has yet to settle. */
MUST_CHECK Status train_options_check_open(OptionValues *set);
/* Applies the model's own defaults, drops options that have no effect, and refuses those that
 * contradict each other. */
MUST_CHECK Status train_options_resolve(OptionValues *set, const MachineOptions *machine);

#endif
