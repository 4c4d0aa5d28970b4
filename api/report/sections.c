/* What several sections say in the same way. */
#include "api/report/sections.h"

#include <string.h>

#include "base/numbers.h"

const char *split_title(Split split) {
    return split == SPLIT_VAL ? "validation" : split_name(split);
}

const Task *run_task(const Run *run) {
    bool multilabel = tree_is_true(run_data(run, "multilabel"));
    int kind = 0;
    while (TASKS[kind] == NULL || LABEL_FORMATS[kind].multilabel != multilabel)
        kind++;
    return TASKS[kind];
}

Metric run_select(const Run *run) {
    for (Metric metric = METRIC_LOSS; METRIC_NAMES[metric] != NULL; metric++)
        if (strcmp(METRIC_NAMES[metric], tree_text(tree_member(run->options, "select"))) == 0)
            return metric;
    return METRIC_MICRO_F1;
}

void put_badge(const Report *report, const Run *run) {
    int index = (int)(run - report->runs);
    if (report->count > 1)
        html(report->page, "<b class=\"badge c%d\">%s</b> ", index % COLOUR_COUNT,
             (char[]){(char)('A' + index), '\0'});
}

void put_run_name(const Report *report, const Run *run) {
    put_badge(report, run);
    if (report->count > 1)
        html(report->page, "<bdi>%s</bdi>", run->path);
}

void put_run_heading(const Report *report, const Run *run) {
    if (report->count == 1)
        return;
    html(report->page, "<h3>");
    put_run_name(report, run);
    html(report->page, "</h3>");
}

void put_models(const Report *report, const Run *run) {
    if (run->has_seeds && run->classes.models > 1)
        html(report->page, "the models of %s seeds", text_count(run->classes.models).text);
    else if (run->has_seeds)
        html(report->page, "the model of one seed");
    else
        html(report->page, "the model of epoch %s", tree_text(run_fact(run, "best_epoch")));
}

void put_missing(const Report *report, const Run *run, const char *what) {
    html(report->page, "<p class=\"missing\">No %s: %s.</p>", what,
         run->summary == NULL && run->last_finished == NULL
             ? "the run has not finished"
             : "the run folder has no readable record of that");
}

void put_each_run(const Report *report, void (*put)(const Report *report, const Run *run)) {
    html(report->page, "<div class=\"runs\">");
    for (const Run *run = report->runs; run < report->runs + report->count; run++) {
        html(report->page, "<div>");
        put_run_heading(report, run);
        put(report, run);
        html(report->page, "</div>\n");
    }
    html(report->page, "</div>");
}

bool report_has_epochs(const Report *report) {
    bool has = false;
    for (const Run *run = report->runs; run < report->runs + report->count; run++)
        for (int64_t i = 0; i < run->training_count; i++)
            has |= run->trainings[i].curves.epochs > 0;
    return has;
}

void put_runs_legend(const Report *report) {
    if (report->count == 1)
        return;
    html(report->page, "<p class=\"legend\">");
    for (int i = 0; i < report->count; i++) {
        html(report->page, "<span>");
        line_sample(report->page, i);
        put_run_name(report, &report->runs[i]);
        html(report->page, "</span> ");
    }
    html(report->page, "</p>");
}

void put_runs_chart(const Report *report, const Chart *chart, int which) {
    ChartLine lines[MOST_RUNS * MOST_DRAWN_SEEDS];
    int count = 0;
    for (int look = 0; look < report->count; look++) {
        const Run *run = &report->runs[look];
        for (int64_t i = 0; i < min_i64(run->training_count, MOST_DRAWN_SEEDS); i++) {
            const Training *training = &run->trainings[i];
            double best = tree_number(tree_member(training->summary, "best_epoch"));
            lines[count++] = (ChartLine){&training->curves.of[which], look, run->training_count > 1,
                                         which >= FIRST_SCORE ? best : 0};
        }
    }
    line_chart(report->page, chart, lines, count);
}
