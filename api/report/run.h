/* All that a report takes from a run folder, finished or not. */
#ifndef API_REPORT_RUN_H
#define API_REPORT_RUN_H

#include "api/report/class_table.h"
#include "api/report/history.h"
#include "base/json_tree.h"

enum { MOST_DRAWN_MODELS = 10, NO_SPLIT = -1 };

/* The training of one model. */
typedef struct {
    int64_t split, seed;
    char *folder;
    JsonValue summary;   /* NULL until it has finished */
    JsonValue residuals; /* the residuals.json of a regression, or NULL */
    Curves curves;       /* empty after the first MOST_DRAWN_MODELS */
} Training;

/* One of the splits of --splits. */
typedef struct {
    int64_t number;
    JsonValue summary; /* of all its seeds; NULL until they have finished */
} RunSplit;

/* A run's place among those that have the same data. */
typedef struct {
    int given;     /* its place on the command line */
    int group;     /* that of the first run with its data */
    int rank;      /* from 1, or 0 without a score */
    Metric metric; /* on the validation nodes; the same in the whole group */
} Standing;

typedef struct {
    const char *path;
    JsonValue marker, options;
    bool has_seeds, has_splits, searches; /* from --runs, --splits and any kind of search */
    JsonValue summary;                    /* NULL until all has finished */
    RunSplit *splits;                     /* those that have begun */
    Training *trainings;                  /* the run's own, or those that have begun */
    int64_t split_count, training_count, finished_count;
    const Training *last_finished; /* whose costs are shown, or NULL */
    Fingerprint fingerprint;       /* of the data; empty where nothing gives it */
    char *split_list;              /* of --splits, or the one that it is; else empty */
    Standing standing;
    /* The details. */
    ClassTable classes;
    JsonValue search;     /* search.json, or NULL */
    int64_t search_split; /* the last that has one */
    StringList faults;    /* what could not be read, and is left out */
} Run;

/* Reads the options and the summaries. `summary` is NULL, or stands for the folder's summary.json.
 * Refuses what is no run, and a damaged run.json or summary.json. Free the run whatever the result.
 */
MUST_CHECK Status run_read(const char *path, const char *summary, Run *run);
/* Adds the curves, the figures by class and the trials. */
void run_read_details(Run *run);
void run_free(Run *run);

/* Whether it trains several models, and its summary has their mean. */
static inline bool run_is_series(const Run *run) {
    return run->has_seeds || run->has_splits;
}

const char *run_input(const Run *run);
/* A field of the last finished training's summary, or of `data` in it. NULL where there is none. */
JsonValue run_fact(const Run *run, const char *name);
JsonValue run_data(const Run *run, const char *name);
/* An unfinished one is known by its curves, and so only once it has its details. */
bool run_is_regression(const Run *run);
/* The metric that picks its models. */
Metric run_select(const Run *run);
/* The scores of a finished run, or their mean or deviation over its splits or seeds. */
JsonValue run_scores(const Run *run, Split split);
JsonValue run_deviations(const Run *run, Split split);
/* The same of any summary. */
JsonValue summary_scores(JsonValue summary, Split split);
JsonValue summary_deviations(JsonValue summary, Split split);
/* One of such scores at the thresholds in force, or NaN. */
double score_in(JsonValue scores, Metric metric);
/* Whether it was written when tuned scores stood beside those at a threshold of 0.5. */
bool run_has_two_sets_of_scores(const Run *run);
/* Whether both are known to have the same data, split in the same ways. */
bool run_shares_data(const Run *run, const Run *other);

#endif
