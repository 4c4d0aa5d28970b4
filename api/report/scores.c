/* The scores of the selected models. */
#include "api/report/sections.h"

#include <math.h>

#include "base/numbers.h"
#include "train/run/verdict.h"

enum { MOST_LISTED_SEEDS = 50 };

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
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        if (metrics & METRIC_BIT(metric))
            put_score_cell(page, scores, deviations, metric);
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
    size_t splits = tree_child_count(tree_member(run->summary, "splits"));
    if (run->has_splits)
        html(page, "Mean%s over %s split%s%s, each with the model of its own epoch",
             splits > 1 ? " ± sample deviation" : "", text_count((int64_t)splits).text,
             splits == 1 ? "" : "s", run->has_seeds ? " of the mean over the seeds" : "");
    else if (run->has_seeds && tree_integer(tree_member(run->summary, "runs")) > 1)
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

/* The test score stands beside those that the model has to beat. */
static void put_cards(Html *page, const Run *run) {
    Metric metric = run_select(run);
    html(page, "<div class=\"cards\">");
    for (Split split = SPLIT_TEST; split >= SPLIT_TRAIN; split--) {
        if (!tree_is_object(run_scores(run, split)))
            continue;
        html(page, "<p class=\"c%d\"><span>%s, %s nodes</span><b>", (int)(split - SPLIT_TRAIN),
             METRICS[metric].title, split_title(split));
        put_score(page, run_scores(run, split), run_deviations(run, split), metric);
        html(page, "</b>");
        for (Rival rival = 0; split == SPLIT_TEST && rival < RIVAL_COUNT; rival++) {
            JsonValue scores = rival_scores(run->summary, rival);
            if (!isfinite(score_in(scores, metric)))
                continue;
            html(page, " <span><i>");
            put_score(page, scores, NULL, metric);
            html(page, "</i> %s</span>", RIVALS[rival].phrase);
        }
        html(page, "</p>");
    }
    html(page, "</div>\n");
}

/* The first sentence has the figures, and any later one says that the model is no better. */
static void put_verdict(const Report *report, const Run *run) {
    StringList sentences = verdict_of(run->summary);
    for (int64_t i = 0; i < sentences.count; i++) {
        html(report->page, "<p class=\"%s\">", i == 0 ? "verdict" : "warning");
        put_badge(report, run);
        html(report->page, "%s</p>\n", strings_at(&sentences, i));
    }
    strings_free(&sentences);
    if (tree_is_object(run_scores(run, SPLIT_TEST)) &&
        rival_scores(run->summary, RIVAL_CONSTANT) == NULL) {
        html(report->page, "<p class=\"note\">");
        put_badge(report, run);
        html(report->page, "This run did not record the score of the best constant answer.</p>\n");
    }
}

static void put_rival_rows(Html *page, const Run *run, unsigned metrics) {
    for (Rival rival = 0; rival < RIVAL_COUNT; rival++) {
        if (!tree_is_object(rival_scores(run->summary, rival)))
            continue;
        html(page, "<tr class=\"rival\"><th>%s", RIVALS[rival].phrase);
        end_row(page, tree_member(run_data(run, "scored_nodes"), split_name(SPLIT_TEST)),
                rival_scores(run->summary, rival), NULL, metrics, "");
    }
}

typedef struct {
    Html *page;
    const Run *run;
    bool has_rival[RIVAL_COUNT];
} SplitTable;

static void put_split_heading(const void *context) {
    const SplitTable *table = context;
    html(table->page, "<th>Split</th>");
    if (table->run->searches)
        html(table->page, "<th class=\"text\">Winner</th>");
    html(table->page, "<th>Validation</th><th>Test</th>");
    for (Rival rival = 0; rival < RIVAL_COUNT; rival++)
        if (table->has_rival[rival])
            html(table->page, "<th>%s</th>", RIVALS[rival].heading);
}

static void put_split_row(const void *context, int64_t index) {
    const SplitTable *table = context;
    Html *page = table->page;
    JsonValue summary = table->run->splits[index].summary;
    Metric metric = run_select(table->run);
    html(page, "<th>%s%s</th>", text_count(table->run->splits[index].number).text,
         summary == NULL                                  ? " (not finished)"
         : tree_is_true(tree_member(summary, "diverged")) ? " (diverged)"
                                                          : "");
    if (table->run->searches) {
        html(page, "<th class=\"text command\">");
        if (summary != NULL)
            put_command(page, tree_text(tree_member(tree_member(summary, "search"), "command")),
                        NULL);
        html(page, "</th>");
    }
    for (Split split = SPLIT_VAL; split <= SPLIT_TEST; split++)
        put_score_cell(page, summary_scores(summary, split), summary_deviations(summary, split),
                       metric);
    for (Rival rival = 0; rival < RIVAL_COUNT; rival++)
        if (table->has_rival[rival])
            put_rival_cell(page, summary, rival, metric);
}

static void put_splits(const Report *report, const Run *run) {
    SplitTable table = {report->page, .run = run};
    for (int64_t i = 0; i < run->split_count; i++)
        for (Rival rival = 0; rival < RIVAL_COUNT; rival++)
            table.has_rival[rival] |= tree_is_object(rival_scores(run->splits[i].summary, rival));
    html(table.page, "<h3>");
    put_badge(report, run);
    html(table.page, "%s of each split</h3>", METRICS[run_select(run)].title);
    put_long_table(table.page, &(LongTable){"splits", run->split_count, put_split_heading,
                                            put_split_row, &table});
    html(table.page, "<p class=\"note\">%s" RIVALS_NOTE "</p>",
         run->has_seeds ? "Mean ± sample deviation over a split's seeds. " : "");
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
            if (split == SPLIT_TEST)
                put_rival_rows(page, run, metrics);
        }
        html(page, "</tbody></table></div>\n");
        put_selection(report, run);
    }
    if (run->has_seeds && !run->has_splits && run->last_finished != NULL)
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
    for (int i = 0; i < report->count; i++)
        put_verdict(report, &report->runs[i]);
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
    for (int i = 0; i < report->count; i++)
        if (report->runs[i].split_count > 0)
            put_splits(report, &report->runs[i]);
}
