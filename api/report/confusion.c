/* What each run's model takes for what: a matrix, or for multilabel data each label's errors. */
#include "api/report/sections.h"

#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"

enum { MOST_CLASSES = 48, MOST_WITH_NUMBERS = 16, MOST_MISTAKES = 8, MOST_LABELS = 48 };

/* Gives each place of the recorded matrix one in the drawn, where the smaller classes share the
 * last, and names those. The caller frees the result. */
static int *choose_places(const ClassTable *table, StringList *labels) {
    bool *largest = classes_largest(table->supports, table->names.count, MOST_CLASSES);
    int *places = NEW_ARRAY(int, table->side);
    for (int64_t i = 0; i < table->side; i++) {
        bool is_shown = i < table->kept && largest[table->kept_classes[i]];
        const char *name = is_shown ? strings_at(&table->names, table->kept_classes[i]) : NULL;
        places[i] = is_shown ? (int)labels->count : -1;
        if (is_shown)
            strings_append(labels, name, strlen(name));
    }
    free(largest);
    int64_t shown = labels->count;
    for (int64_t i = 0; i < table->side; i++)
        places[i] = places[i] < 0 ? (int)shown : places[i];
    if (shown < table->names.count)
        strings_append(labels, "(all others)", strlen("(all others)"));
    return places;
}

static void put_matrix(Html *page, const ClassTable *table) {
    StringList labels = {0};
    int *places = choose_places(table, &labels), side = (int)labels.count;
    double *values = NEW_ZEROED(double, labels.count *labels.count);
    for (int64_t row = 0; row < table->side; row++)
        for (int64_t column = 0; column < table->side; column++)
            values[places[row] * side + places[column]] +=
                table->matrix[row * table->side + column];
    heat_map(page, &(HeatMap){side, values, &labels, "true", "predicted", show_count,
                              MOST_WITH_NUMBERS, .shades_by_row = true});
    if (table->names.count > MOST_CLASSES)
        html(page,
             "<p class=\"note\">Of %s classes, the smaller ones share the last row and column, "
             "whose "
             "corner thus holds mistakes too.</p>",
             text_count(table->names.count).text);
    free(values);
    free(places);
    strings_free(&labels);
}

/* The cell off the diagonal that comes after `last` in falling order, or -1. */
static int64_t next_mistake(const ClassTable *table, int64_t last) {
    const double *cells = table->matrix;
    int64_t next = -1;
    for (int64_t row = 0; row < table->kept; row++) {
        for (int64_t column = 0; column < table->kept; column++) {
            int64_t i = row * table->side + column;
            bool is_later =
                last < 0 || cells[i] < cells[last] || (cells[i] == cells[last] && i > last);
            if (row != column && is_later && cells[i] > (next < 0 ? 0 : cells[next]))
                next = i;
        }
    }
    return next;
}

static void put_mistakes(Html *page, const ClassTable *table) {
    int64_t cell = next_mistake(table, -1);
    if (cell < 0)
        return;
    html(page, "<div><h4>The commonest mistakes</h4><table class=\"mistakes\"><thead><tr><th>True"
               "</th><th>Predicted</th><th>Nodes</th></tr></thead><tbody>");
    for (int i = 0; i < MOST_MISTAKES && cell >= 0; i++, cell = next_mistake(table, cell))
        html(page, "<tr><th><bdi>%s</bdi></th><th><bdi>%s</bdi></th><td>%s</td></tr>\n",
             strings_at(&table->names, table->kept_classes[cell / table->side]),
             strings_at(&table->names, table->kept_classes[cell % table->side]),
             show_count(table->matrix[cell]).text);
    html(page, "</tbody></table>");
    if (table->kept < table->side)
        html(page, "<p class=\"note\">Among the %s largest classes.</p>",
             text_count(table->kept).text);
    html(page, "</div>");
}

static double outcomes_of(const Sample *figures) {
    return figures[FIGURE_TRUE_POSITIVES].sum + figures[FIGURE_FALSE_POSITIVES].sum +
           figures[FIGURE_FALSE_NEGATIVES].sum;
}

static void put_label_errors(Html *page, const ClassTable *table) {
    static const Figure ORDER[] = {FIGURE_TRUE_POSITIVES, FIGURE_FALSE_NEGATIVES,
                                   FIGURE_FALSE_POSITIVES};
    static const int COLOURS[] = {0, 1, 4};
    bool *shown = classes_largest(table->supports, table->names.count, MOST_LABELS);
    double widest = 0;
    for (int64_t c = 0; c < table->names.count; c++)
        if (shown[c] && outcomes_of(table->figures[c]) > widest)
            widest = outcomes_of(table->figures[c]);
    html(page,
         "<div class=\"scroll\"><table class=\"bars\"><thead><tr><th>Label</th><th><i "
         "class=\"key c0\"></i>True positives</th><th><i class=\"key c1\"></i>False "
         "negatives</th><th><i "
         "class=\"key c4\"></i>False positives</th><td class=\"wide\"></td></tr></thead><tbody>\n");
    for (int64_t c = 0; c < table->names.count; c++) {
        const Sample *figures = table->figures[c];
        if (!shown[c])
            continue;
        html(page, "<tr><th><bdi>%s</bdi></th>", strings_at(&table->names, c));
        for (int i = 0; i < COUNT_OF(ORDER); i++)
            html(page, "<td>%s</td>", show_count(figures[ORDER[i]].sum).text);
        html(page, "<td class=\"wide\"><div class=\"stack\">");
        for (int i = 0; i < COUNT_OF(ORDER); i++)
            html(page, "<i class=\"c%d\" style=\"width:%.1f%%\"></i>", COLOURS[i],
                 bar_percent(figures[ORDER[i]].sum, widest));
        html(page, "</div></td></tr>\n");
    }
    free(shown);
    html(page,
         "</tbody></table></div><p class=\"note\">A node may have several labels, so there is "
         "no matrix. The counts are at the thresholds that predictions use.");
    if (table->names.count > MOST_LABELS)
        html(page,
             " These are the %d commonest of %s labels. The run's confusion.json has them all.",
             MOST_LABELS, text_count(table->names.count).text);
    html(page, "</p>");
}

static void put_run(const Report *report, const Run *run) {
    const ClassTable *table = &run->classes;
    Html *page = report->page;
    if (run_is_regression(run)) {
        html(page, "<p class=\"missing\">A regression has no classes.</p>");
        return;
    }
    if (table->models == 0) {
        put_missing(report, run, "confusion matrix");
        return;
    }
    html(page, "<p class=\"lead\">Counts of the %s %s nodes, %s ",
         text_count(class_table_mean(table, table->nodes)).text, split_title(table->split),
         table->models > 1 ? "summed over" : "by");
    put_models(report, run);
    html(page, ".</p>");
    if (table->side == 0) {
        put_label_errors(page, table);
        return;
    }
    html(page, "<div class=\"beside\"><div>");
    put_matrix(page, table);
    html(page, "</div>");
    put_mistakes(page, table);
    html(page, "</div>");
}

void report_confusion(const Report *report) {
    put_each_run(report, put_run);
}
