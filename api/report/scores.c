/* The scores of the selected models. */
#include "api/report/sections.h"

#include <math.h>

#include "base/numbers.h"

enum { MOST_LISTED_SEEDS = 50 };

static double score_in(JsonValue scores, int metric) {
    return tree_number(scores_member(scores, metric));
}

static void put_score(Html *page, JsonValue scores, JsonValue deviations, int metric) {
    ShortText (*show)(double) = METRICS[metric].is_error ? show_number : show_percent;
    double deviation = score_in(deviations, metric);
    html(page, "%s", show(score_in(scores, metric)).text);
    if (isfinite(deviation))
        html(page, METRICS[metric].is_error ? " <small>± %.4f</small>" : " <small>± %.2f</small>",
             METRICS[metric].is_error ? deviation : 100 * deviation);
}

static unsigned reported_metrics(const Report *report) {
    unsigned metrics = 0;
    for (const Run *run = report->runs; run < report->runs + report->count; run++) {
        JsonValue scores = run->summary ? run_scores(run, SPLIT_TRAIN) : run_fact(run, "train");
        if (!tree_is_object(scores)) /* as during a run with --label-input */
            scores = run_fact(run, "val");
        for (int metric = 0; metric < METRIC_COUNT; metric++)
            metrics |= tree_member(scores, METRICS[metric].name) != NULL ? METRIC_BIT(metric) : 0;
    }
    return metrics;
}

static void begin_table(Html *page, const char *first, const char *second, unsigned metrics) {
    html(page, "<div class=\"scroll\"><table class=\"scores\"><thead><tr><th>%s</th><th>%s</th>",
         first, second);
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        if (metrics & METRIC_BIT(metric))
            html(page, "<th>%s</th>", METRICS[metric].title);
    html(page, "</tr></thead><tbody>\n");
}

/* Ends a row that has its heading. `absence` says why there may be no scores. */
static void end_row(Html *page, JsonValue count, JsonValue scores, JsonValue deviations,
                    unsigned metrics, const char *absence) {
    if (!tree_is_object(scores)) {
        html(page, "</th><td class=\"absent\" colspan=\"%d\">%s</td></tr>\n",
             1 + __builtin_popcount(metrics), absence);
        return;
    }
    html(page, "</th><td>%s</td>", show_count(tree_number(count)).text);
    for (int metric = 0; metric < METRIC_COUNT; metric++) {
        if (!(metrics & METRIC_BIT(metric)))
            continue;
        html(page, "<td>");
        put_score(page, scores, deviations, metric);
        html(page, "</td>");
    }
    html(page, "</tr>\n");
}

static void end_run_row(Html *page, const Run *run, Split split, unsigned metrics) {
    JsonValue scores = run_scores(run, split);
    end_row(page, tree_member(run_data(run, "scored_nodes"), split_name(split)), scores,
            run_deviations(run, split), metrics,
            run->summary == NULL   ? "not finished"
            : tree_is_null(scores) ? "no nodes with a known label"
                                   : "not recorded");
}

static void put_selection(const Report *report, const Run *run) {
    Html *page = report->page;
    if (run->summary == NULL)
        return;
    html(page, "<p class=\"note\">");
    put_badge(report, run);
    if (run->has_seeds && tree_integer(tree_member(run->summary, "runs")) > 1)
        html(page, "Mean ± sample deviation over %s seeds, each with the model of its own epoch",
             tree_text(tree_member(run->summary, "runs")));
    else
        html(page, "The model of epoch %s of %s", tree_text(run_fact(run, "best_epoch")),
             tree_text(run_fact(run, "epochs")));
    if (tree_is_object(run_scores(run, SPLIT_VAL)))
        html(page, ": the best on the validation nodes by %s.</p>\n",
             METRICS[run_select(run)].title);
    else
        html(page, ": the last, since there are no validation nodes to choose by.</p>\n");
}

static void put_cards(Html *page, const Run *run) {
    Metric metric = run_select(run);
    html(page, "<div class=\"cards\">");
    for (Split split = SPLIT_TEST; split >= SPLIT_TRAIN; split--) {
        if (!tree_is_object(run_scores(run, split)))
            continue;
        html(page, "<p class=\"c%d\"><span>%s, %s nodes</span><b>", (int)(split - SPLIT_TRAIN),
             METRICS[metric].title, split_title(split));
        put_score(page, run_scores(run, split), run_deviations(run, split), metric);
        html(page, "</b></p>");
    }
    html(page, "</div>\n");
}

static void put_seeds(Html *page, const Run *run, unsigned metrics) {
    Split split = SPLIT_TEST;
    while (split > SPLIT_TRAIN && !tree_is_object(run_fact(run, split_name(split))))
        split--;
    html(page, "<h3>Each seed, on the %s nodes</h3>", split_title(split));
    begin_table(page, "Seed", "Epoch", metrics);
    for (int64_t i = 0; i < min_i64(run->training_count, MOST_LISTED_SEEDS); i++) {
        JsonValue summary = run->trainings[i].summary;
        html(page, "<tr><th>%s", text_count(run->trainings[i].seed).text);
        end_row(page, tree_member(summary, "best_epoch"), tree_member(summary, split_name(split)),
                NULL, metrics, "not finished");
    }
    html(page, "</tbody></table></div>\n");
    if (run->training_count > MOST_LISTED_SEEDS)
        html(page, "<p class=\"note\">These are the first %d seeds.</p>", MOST_LISTED_SEEDS);
}

static void put_one(const Report *report, const Run *run, unsigned metrics) {
    Html *page = report->page;
    if (run->summary == NULL) {
        html(page, "<p class=\"missing\">No final scores: the run has not finished.</p>");
    } else {
        put_cards(page, run);
        begin_table(page, "Split", "Nodes", metrics);
        for (Split split = SPLIT_TEST; split >= SPLIT_TRAIN; split--) {
            html(page, "<tr><th>%s", split_title(split));
            end_run_row(page, run, split, metrics);
        }
        html(page, "</tbody></table></div>\n");
        put_selection(report, run);
    }
    if (run->has_seeds && run->last_finished != NULL)
        put_seeds(page, run, metrics);
}

static void put_several(const Report *report, unsigned metrics) {
    for (Split split = SPLIT_TEST; split >= SPLIT_TRAIN; split--) {
        html(report->page, "<h3>On the %s nodes</h3>", split_title(split));
        begin_table(report->page, "Run", "Nodes", metrics);
        for (const Run *run = report->runs; run < report->runs + report->count; run++) {
            html(report->page, "<tr><th>");
            put_run_name(report, run);
            end_run_row(report->page, run, split, metrics);
        }
        html(report->page, "</tbody></table></div>\n");
    }
    for (int i = 0; i < report->count; i++)
        put_selection(report, &report->runs[i]);
}

void report_scores(const Report *report) {
    unsigned metrics = reported_metrics(report);
    if (report->count == 1)
        put_one(report, report->runs, metrics);
    else
        put_several(report, metrics);
    for (int i = 0; i < report->count; i++) {
        const Task *task = run_task(&report->runs[i]);
        bool is_new = task->scores_note != NULL;
        for (int earlier = 0; earlier < i; earlier++)
            is_new &= run_task(&report->runs[earlier]) != task;
        if (is_new)
            html(report->page, "<p class=\"note\">%s</p>", task->scores_note);
    }
}
