/* What several sections say in the same way. */
#include "api/report/sections.h"

#include <math.h>
#include <string.h>

#include "base/numbers.h"

enum { OPEN_ROWS = 20 };

const char *split_title(Split split) {
    return split == SPLIT_VAL ? "validation" : split_name(split);
}

const Task *run_task(const Run *run) {
    bool multilabel = tree_is_true(run_data(run, "multilabel"));
    for (int kind = LABELS_NONE + 1; kind < LABEL_KIND_COUNT; kind++)
        if (strcmp(tree_text(run_data(run, "labels")), LABEL_FORMATS[kind].name) == 0)
            return TASKS[kind];
    /* Version 0.1.0 does not name the kind. */
    int kind = 0;
    while (TASKS[kind] == NULL || LABEL_FORMATS[kind].multilabel != multilabel)
        kind++;
    return TASKS[kind];
}

Unit metric_unit(Metric metric) {
    return METRICS[metric].is_percent ? UNIT_PERCENT : UNIT_NUMBER;
}

double score_merit(JsonValue scores, Metric metric) {
    double score = score_in(scores, metric);
    return !isfinite(score) ? -INFINITY : METRICS[metric].is_error ? -score : score;
}

void put_score_value(Html *page, Metric metric, double score, double deviation) {
    html(page, "%s",
         (metric == METRIC_LOSS || !isfinite(score) ? show_number(score)
                                                    : metric_text(metric, score))
             .text);
    if (isfinite(deviation))
        html(page, " <small>± %s</small>", metric_deviation_text(metric, score, deviation).text);
}

void put_score(Html *page, JsonValue scores, JsonValue deviations, Metric metric) {
    put_score_value(page, metric, score_in(scores, metric), score_in(deviations, metric));
}

void put_score_cell(Html *page, JsonValue scores, JsonValue deviations, Metric metric) {
    html(page, "<td>");
    put_score(page, scores, deviations, metric);
    html(page, "</td>");
}

const RivalInfo RIVALS[RIVAL_COUNT] = {
    [RIVAL_CONSTANT] = {"baseline", "Constant answer", "best constant answer"},
    [RIVAL_WITHOUT_GRAPH] = {"without_graph", "Without the graph", "without the graph"},
};

JsonValue rival_scores(JsonValue summary, Rival rival) {
    return tree_member(summary, RIVALS[rival].key);
}

void put_rival_cell(Html *page, JsonValue summary, Rival rival, Metric metric) {
    double theirs = score_merit(rival_scores(summary, rival), metric);
    bool is_unbeaten =
        isfinite(theirs) && theirs >= score_merit(summary_scores(summary, SPLIT_TEST), metric);
    html(page, is_unbeaten ? "<td><b class=\"unbeaten\">! " : "<td>");
    put_score(page, rival_scores(summary, rival), NULL, metric);
    html(page, is_unbeaten ? "</b></td>" : "</td>");
}

StringList command_options(const char *command) {
    StringList options = {0};
    while (*command != '\0') {
        const char *next = strstr(command, " --");
        size_t length = next != NULL ? (size_t)(next - command) : strlen(command);
        strings_append(&options, command, length);
        command += length + (next != NULL);
    }
    return options;
}

void put_command(Html *page, const char *command, const StringList *except) {
    StringList options = command_options(command);
    for (int64_t i = 0; i < options.count; i++)
        if (except == NULL || !strings_hold(except, strings_at(&options, i)))
            html(page, "<code>%s</code> ", strings_at(&options, i));
    strings_free(&options);
}

static void put_rows(Html *page, const LongTable *table, int64_t first, int64_t end) {
    html(page, "<div class=\"scroll\"><table class=\"scores long\"><thead><tr>");
    table->put_heading(table->context);
    html(page, "</tr></thead><tbody>\n");
    for (int64_t i = first; i < end; i++) {
        html(page, "<tr>");
        table->put_row(table->context, i);
        html(page, "</tr>\n");
    }
    html(page, "</tbody></table></div>\n");
}

void put_long_table(Html *page, const LongTable *table) {
    /* A few more rows take no more room than the offer to show them. */
    int64_t open = table->rows <= OPEN_ROWS + 4 ? table->rows : OPEN_ROWS;
    put_rows(page, table, 0, open);
    if (open == table->rows)
        return;
    html(page, "<details><summary>%s more %s</summary>", text_count(table->rows - open).text,
         table->plural);
    put_rows(page, table, open, table->rows);
    html(page, "</details>\n");
}

void put_badge(const Report *report, const Run *run) {
    int index = (int)(run - report->runs);
    if (report->count > 1 && index < report->count)
        html(report->page, "<b class=\"badge c%d\">%s</b> ", index,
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

void put_split_list(Html *page, const Run *run) {
    if (run->split_list[0] != '\0')
        html(page, ", split%s %s",
             run->split_list[strspn(run->split_list, "0123456789")] != '\0' ? "s" : "",
             run->split_list);
}

void put_models(const Report *report, const Run *run) {
    const char *kind = run->has_splits ? "split" : "seed";
    if (run->has_splits && run->has_seeds)
        html(report->page, "%s model%s of its splits and seeds",
             text_count(run->classes.models).text, run->classes.models > 1 ? "s" : "");
    else if (run_is_series(run) && run->classes.models > 1)
        html(report->page, "the models of %s %ss", text_count(run->classes.models).text, kind);
    else if (run_is_series(run))
        html(report->page, "the model of one %s", kind);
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

int64_t drawn_count(const Run *run) {
    return min_i64(run->training_count, MOST_DRAWN_MODELS);
}

bool run_has_curve(const Run *run, int which) {
    bool has = false;
    for (int64_t i = 0; i < drawn_count(run); i++)
        has |= curve_has_values(&run->trainings[i].curves.of[which]);
    return has;
}

bool report_has_curve(const Report *report, int which) {
    bool has = false;
    for (int i = 0; i < report->count; i++)
        has |= run_has_curve(&report->runs[i], which);
    return has;
}

void put_split_key(Html *page, Split split) {
    html(page, "<span>");
    line_sample(page, (int)(split - SPLIT_TRAIN));
    html(page, "%s nodes</span> ", split_title(split));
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
    ChartLine lines[MOST_DETAILED_RUNS * MOST_DRAWN_MODELS];
    int count = 0;
    for (int look = 0; look < report->count; look++) {
        const Run *run = &report->runs[look];
        for (int64_t i = 0; i < drawn_count(run); i++) {
            const Training *training = &run->trainings[i];
            double best = tree_number(tree_member(training->summary, "best_epoch"));
            lines[count++] = (ChartLine){&training->curves.of[which], look, run->training_count > 1,
                                         which >= FIRST_SCORE ? best : 0, FORM_EPOCHS};
        }
    }
    line_chart(report->page, chart, lines, count);
}
