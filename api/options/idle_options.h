/* The options of train that have no effect on the chosen model, set-up or data. They are accepted
 * with a notice, so that a loop can vary one thing at a time. `training` fills TrainOptions. Local.
 */
#ifndef API_OPTIONS_IDLE_OPTIONS_H
#define API_OPTIONS_IDLE_OPTIONS_H

#include "api/options/options.h"
#include "data/schema.h"
#include "train/engine/machine.h"

/* Tells of those that the other options make idle, and takes them back to their defaults. */
void idle_options_drop(OptionValues *training, Precision precision);
/* Tells of those that the data or the device makes idle. The trainer never reads them there. */
void idle_options_notice_on_data(const OptionValues *training, const Schema *data, bool on_gpu);
/* Whether every value of an option gives the same result. `data` may be NULL. */
bool idle_options_include(const OptionValues *training, const Schema *data, const char *name);

#endif
