/* Loss and scores by epoch. One run shows its splits, and a comparison one split of each run. */
#include "api/report/sections.h"

#include "base/numbers.h"

static bool run_has(const Run *run, Split split, int metric) {
    return run_has_curve(run, score_curve(split, metric));
}

static bool any_has(const Report *report, Split split, int metric) {
    return report_has_curve(report, score_curve(split, metric));
}

static bool is_worth_a_chart(const Report *report, int metric) {
    bool wanted = false;
    for (const Run *run = report->runs; run < report->runs + report->count; run++)
        wanted |=
            run_select(run) == (Metric)metric || !(run_task(run)->redundant & METRIC_BIT(metric));
    return wanted && (any_has(report, SPLIT_TRAIN, metric) || any_has(report, SPLIT_VAL, metric));
}

static void put_splits_chart(Html *page, const Run *run, int metric) {
    ChartLine lines[SPLIT_COUNT * MOST_DRAWN_MODELS];
    int count = 0;
    for (int64_t i = 0; metric == METRIC_LOSS && i < drawn_count(run); i++)
        lines[count++] =
            (ChartLine){&run->trainings[i].curves.of[STEP_LOSS], LOOK_GREY, .is_thin = true};
    for (Split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++) {
        for (const Training *of = run->trainings; of < run->trainings + drawn_count(run); of++)
            lines[count++] =
                (ChartLine){&of->curves.of[score_curve(split, metric)], (int)(split - SPLIT_TRAIN),
                            run->training_count > 1,
                            tree_number(tree_member(of->summary, "best_epoch")), FORM_EPOCHS};
    }
    line_chart(page, &(Chart){METRICS[metric].title, "", .unit = metric_unit(metric)}, lines,
               count);
}

static void put_one(const Report *report, const Run *run) {
    Html *page = report->page;
    html(page, "<p class=\"legend\">");
    for (Split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++)
        if (run_has(run, split, METRIC_LOSS))
            put_split_key(page, split);
    html(page, "<span>");
    line_sample(page, LOOK_GREY);
    html(page, "training steps</span></p><div class=\"charts\">");
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        if (metric == METRIC_LOSS || is_worth_a_chart(report, metric))
            put_splits_chart(page, run, metric);
    html(page, "</div>");
}

static void note_absent_runs(const Report *report, Split split, int metric) {
    for (const Run *run = report->runs; run < report->runs + report->count; run++) {
        /* One that has no evaluation at all is named once. */
        if (run_has(run, split, metric) ||
            (metric != METRIC_LOSS && !run_has(run, split, METRIC_LOSS)))
            continue;
        html(report->page, "<p class=\"note\">");
        put_badge(report, run);
        html(report->page, "has no %s on %s nodes to draw.</p>",
             metric == METRIC_LOSS ? "evaluation" : METRICS[metric].title, split_title(split));
    }
}

static void put_several(const Report *report) {
    Html *page = report->page;
    Split split = any_has(report, SPLIT_VAL, METRIC_LOSS) ? SPLIT_VAL : SPLIT_TRAIN;
    const char *where = split == SPLIT_VAL ? "on the validation nodes" : "on the train nodes";
    put_runs_legend(report);
    html(page, "<div class=\"charts\">");
    put_runs_chart(report, &(Chart){"Loss", "of the training steps", .unit = UNIT_NUMBER},
                   STEP_LOSS);
    for (int metric = 0; metric < METRIC_COUNT; metric++) {
        Chart chart = {METRICS[metric].title, where, .unit = metric_unit(metric)};
        if (is_worth_a_chart(report, metric))
            put_runs_chart(report, &chart, score_curve(split, metric));
    }
    html(page, "</div>");
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        if (is_worth_a_chart(report, metric))
            note_absent_runs(report, split, metric);
}

void report_curves(const Report *report) {
    int64_t most_models = 0;
    for (int i = 0; i < report->count; i++)
        most_models = max_i64(most_models, report->runs[i].training_count);
    if (!report_has_epochs(report)) {
        html(report->page, "<p class=\"missing\">No curves: no epoch is on record.</p>");
        return;
    }
    if (report->count == 1)
        put_one(report, report->runs);
    else
        put_several(report);
    html(report->page,
         "<p class=\"note\">A ring marks the epoch of a selected model. The loss of the training "
         "steps is with any dropout and class weights, and that of an evaluation without.");
    if (most_models > MOST_DRAWN_MODELS)
        html(report->page, " Each of a run's first %d models has its own lines.",
             MOST_DRAWN_MODELS);
    else if (most_models > 1)
        html(report->page, " Each model has its own lines.");
    html(report->page, "</p>");
    for (const Run *run = report->runs; run < report->runs + report->count; run++) {
        if (!run_has_two_sets_of_scores(run))
            continue;
        html(report->page, "<p class=\"note\">");
        put_badge(report, run);
        html(report->page, "This run tuned its thresholds only after training. Its curves are at a "
                           "threshold of 0.5, and all its other figures at the tuned ones.</p>");
    }
}
