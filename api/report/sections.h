/* The parts of a report, and what they share. */
#ifndef API_REPORT_SECTIONS_H
#define API_REPORT_SECTIONS_H

#include "api/report/charts.h"
#include "api/report/run.h"
#include "train/task/task.h"

/* Each run has a look of its own. */
enum { MOST_RUNS = LOOK_COUNT };

typedef struct {
    Html *page;
    const Run *runs;
    int count;
} Report;

void report_style(Html *page);
void report_overview(const Report *report);
void report_differing_options(const Report *report);
void report_scores(const Report *report);
void report_curves(const Report *report);
void report_classes(const Report *report);
void report_confusion(const Report *report);
void report_time(const Report *report);
void report_traffic(const Report *report);
void report_memory(const Report *report);
void report_options(const Report *report);

const char *split_title(Split split);
/* The first whose kind of labels is as the summary describes it. */
const Task *run_task(const Run *run);
/* The metric that picks a run's model. */
Metric run_select(const Run *run);

/* In a comparison, a run's letter; with its path; and the same as a heading. Else nothing. */
void put_badge(const Report *report, const Run *run);
void put_run_name(const Report *report, const Run *run);
void put_run_heading(const Report *report, const Run *run);
/* "the model of epoch 30", or "the models of 5 seeds". */
void put_models(const Report *report, const Run *run);
/* Says why a run lacks something that only a finished one has. */
void put_missing(const Report *report, const Run *run, const char *what);
/* Lays out a block for each run, and has `put` fill it. */
void put_each_run(const Report *report, void (*put)(const Report *report, const Run *run));
bool report_has_epochs(const Report *report);
/* In a comparison, which line is whose. */
void put_runs_legend(const Report *report);
/* A chart of one curve from each training of each run, in the runs' looks. In a score's curve, the
 * selected epoch gets a ring. */
void put_runs_chart(const Report *report, const Chart *chart, int which);

#endif
