/* The trials of a search: two plots and a table. They show validation scores alone, so that nobody
 * is led to choose by the test nodes. */
#include "api/report/sections.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"

enum { MOST_LISTED_TRIALS = 500, LOOK_COMPLETE = 0, LOOK_WINNER = 1 };

typedef struct {
    JsonValue record;
    int64_t number;
    bool won;
    double merit;
} Trial;

typedef struct {
    Html *page;
    Metric metric;
    Trial *of;
    int64_t count;
    StringList shared; /* the options that all have */
} Trials;

static JsonValue field(const Trial *trial, const char *name) {
    return tree_member(trial->record, name);
}

static StringList options_of(const Trial *trial) {
    return command_options(tree_text(field(trial, "command")));
}

static StringList shared_options(const Trials *trials) {
    StringList shared = options_of(trials->of);
    for (const Trial *trial = trials->of + 1; trial < trials->of + trials->count; trial++) {
        StringList own = options_of(trial), both = {0};
        for (int64_t i = 0; i < shared.count; i++)
            if (strings_hold(&own, strings_at(&shared, i)))
                strings_append(&both, strings_at(&shared, i), strlen(strings_at(&shared, i)));
        strings_free(&own);
        strings_free(&shared);
        shared = both;
    }
    return shared;
}

/* Plots */

/* The score by each trial's number, or by its time. */
static void put_plot(const Trials *trials, bool by_time) {
    enum { CUT_SHORT, COMPLETE, BEST_SO_FAR, WINNER, SERIES_COUNT };
    Curve curves[SERIES_COUNT] = {0};
    const Trial *best = NULL;
    for (const Trial *trial = trials->of; trial < trials->of + trials->count; trial++) {
        double x = by_time ? tree_number(field(trial, "seconds")) : (double)trial->number;
        double score = score_in(field(trial, "val"), trials->metric);
        if (!isfinite(trial->merit) || !(x >= 0 && x < 1e12))
            continue;
        bool ended = tree_is_true(field(trial, "ended"));
        curve_add(&curves[trial->won ? WINNER : ended ? COMPLETE : CUT_SHORT], x, score);
        /* A staircase, which ends at the last trial. */
        Curve *steps = &curves[BEST_SO_FAR];
        bool is_better = best == NULL || trial->merit > best->merit;
        if (!by_time && best != NULL && (is_better || trial->number == trials->count))
            curve_add(steps, x, steps->points[steps->count - 1].y);
        if (!by_time && is_better)
            curve_add(steps, x, score);
        best = is_better ? trial : best;
    }
    ChartLine lines[] = {{&curves[BEST_SO_FAR], LOOK_WINNER, .is_thin = true, .form = FORM_LINE},
                         {&curves[CUT_SHORT], LOOK_GREY, .form = FORM_DOTS},
                         {&curves[COMPLETE], LOOK_COMPLETE, .form = FORM_DOTS},
                         {&curves[WINNER], LOOK_WINNER, .form = FORM_RINGS}};
    Chart chart = {METRICS[trials->metric].title,
                   by_time ? "on the validation nodes, by time"
                           : "on the validation nodes, by trial",
                   metric_unit(trials->metric), by_time ? ACROSS_SECONDS : ACROSS_TRIALS};
    line_chart(trials->page, &chart, lines, COUNT_OF(lines));
    for (int i = 0; i < SERIES_COUNT; i++)
        free(curves[i].points);
}

static void put_plots(const Trials *trials) {
    html(trials->page,
         "<p class=\"legend\"><span><i class=\"key c%d\"></i>trained to its end</span> <span><i "
         "class=\"key c%d\"></i>dropped or unfinished</span> <span><i class=\"key c%d\"></i>the "
         "winner, and the best so far</span></p><div class=\"halves\">",
         LOOK_COMPLETE, LOOK_GREY, LOOK_WINNER);
    put_plot(trials, false);
    put_plot(trials, true);
    html(trials->page, "</div>");
}

/* The table */

static int by_merit(const void *left, const void *right) {
    const Trial *a = left, *b = right;
    if (a->won != b->won)
        return a->won ? -1 : 1;
    if (a->merit != b->merit)
        return a->merit > b->merit ? -1 : 1;
    return (a->number > b->number) - (a->number < b->number);
}

static void put_heading(const void *context) {
    const Trials *trials = context;
    html(trials->page,
         "<th>Trial</th><th class=\"text\">Options</th><th>Validation</th><th>Best epoch</th>"
         "<th>Epochs</th><th>Time</th><th>Status</th>");
}

static void put_row(const void *context, int64_t index) {
    const Trials *trials = context;
    const Trial *trial = &trials->of[index];
    Html *page = trials->page;
    html(page, "<th>%s</th><th class=\"text command\">", text_count(trial->number).text);
    put_command(page, tree_text(field(trial, "command")), &trials->shared);
    html(page, "</th>");
    put_score_cell(page, field(trial, "val"), NULL, trials->metric);
    html(page, "<td>%s</td><td>%s</td><td>%s</td>",
         show_count(tree_number(field(trial, "best_epoch"))).text,
         show_count(tree_number(field(trial, "epochs"))).text,
         show_seconds(tree_number(field(trial, "seconds"))).text);
    html(page, trial->won ? "<td><b>%s</b></td>" : "<td>%s</td>",
         tree_text(field(trial, "status")));
}

static void put_table(const Trials *trials) {
    Html *page = trials->page;
    if (trials->shared.count > 0) {
        html(page, "<p class=\"command\">Every trial has ");
        for (int64_t i = 0; i < trials->shared.count; i++)
            put_command(page, strings_at(&trials->shared, i), NULL);
        html(page, "</p>");
    }
    put_long_table(page, &(LongTable){"trials", min_i64(trials->count, MOST_LISTED_TRIALS),
                                      put_heading, put_row, trials});
    if (trials->count > MOST_LISTED_TRIALS)
        html(page,
             "<p class=\"note\">These are the best %d. The run's trials.csv has them all.</p>",
             MOST_LISTED_TRIALS);
}

static void put_lead(const Trials *trials, const Run *run) {
    Html *page = trials->page;
    const Trial *winner = NULL;
    double seconds = 0;
    for (const Trial *trial = trials->of; trial < trials->of + trials->count; trial++) {
        winner = trial->won ? trial : winner;
        seconds += tree_number(field(trial, "seconds"));
    }
    html(page, "<p class=\"lead\">");
    if (run->search_split != NO_SPLIT)
        html(page, "Of split %s alone; each split's own report has its trials. ",
             text_count(run->search_split).text);
    html(page, "%s trial%s trained for %s in all, and only the validation nodes judged. ",
         text_count(trials->count).text, trials->count == 1 ? "" : "s", show_seconds(seconds).text);
    if (winner == NULL) {
        html(page, "The search has not ended, so there is no winner yet.</p>");
        return;
    }
    html(page, "<b>Trial %s won:</b></p><p class=\"command\">", text_count(winner->number).text);
    put_command(page, tree_text(field(winner, "command")), NULL);
    html(page, "</p>");
}

static void put_search(const Report *report, const Run *run) {
    JsonValue list = tree_member(run->search, "trials");
    Trials trials = {report->page, run_select(run), .count = (int64_t)tree_child_count(list)};
    if (trials.count == 0) {
        put_missing(report, run, "trials");
        return;
    }
    trials.of = NEW_ARRAY(Trial, trials.count);
    for (int64_t i = 0; i < trials.count; i++) {
        JsonValue record = tree_child(list, (size_t)i);
        trials.of[i] =
            (Trial){record, i + 1, strcmp(tree_text(tree_member(record, "status")), "winner") == 0,
                    score_merit(tree_member(record, "val"), trials.metric)};
    }
    trials.shared = shared_options(&trials);
    put_lead(&trials, run);
    put_plots(&trials);
    qsort(trials.of, (size_t)trials.count, sizeof(Trial), by_merit);
    if (report->count > 1)
        html(trials.page, "<details><summary>The table of trials</summary>");
    put_table(&trials);
    if (report->count > 1)
        html(trials.page, "</details>");
    strings_free(&trials.shared);
    free(trials.of);
}

bool report_has_trials(const Report *report) {
    bool has = false;
    for (int i = 0; i < report->count; i++)
        has |= report->runs[i].searches;
    return has;
}

void report_trials(const Report *report) {
    for (const Run *run = report->runs; run < report->runs + report->count; run++) {
        if (!run->searches)
            continue;
        put_run_heading(report, run);
        put_search(report, run);
    }
    html(report->page,
         "<p class=\"note\">A trial that was dropped had fewer epochs to reach its score. The best "
         "of many validation scores is flattered by the choice, and the winner's test score is "
         "not.</p>");
}
