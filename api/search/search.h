/* Chooses a run's options by their validation scores: --model auto, --trials and --search. */
#ifndef API_SEARCH_SEARCH_H
#define API_SEARCH_SEARCH_H

#include "api/options/search_options.h"
#include "api/search/runner.h"

/* Zeroed to start with, but for `options`, `trials.command`, `trials.machine` and the runner's
 * engine, data and deferred wishes. Must stay where it is. */
typedef struct {
    const SearchOptions *options;
    Trials trials;
    DataShape shape;
    Runner runner;
} Search;

/* Lists the first trials for data of this shape, and refuses options that they cannot have. Local.
 */
MUST_CHECK Status search_plan(Search *search, DataShape shape);
/* After that: goes on with the search that the folder records, or else begins it, and sets
 * trials.winner. Returns STATUS_STOPPED after a stop on request. Collective, with the same status
 * on every rank. */
MUST_CHECK Status search_run(Search *search, const RunFolder *folder);
/* The best trial that uses nothing of the graph. NULL unless trials of both kinds have trained.
 * Local, as is the rest. */
const Trial *search_without_graph(const Search *search);
/* Adds `search` to an open summary. */
void search_to_json(const Search *search, Json *json);

#endif
