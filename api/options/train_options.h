/* The options of train, and the rules between them. */
#ifndef API_OPTIONS_TRAIN_OPTIONS_H
#define API_OPTIONS_TRAIN_OPTIONS_H

#include "api/options/options.h"
#include "train/engine/machine.h"

extern const OptionGroup TRAIN_OPTIONS; /* fills TrainOptions */

/* Applies the model's own defaults, drops options that have no effect, and refuses those that
 * contradict each other. */
MUST_CHECK Status train_options_resolve(OptionValues *set, const MachineOptions *machine);

#endif
