/* The options files that come with the program, which --config takes by name. */
#ifndef API_OPTIONS_RECIPES_H
#define API_OPTIONS_RECIPES_H

#include <stdbool.h>

#include "base/error.h"

/* A file of that name comes before a recipe, and a run after it. The caller frees *path. */
MUST_CHECK Status recipes_resolve(const char *typed, char **path);
/* A line for each: its name, and the comment that it begins with. */
MUST_CHECK Status recipes_print(void);
/* Whether that is one of those that come with the program, by its name or by its path. */
bool recipes_is_shipped(const char *typed);

#endif
