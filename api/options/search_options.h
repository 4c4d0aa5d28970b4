/* The options of a search, and the grid that --search spans. Local. */
#ifndef API_OPTIONS_SEARCH_OPTIONS_H
#define API_OPTIONS_SEARCH_OPTIONS_H

#include "api/options/options.h"
#include "train/step/settings.h"

enum { MAX_TRIALS = 10000 };

typedef struct {
    const char *splits; /* as typed, or NULL */
    int64_t trials;     /* or 0 */
    const char *first_axis;
    TextValues axes; /* each NAME=A,B,.. */
} SearchOptions;

extern const OptionGroup SEARCH_OPTIONS; /* fills SearchOptions */

/* Whether the options call for a search. */
bool search_is_wanted(const SearchOptions *options, const TrainOptions *training);

/* Refuses an axis that is malformed, or that names an option that cannot be searched or was typed.
 */
MUST_CHECK Status grid_check(const SearchOptions *options, const OptionValues *training);
/* The number of its points, which is 1 without axes and at most INT32_MAX after the check. */
int64_t grid_size(const SearchOptions *options);
/* A point as settings (api/search/trial_options.h). The last axis varies fastest. The caller frees
 * the result. */
char *grid_point(const SearchOptions *options, int64_t index);

#endif
