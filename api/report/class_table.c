#include "api/report/class_table.h"

#include <math.h>
#include <string.h>

#include "base/json_tree.h"
#include "base/memory.h"
#include "base/numbers.h"

double sample_mean(Sample sample) {
    return sample.count > 0 ? sample.sum / sample.count : NAN;
}

double sample_deviation(Sample sample) {
    if (sample.count < 2)
        return NAN;
    double squares = sample.squares - sample.sum * sample.sum / sample.count;
    return sqrt(fmax(squares, 0) / (sample.count - 1));
}

/* The parts of a file that a table takes. */
typedef struct {
    JsonValue names, thresholds, kept_classes, counts, outcomes, matrix;
    size_t classes, kept, side;
    Split split;
} Source;

static Source source_of(JsonValue file) {
    Source source = {.names = tree_member(file, "classes"),
                     .kept_classes = tree_member(file, "matrix_classes"),
                     .thresholds = tree_member(file, "threshold_probability"),
                     .split = SPLIT_TEST};
    while (source.split > SPLIT_TRAIN && tree_is_null(tree_member(file, split_name(source.split))))
        source.split--;
    source.counts = tree_member(file, split_name(source.split));
    /* Earlier versions wrote those at the tuned thresholds beside those at 0.5. */
    JsonValue tuned = tree_member(source.counts, "tuned");
    source.outcomes = tuned != NULL ? tuned : source.counts;
    source.matrix = tree_member(source.counts, "matrix");
    source.classes = tree_child_count(source.names);
    source.kept = tree_child_count(source.kept_classes);
    source.side = tree_child_count(source.matrix);
    return source;
}

static int64_t integer_at(JsonValue list, size_t index) {
    return tree_integer(tree_child(list, index));
}

static bool is_counts(JsonValue list, size_t length) {
    bool good = tree_is_array(list) && tree_child_count(list) == length;
    for (size_t i = 0; good && i < length; i++)
        good = tree_is_integer(tree_child(list, i)) && integer_at(list, i) >= 0 &&
               integer_at(list, i) <= MAX_NODES;
    return good;
}

static bool has_counts(JsonValue object, size_t classes) {
    bool good = true;
    for (int i = 0; i < COUNT_OF(CLASS_COUNT_NAMES); i++)
        good &= is_counts(tree_member(object, CLASS_COUNT_NAMES[i]), classes);
    return good;
}

static bool is_sound(const Source *source) {
    int64_t nodes = tree_integer(tree_member(source->counts, "nodes"));
    bool good = source->classes > 0 && has_counts(source->outcomes, source->classes) && nodes > 0 &&
                nodes <= MAX_NODES;
    for (int metric = METRIC_ROC_AUC; metric <= METRIC_AVERAGE_PRECISION; metric++) {
        JsonValue list = tree_member(source->counts, METRICS[metric].name);
        good &= list == NULL || tree_child_count(list) == source->classes;
    }
    good &= source->thresholds == NULL || tree_child_count(source->thresholds) == source->classes;
    if (source->kept_classes == NULL && source->matrix == NULL)
        return good;
    good &= source->kept > 0 && is_counts(source->kept_classes, source->kept) &&
            source->side == source->kept + (source->kept < source->classes);
    for (size_t i = 0; good && i < source->kept; i++)
        good = integer_at(source->kept_classes, i) < (i + 1 < source->kept
                                                          ? integer_at(source->kept_classes, i + 1)
                                                          : (int64_t)source->classes);
    for (size_t i = 0; good && i < source->side; i++)
        good = is_counts(tree_child(source->matrix, i), source->side);
    return good;
}

static bool fits(const ClassTable *table, const Source *source) {
    bool good = table->split == source->split && table->names.count == (int64_t)source->classes &&
                table->side == (int64_t)source->side && table->kept == (int64_t)source->kept;
    for (size_t i = 0; good && i < source->kept; i++)
        good = table->kept_classes[i] == integer_at(source->kept_classes, i);
    return table->models == 0 || good;
}

static void start_table(ClassTable *table, const Source *source) {
    int64_t side = (int64_t)source->side, cells = side * side;
    *table = (ClassTable){.split = source->split,
                          .supports = NEW_ZEROED(int64_t, (int64_t)source->classes),
                          .figures = NEW_ZEROED(ClassFigures, (int64_t)source->classes),
                          .kept = (int64_t)source->kept,
                          .side = side,
                          .kept_classes = NEW_ARRAY(int64_t, (int64_t)source->kept),
                          .matrix = NEW_ZEROED(double, cells)};
    for (size_t c = 0; c < source->classes; c++) {
        const char *name = tree_text(tree_child(source->names, c));
        strings_append(&table->names, name, strlen(name));
    }
    for (size_t i = 0; i < source->kept; i++)
        table->kept_classes[i] = integer_at(source->kept_classes, i);
}

static ClassCounts counts_at(JsonValue object, size_t c) {
    return (ClassCounts){integer_at(tree_member(object, CLASS_COUNT_NAMES[0]), c),
                         integer_at(tree_member(object, CLASS_COUNT_NAMES[1]), c),
                         integer_at(tree_member(object, CLASS_COUNT_NAMES[2]), c)};
}

/* A class that is neither there nor predicted has no score. */
static double f1_of(ClassCounts counts) {
    int64_t outcomes = counts.true_positives + counts.false_positives + counts.false_negatives;
    return outcomes > 0 ? class_f1(counts) : NAN;
}

static double number_at(JsonValue list, size_t c) {
    return list != NULL ? tree_number(tree_child(list, c)) : NAN;
}

static double ranking_at(JsonValue object, Metric metric, size_t c) {
    return number_at(tree_member(object, METRICS[metric].name), c);
}

static void add_class(ClassTable *table, const Source *source, size_t c) {
    ClassCounts counts = counts_at(source->outcomes, c);
    int64_t support = counts.true_positives + counts.false_negatives;
    table->nodes_vary |= table->supports[c] != support * table->models;
    table->supports[c] += support;
    double values[FIGURE_COUNT] = {
        [FIGURE_TRUE_POSITIVES] = (double)counts.true_positives,
        [FIGURE_FALSE_POSITIVES] = (double)counts.false_positives,
        [FIGURE_FALSE_NEGATIVES] = (double)counts.false_negatives,
        [FIGURE_PRECISION] =
            counts.true_positives + counts.false_positives > 0 ? class_precision(counts) : NAN,
        [FIGURE_RECALL] = support > 0 ? class_recall(counts) : NAN,
        [FIGURE_F1] = f1_of(counts),
        [FIGURE_ROC_AUC] = ranking_at(source->counts, METRIC_ROC_AUC, c),
        [FIGURE_AVERAGE_PRECISION] = ranking_at(source->counts, METRIC_AVERAGE_PRECISION, c),
        [FIGURE_THRESHOLD] = number_at(source->thresholds, c)};
    for (int figure = 0; figure < FIGURE_COUNT; figure++) {
        double value = values[figure];
        Sample *sample = &table->figures[c][figure];
        if (isfinite(value))
            *sample =
                (Sample){sample->count + 1, sample->sum + value, sample->squares + value * value};
        table->has[figure] |= isfinite(value) || figure <= FIGURE_F1;
    }
}

static void add_source(ClassTable *table, const Source *source) {
    if (table->models == 0)
        start_table(table, source);
    for (size_t c = 0; c < source->classes; c++)
        add_class(table, source, c);
    table->models++;
    table->nodes += tree_integer(tree_member(source->counts, "nodes"));
    for (size_t row = 0; row < source->side; row++)
        for (size_t column = 0; column < source->side; column++)
            table->matrix[row * source->side + column] +=
                (double)integer_at(tree_child(source->matrix, row), column);
}

Status class_table_add(ClassTable *table, JsonValue file, const char *path) {
    Source source = source_of(file);
    if (!is_sound(&source))
        return FAIL_INPUT("%s is damaged", path);
    if (!fits(table, &source))
        return FAIL_INPUT("%s has other classes than that of the models before it", path);
    add_source(table, &source);
    return STATUS_OK;
}

int64_t class_table_mean(const ClassTable *table, int64_t sum) {
    return (sum + table->models / 2) / table->models;
}

void class_table_free(ClassTable *table) {
    strings_free(&table->names);
    free(table->supports);
    free(table->figures);
    free(table->kept_classes);
    free(table->matrix);
}
