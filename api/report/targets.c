/* A regression's targets: the scores of each, and charts of one model's errors. */
#include "api/report/sections.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"

enum { MOST_LISTED_TARGETS = 200, MOST_POINTS = 2000, MOST_BINS = 200 };

bool report_has_targets(const Report *report) {
    bool has = false;
    for (int i = 0; i < report->count; i++)
        has |= run_is_regression(&report->runs[i]);
    return has;
}

/* NULL where a damaged file has no such list. */
static JsonValue item_at(JsonValue list, size_t index) {
    return index < tree_child_count(list) ? tree_child(list, index) : NULL;
}

static JsonValue targets_of(const Training *training) {
    return tree_member(training->residuals, "targets");
}

static const char *split_of(const Training *training) {
    const char *name = tree_text(tree_member(training->residuals, "split"));
    return strcmp(name, split_name(SPLIT_VAL)) == 0 ? split_title(SPLIT_VAL) : name;
}

/* Calls `put` for each regression, with its first model that has figures. */
static void put_each(const Report *report, const char *what,
                     void (*put)(const Report *report, const Run *run, const Training *first)) {
    for (const Run *run = report->runs; run < report->runs + report->count; run++) {
        if (!run_is_regression(run))
            continue;
        const Training *first = run->trainings, *end = first + run->training_count;
        while (first < end && first->residuals == NULL)
            first++;
        put_run_heading(report, run);
        if (first < end)
            put(report, run, first);
        else
            put_missing(report, run, what);
    }
}

/* The table */

typedef struct {
    Html *page;
    const Run *run;
    const Training *first;
} TargetTable;

/* Over the run's models that have the figure. The deviation is that of a sample. */
static double find_mean(const Run *run, int64_t target, const char *key, double *deviation) {
    double count = 0, mean = 0, squares = 0;
    for (const Training *of = run->trainings; of < run->trainings + run->training_count; of++) {
        double value = tree_number(tree_member(item_at(targets_of(of), (size_t)target), key));
        if (!isfinite(value))
            continue;
        double step = value - mean;
        mean += step / ++count;
        squares += step * (value - mean);
    }
    *deviation = count > 1 ? sqrt(squares / (count - 1)) : NAN;
    return count > 0 ? mean : NAN;
}

static void put_heading(const void *context) {
    const TargetTable *table = context;
    html(table->page, "<th>Target</th><th>Nodes</th>");
    for (Metric metric = METRIC_RMSE; metric <= METRIC_R2; metric++)
        html(table->page, "<th>%s</th>", METRICS[metric].title);
}

static void put_row(const void *context, int64_t index) {
    const TargetTable *table = context;
    double deviation = NAN;
    html(table->page, "<th><bdi>%s</bdi></th><td>%s</td>",
         tree_text(tree_member(item_at(targets_of(table->first), (size_t)index), "name")),
         show_count(round(find_mean(table->run, index, "support", &deviation))).text);
    for (Metric metric = METRIC_RMSE; metric <= METRIC_R2; metric++) {
        double mean = find_mean(table->run, index, METRICS[metric].name, &deviation);
        html(table->page, "<td>");
        put_score_value(table->page, metric, mean, deviation);
        html(table->page, "</td>");
    }
}

static void put_table(const Report *report, const Run *run, const Training *first) {
    int64_t count = (int64_t)tree_child_count(targets_of(first));
    html(report->page, "<p class=\"lead\">On the %s nodes that have a value%s.</p>",
         split_of(first),
         run->finished_count > 1 ? ", as mean ± sample deviation over the models" : "");
    put_long_table(report->page,
                   &(LongTable){"targets", min_i64(count, MOST_LISTED_TARGETS), put_heading,
                                put_row, &(TargetTable){report->page, run, first}});
    if (count > MOST_LISTED_TARGETS)
        html(report->page,
             "<p class=\"note\">These are the first %d targets. The run's target_scores.csv has "
             "them all.</p>",
             MOST_LISTED_TARGETS);
}

void report_targets(const Report *report) {
    put_each(report, "figures by target", put_table);
}

/* The charts */

/* NaN for what no float is. */
static double value_at(JsonValue list, size_t index) {
    double value = tree_number(item_at(list, index));
    return fabs(value) <= FLT_MAX ? value : NAN;
}

/* Predictions against true values, or residuals against predictions. The dashed line is where a
 * perfect model would lie. */
static void put_scatter(Html *page, JsonValue target, bool of_residuals) {
    JsonValue truths = tree_member(target, "true"), predictions = tree_member(target, "predicted");
    Curve dots = {0};
    double low = INFINITY, high = -INFINITY;
    for (size_t i = 0; i < tree_child_count(truths) && i < MOST_POINTS; i++) {
        double truth = value_at(truths, i), predicted = value_at(predictions, i);
        double x = of_residuals ? predicted : truth;
        if (isnan(truth - predicted))
            continue;
        curve_add(&dots, x, of_residuals ? truth - predicted : predicted);
        low = fmin(low, x);
        high = fmax(high, x);
    }
    Point ends[] = {{low, of_residuals ? 0 : low}, {high, of_residuals ? 0 : high}};
    ChartLine lines[] = {
        {&dots, 0, .is_thin = true, .form = FORM_DOTS},
        {&(Curve){ends, .count = COUNT_OF(ends)}, LOOK_REFERENCE, .form = FORM_LINE}};
    Chart chart = of_residuals
                      ? (Chart){"Residual", "against predicted", UNIT_VALUE, ACROSS_PREDICTED}
                      : (Chart){"Predicted", "against true", UNIT_VALUE, ACROSS_TRUE};
    if (dots.count > 0)
        line_chart(page, &chart, lines, COUNT_OF(lines));
    free(dots.points);
}

static void put_histogram(Html *page, JsonValue target) {
    JsonValue counts = tree_member(target, "histogram");
    size_t bins = tree_child_count(counts);
    double width = tree_number(tree_member(target, "bin_width"));
    if (bins == 0 || bins > MOST_BINS || !(width > 0 && width <= FLT_MAX))
        return;
    Curve steps = {0};
    for (size_t edge = 0; edge <= bins; edge++) {
        double x = ((double)edge - (double)bins / 2) * width;
        curve_add(&steps, x, edge > 0 ? value_at(counts, edge - 1) : 0);
        curve_add(&steps, x, edge < bins ? value_at(counts, edge) : 0);
    }
    line_chart(page, &(Chart){"Nodes", "by their residual", UNIT_VALUE, ACROSS_RESIDUAL},
               &(ChartLine){&steps, 0, .form = FORM_LINE}, 1);
    free(steps.points);
}

static void put_charts(const Report *report, const Run *run, const Training *first) {
    Html *page = report->page;
    html(page, "<p class=\"lead\">On the %s nodes", split_of(first));
    if (run->has_splits)
        html(page, " of split %s", text_count(first->split).text);
    if (run->has_seeds)
        html(page, ", for the model of seed %s", text_count(first->seed).text);
    html(page, ".</p>");
    JsonValue targets = targets_of(first);
    size_t drawn = 0;
    for (size_t c = 0; c < tree_child_count(targets) && c < MOST_LISTED_TARGETS; c++) {
        JsonValue target = item_at(targets, c);
        if (tree_member(target, "true") == NULL)
            continue;
        drawn++;
        html(page, "<h4><bdi>%s</bdi></h4><div class=\"charts\">",
             tree_text(tree_member(target, "name")));
        put_scatter(page, target, false);
        put_scatter(page, target, true);
        put_histogram(page, target);
        html(page, "</div>\n");
    }
    if (drawn < tree_child_count(targets))
        html(page, "<p class=\"note\">%s of the %s targets are drawn.</p>",
             text_count((int64_t)drawn).text, text_count((int64_t)tree_child_count(targets)).text);
}

void report_residuals(const Report *report) {
    put_each(report, "residuals", put_charts);
    html(report->page,
         "<p class=\"note\">A residual is the true value less the predicted one, and a perfect "
         "model would lie on the dashed lines. The dots are a sample of up to about 1,000 nodes. "
         "The "
         "histogram counts all nodes, and its outer bins take those beyond four times the "
         "RMSE.</p>");
}
