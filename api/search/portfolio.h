/* The models that --model auto tries, and the values that --trials varies. Each is a text of
 * settings (api/search/trial_options.h), without those that the command gives. Local. */
#ifndef API_SEARCH_PORTFOLIO_H
#define API_SEARCH_PORTFOLIO_H

#include "api/options/options.h"
#include "api/search/cost.h"

/* The first is the one to take where nothing can be compared. The caller frees the list. */
StringList portfolio_choose(const DataShape *shape, const OptionValues *command);
/* Changes a few of the settings at random. The caller frees the result. */
char *portfolio_vary(const char *settings, const DataShape *shape, const OptionValues *command,
                     uint64_t key);

#endif
