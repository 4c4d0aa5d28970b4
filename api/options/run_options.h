/* A run's resolved options, as they are given again. Local. */
#ifndef API_OPTIONS_RUN_OPTIONS_H
#define API_OPTIONS_RUN_OPTIONS_H

#include "api/options/options.h"

/* Those of a set of TRAIN_OPTIONS that decide its model, as they are typed, less those that have
 * their defaults. The caller frees the result. */
char *run_options_command_line(const OptionValues *training);
/* For --config RUN: the lines of an options file that repeats the run's training. The caller frees
 * *text. */
MUST_CHECK Status run_options_read(const char *run, char **text);

/* What an option defaulted to in an earlier release, or NULL where its default never changed. */
const char *run_options_former_default(const char *name);

#endif
