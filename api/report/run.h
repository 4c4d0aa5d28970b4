/* All that a report takes from a run folder, finished or not. */
#ifndef API_REPORT_RUN_H
#define API_REPORT_RUN_H

#include "api/report/class_table.h"
#include "api/report/history.h"
#include "base/json_tree.h"

enum { MOST_DRAWN_SEEDS = 10 };

/* The training of one model. */
typedef struct {
    int64_t seed;
    JsonValue summary; /* NULL until it has finished */
    Curves curves;     /* empty after the first MOST_DRAWN_SEEDS */
} Training;

typedef struct {
    const char *path;
    JsonValue marker, options;
    bool has_seeds;      /* from --runs */
    JsonValue summary;   /* NULL until all has finished */
    Training *trainings; /* the run's own, or those of the seeds that have begun */
    int64_t training_count, finished_count;
    const Training *last_finished; /* whose costs are shown, or NULL */
    Fingerprint fingerprint;       /* of the data; empty where nothing gives it */
    ClassTable classes;
    StringList faults; /* what could not be read, and is left out */
} Run;

/* `summary` is NULL, or stands for the folder's summary.json. Refuses what is no run, and a damaged
 * run.json or summary.json. Free the run whatever the result. */
MUST_CHECK Status run_read(const char *path, const char *summary, Run *run);
void run_free(Run *run);

const char *run_input(const Run *run);
/* A field of the last finished training's summary, or of `data` in it. NULL where there is none. */
JsonValue run_fact(const Run *run, const char *name);
JsonValue run_data(const Run *run, const char *name);
/* The scores of a finished run, or their mean or deviation over the seeds. */
JsonValue run_scores(const Run *run, Split split);
JsonValue run_deviations(const Run *run, Split split);
/* Whether both are known to have the same data. */
bool run_shares_data(const Run *run, const Run *other);

#endif
