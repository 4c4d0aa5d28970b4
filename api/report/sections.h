/* The parts of a report, and what they share. */
#ifndef API_REPORT_SECTIONS_H
#define API_REPORT_SECTIONS_H

#include "api/report/charts.h"
#include "api/report/run.h"
#include "train/task/task.h"

/* Each has a colour of its own. */
enum { MOST_DETAILED_RUNS = COLOUR_COUNT };

typedef struct {
    Html *page;
    const Run *runs; /* [total] */
    int count;       /* the first so many have their details, and are in every section */
    int total;
} Report;

/* Gives each run its standing. Of more than MOST_DETAILED_RUNS, it moves the leading to the front.
 */
void runs_rank(Run *runs, int count);

void report_style(Html *page);
void report_warnings(const Report *report);
void report_ranking(const Report *report);
void report_facts(const Report *report);
void report_differing_options(const Report *report);
void report_scores(const Report *report);
bool report_has_trials(const Report *report);
void report_trials(const Report *report);
void report_curves(const Report *report);
bool report_has_roc(const Report *report);
void report_roc(const Report *report);
bool report_has_classes(const Report *report);
void report_classes(const Report *report);
void report_confusion(const Report *report);
bool report_has_targets(const Report *report);
void report_targets(const Report *report);
void report_residuals(const Report *report);
void report_time(const Report *report);
void report_traffic(const Report *report);
void report_memory(const Report *report);
void report_options(const Report *report);

const char *split_title(Split split);
/* The first whose kind of labels is as the summary describes it. */
const Task *run_task(const Run *run);
Unit metric_unit(Metric metric);
/* Higher is better, and a missing score is the lowest. */
double score_merit(JsonValue scores, Metric metric);
/* Either may be NaN. */
void put_score_value(Html *page, Metric metric, double score, double deviation);
/* `deviations` may be NULL. */
void put_score(Html *page, JsonValue scores, JsonValue deviations, Metric metric);
void put_score_cell(Html *page, JsonValue scores, JsonValue deviations, Metric metric);

/* What a summary sets beside the model's test scores. */
typedef enum { RIVAL_CONSTANT, RIVAL_WITHOUT_GRAPH, RIVAL_COUNT } Rival;
typedef struct {
    const char *key, *heading, *phrase;
} RivalInfo;
extern const RivalInfo RIVALS[RIVAL_COUNT];
JsonValue rival_scores(JsonValue summary, Rival rival);
/* Marked where the model is no better, as RIVALS_NOTE tells the reader. */
void put_rival_cell(Html *page, JsonValue summary, Rival rival, Metric metric);
#define RIVALS_NOTE                                                                                \
    "A constant answer and a model without the graph are scored on the test nodes, and marked "    \
    "with ! where the model is no better."

/* Each option of a command line, with its value. The caller frees the list. */
StringList command_options(const char *command);
/* Less the options in `except`, which may be NULL. */
void put_command(Html *page, const char *command, const StringList *except);
/* The keys of the options that differ between these runs. The caller frees the list. */
StringList differing_option_keys(const Run *const *runs, int count);
/* Those of them that do not have their defaults in this run, as they are typed. */
void put_chosen_options(Html *page, const Run *run, const StringList *keys);

/* A table whose later rows are folded away. The calls write the cells of one row. */
typedef struct {
    const char *plural; /* what the rows are */
    int64_t rows;
    void (*put_heading)(const void *context);
    void (*put_row)(const void *context, int64_t index);
    const void *context;
} LongTable;
void put_long_table(Html *page, const LongTable *table);

/* In a comparison, a run's letter if it has one; with its path; and the same as a heading. Else
 * nothing. */
void put_badge(const Report *report, const Run *run);
void put_run_name(const Report *report, const Run *run);
void put_run_heading(const Report *report, const Run *run);
/* ", split 3" or ", splits 0,1,2" after the name of the data, or nothing. */
void put_split_list(Html *page, const Run *run);
/* "the model of epoch 30", "the models of 5 seeds" or "the models of 3 splits". */
void put_models(const Report *report, const Run *run);
/* Says why a run lacks something that only a finished one has. */
void put_missing(const Report *report, const Run *run, const char *what);
/* Lays out a block for each run, and has `put` fill it. */
void put_each_run(const Report *report, void (*put)(const Report *report, const Run *run));
int64_t drawn_count(const Run *run);
bool run_has_curve(const Run *run, int which);
bool report_has_curve(const Report *report, int which);
/* For a legend: the line of one split of a run. */
void put_split_key(Html *page, Split split);
bool report_has_epochs(const Report *report);
/* In a comparison, which line is whose. */
void put_runs_legend(const Report *report);
/* A chart of one curve from each training of each run, in the runs' looks. In a score's curve, the
 * selected epoch gets a ring. */
void put_runs_chart(const Report *report, const Chart *chart, int which);

#endif
