/* Figures by class: all of them for one run, and F1 side by side for runs on the same data. */
#include "api/report/sections.h"

#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"

enum { MOST_ROWS = 100 };

static const char *const TITLES[FIGURE_COUNT] = {[FIGURE_PRECISION] = "Precision",
                                                 [FIGURE_RECALL] = "Recall",
                                                 [FIGURE_F1] = "F1",
                                                 [FIGURE_ROC_AUC] = "ROC-AUC",
                                                 [FIGURE_AVERAGE_PRECISION] = "Average precision",
                                                 [FIGURE_THRESHOLD] = "Threshold"};

typedef struct {
    const Run *run;
    Figure figure;
} Column;

static void put_cell(const Report *report, Column column, int64_t c) {
    Sample sample = column.run->classes.figures[c][column.figure];
    double mean = sample_mean(sample), deviation = sample_deviation(sample);
    html(report->page, "<td>%s", show_percent(mean).text);
    if (isfinite(deviation))
        html(report->page, " <small>± %.2f</small>", 100 * deviation);
    if (isfinite(mean) && column.figure != FIGURE_THRESHOLD)
        html(report->page, "<div class=\"meter c%d\"><i style=\"width:%.1f%%\"></i></div>",
             (int)(column.run - report->runs) % COLOUR_COUNT, bar_percent(mean, 1));
    html(report->page, "</td>");
}

static void put_table(const Report *report, const Column *columns, int count) {
    Html *page = report->page;
    const ClassTable *table = &columns->run->classes;
    html(page,
         "<div class=\"scroll\"><table class=\"meters\" "
         "style=\"--columns:%d\"><thead><tr><th>%s</th><th>Nodes</th>",
         count, table->side > 0 ? "Class" : "Label");
    for (int i = 0; i < count; i++) {
        html(page, "<th>");
        put_badge(report, columns[i].run);
        html(page, "%s</th>", TITLES[columns[i].figure]);
    }
    html(page, "</tr></thead><tbody>\n");
    bool *shown = classes_largest(table->supports, table->names.count, MOST_ROWS);
    for (int64_t c = 0; c < table->names.count; c++) {
        if (!shown[c])
            continue;
        html(page, "<tr><th><bdi>%s</bdi></th><td>%s</td>", strings_at(&table->names, c),
             text_count(class_table_mean(table, table->supports[c])).text);
        for (int i = 0; i < count; i++)
            put_cell(report, columns[i], c);
        html(page, "</tr>\n");
    }
    free(shown);
    html(page, "</tbody></table></div>");
    if (table->names.count > MOST_ROWS)
        html(page,
             "<p class=\"note\">These are the %d largest of %s classes. The run's classes.csv has "
             "them all.</p>",
             MOST_ROWS, text_count(table->names.count).text);
}

static void put_caption(const Report *report, const Column *columns, int count) {
    const Run *first = columns->run;
    html(report->page, "<p class=\"lead\">On the %s %s nodes of <bdi>%s</bdi>",
         text_count(class_table_mean(&first->classes, first->classes.nodes)).text,
         split_title(first->classes.split), run_input(first));
    for (int i = 0; i < count; i++) {
        html(report->page, i == 0 ? ", by " : "; ");
        put_badge(report, columns[i].run);
        put_models(report, columns[i].run);
        if (columns[i].run->classes.models > 1)
            html(report->page, ", as mean ± deviation over those that define the figure");
    }
    html(report->page, ".%s</p>",
         first->classes.nodes_vary ? " The numbers of nodes are means." : "");
}

static void put_one(const Report *report, const Run *run) {
    Column columns[FIGURE_COUNT];
    int count = 0;
    for (Figure figure = FIGURE_PRECISION; figure < FIGURE_COUNT; figure++)
        if (run->classes.has[figure])
            columns[count++] = (Column){run, figure};
    put_caption(report, &(Column){.run = run}, 1);
    put_table(report, columns, count);
    if (run->classes.has[FIGURE_THRESHOLD])
        html(report->page,
             "<p class=\"note\">A class is predicted where its probability is above its threshold. "
             "Thresholds that were tuned on the validation nodes flatter the scores there.</p>");
}

static bool has_same_classes(const Run *run, const Run *other) {
    return run_shares_data(run, other) && other->classes.models > 0 &&
           run->classes.split == other->classes.split &&
           strings_equal(&run->classes.names, &other->classes.names);
}

/* Of `first` and the later runs on its data, which it marks as done. */
static void put_side_by_side(const Report *report, int first, bool *done) {
    Column columns[MOST_DETAILED_RUNS] = {{&report->runs[first], FIGURE_F1}};
    int count = 1;
    for (int i = first + 1; i < report->count; i++) {
        if (done[i] || !has_same_classes(&report->runs[first], &report->runs[i]))
            continue;
        columns[count++] = (Column){&report->runs[i], FIGURE_F1};
        done[i] = true;
    }
    put_caption(report, columns, count);
    put_table(report, columns, count);
}

bool report_has_classes(const Report *report) {
    bool has = false;
    for (int i = 0; i < report->count; i++)
        has |= !run_is_regression(&report->runs[i]);
    return has;
}

void report_classes(const Report *report) {
    bool done[MOST_DETAILED_RUNS] = {false};
    for (int i = 0; i < report->count; i++) {
        const Run *run = &report->runs[i];
        if (run_is_regression(run))
            continue;
        if (run->classes.models == 0) {
            put_run_heading(report, run);
            put_missing(report, run, "figures by class");
        } else if (report->count == 1) {
            put_one(report, run);
        } else if (!done[i]) {
            put_side_by_side(report, i, done);
        }
    }
}
