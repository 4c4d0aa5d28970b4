#include "data/import/steps/label_values.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "data/import/rows/table.h"
#include "data/import/steps/labels.h"

/* A few fractions among a few whole numbers may be slips in a column of classes. */
enum { TELLING_VALUES = 13, FEW_FRACTIONS = 20 };
/* Rounding may move a value by one part in so many of its target's range. */
enum { LEAST_STEPS = 500 };

struct TargetTally {
    double lowest, highest, rounding;
    int64_t known, fractions;
    int32_t distinct;
    float first[TELLING_VALUES];
};

bool values_are_wanted(const ImportOptions *options) {
    return options->trained ? schema_is_regression(options->trained)
                            : options->task == TASK_REGRESSION;
}

bool values_may_be_meant(const ImportOptions *options) {
    return !options->trained && options->task == TASK_AUTO;
}

Status values_begin(ValueWriter *writer, const ImportOptions *options, const char *origin,
                    int64_t targets, Dataset *dataset) {
    *writer = (ValueWriter){.dataset = dataset, .options = options};
    labels_drop(dataset);
    dataset->schema.classes = (int32_t)min_i64(targets, INT32_MAX);
    TRY(labels_check_flag_count(origin, dataset));
    TRY(memory_try_alloc(&dataset->labels, dataset->nodes * targets, sizeof(float)));
    dataset->schema.labels = LABELS_REAL;
    memset(dataset->labels, LABEL_UNKNOWN, (size_t)(dataset->nodes * targets) * sizeof(float));
    writer->tallies = NEW_ZEROED(struct TargetTally, targets);
    StringList marks = labels_stated_marks(options);
    writer->marks = NEW_ARRAY(double, marks.count);
    for (int64_t i = 0; i < marks.count; i++)
        writer->mark_count +=
            cell_number(strings_at(&marks, i), &writer->marks[writer->mark_count]);
    strings_free(&marks);
    return STATUS_OK;
}

static void add_to_tally(struct TargetTally *tally, double value) {
    bool is_first = tally->known++ == 0;
    tally->lowest = is_first || value < tally->lowest ? value : tally->lowest;
    tally->highest = is_first || value > tally->highest ? value : tally->highest;
    tally->rounding = fmax(tally->rounding, fabs(value - (float)value));
    tally->fractions += value != floor(value);
    if (tally->distinct == TELLING_VALUES)
        return;
    int32_t at = 0;
    while (at < tally->distinct && tally->first[at] != (float)value)
        at++;
    if (at == tally->distinct)
        tally->first[tally->distinct++] = (float)value;
}

const char *values_put(ValueWriter *writer, int64_t node, int64_t target, double value) {
    float *stored =
        (float *)writer->dataset->labels + node * writer->dataset->schema.classes + target;
    /* An array of float32 has its marks rounded. */
    for (int64_t i = 0; i < writer->mark_count; i++)
        if (value == writer->marks[i] || value == (float)writer->marks[i])
            return NULL;
    if (isnan(value))
        return NULL;
    if (fabs(value) > FLT_MAX)
        return "a target must be finite and below 3.4e38; write NaN where it is unknown";
    if (!isnan(*stored) && *stored != (float)value)
        return "an earlier entry gives this node another value; give each node one";
    *stored = (float)value;
    add_to_tally(&writer->tallies[target], value);
    return NULL;
}

bool values_are_clear(const ValueWriter *writer, bool are_named) {
    int32_t clear = 0, doubtful = 0;
    for (int32_t c = 0; writer->tallies && c < writer->dataset->schema.classes; c++) {
        const struct TargetTally *tally = &writer->tallies[c];
        bool are_slips = tally->distinct < TELLING_VALUES &&
                         (tally->fractions == 1 || tally->fractions * FEW_FRACTIONS < tally->known);
        if (tally->known > 0)
            ++*(tally->fractions > 0 && !are_slips ? &clear : &doubtful);
    }
    return clear > 0 && (doubtful == 0 || are_named);
}

Status values_if_clear(bool are_clear, Status status, char *refusal) {
    if (!are_clear && (status == STATUS_OK || status == STATUS_BAD_INPUT))
        status = FAIL_INPUT("%s", refusal);
    free(refusal);
    return status;
}

/* For a message. */
static ShortText name_target(const Schema *schema, int32_t target) {
    return schema->class_names.count > 0 ? table_excerpt(strings_at(&schema->class_names, target))
                                         : table_id_excerpt((Id){.number = target});
}

Status values_end(ValueWriter *writer, const char *origin, Status status) {
    bool checks = status == STATUS_OK && writer->tallies && !writer->options->trained;
    for (int32_t c = 0; checks && status == STATUS_OK && c < writer->dataset->schema.classes; c++) {
        const struct TargetTally *tally = &writer->tallies[c];
        double range = tally->highest - tally->lowest;
        if (range > 0 && tally->rounding * LEAST_STEPS > range)
            status = FAIL_INPUT("%s: the target '%s' runs from %.15g to %.15g, and float32 would "
                                "round its values by up to %.2g; subtract a constant from them, or "
                                "give them in other units",
                                origin, name_target(&writer->dataset->schema, c).text,
                                tally->lowest, tally->highest, tally->rounding);
    }
    free(writer->tallies);
    free(writer->marks);
    *writer = (ValueWriter){0};
    return status;
}

/* From a reader that knows only classes and flags */

Status labels_ask_about_fractions(const Import *import) {
    const Schema *schema = &import->dataset->schema;
    int64_t fractions = 0;
    for (int64_t c = 0; c < schema->class_names.count; c++) {
        const char *name = strings_at(&schema->class_names, c);
        double value = 0;
        if (cell_number(name, &value))
            fractions += value > floor(value);
        else if (!labels_is_word_for_unknown(import->options, name))
            return STATUS_OK;
    }
    if (fractions < TELLING_VALUES)
        return STATUS_OK;
    return FAIL_INPUT("%s: the labels are texts, but %s different ones spell numbers with "
                      "fractions; give --task regression if they are quantities to predict, or "
                      "--task classes if each is a class",
                      labels_origin(import), text_count(fractions).text);
}

static Status put_classes(ValueWriter *writer, const Import *import, const Schema *old,
                          const int32_t *labels) {
    StringList names = schema_class_labels(old);
    Status status = STATUS_OK;
    for (int64_t node = 0; node < import->dataset->nodes && status == STATUS_OK; node++) {
        const char *name = labels[node] >= 0 ? strings_at(&names, labels[node]) : "";
        double value = NAN;
        const char *fault =
            cell_number(name, &value) ? values_put(writer, node, 0, value)
            : labels_is_word_for_unknown(import->options, name)
                ? NULL
                : "a target must be a number; name a mark for unknown with --unlabelled";
        if (fault)
            status = FAIL_INPUT("%s: node %s has the label '%s', but %s", labels_origin(import),
                                import_name_node(import->dataset, node).text,
                                table_excerpt(name).text, fault);
    }
    strings_free(&names);
    return status;
}

static void put_flags(ValueWriter *writer, const int8_t *flags) {
    int64_t targets = writer->dataset->schema.classes;
    for (int64_t at = 0; at < writer->dataset->nodes * targets; at++)
        if (flags[at] != LABEL_UNKNOWN)
            (void)values_put(writer, at / targets, at % targets,
                             flags[at] == FLAG_MINUS_ONE ? -1 : flags[at]);
}

Status labels_make_values(const Import *import) {
    Dataset *dataset = import->dataset;
    Schema old = {.labels = dataset->schema.labels,
                  .classes = dataset->schema.classes,
                  .class_names = strings_copy(&dataset->schema.class_names)};
    void *labels = dataset->labels;
    dataset->labels = NULL;
    bool exclusive = schema_label_format(&old)->exclusive;
    ValueWriter writer;
    Status status = values_begin(&writer, import->options, labels_origin(import),
                                 exclusive ? 1 : old.classes, dataset);
    if (status == STATUS_OK && exclusive)
        status = put_classes(&writer, import, &old, labels);
    else if (status == STATUS_OK)
        put_flags(&writer, labels);
    free(labels);
    strings_free(&old.class_names);
    return values_end(&writer, labels_origin(import), status);
}

/* Numbers that may mark an unknown value */

/* The lowest or the highest value of a target, and the ends of its other values. */
typedef struct {
    float value, nearest, farthest;
} Extreme;

/* `side` is -1 for the lowest value, and 1 for the highest. All three are times that. */
static Extreme find_extreme(const Dataset *dataset, int32_t target, float side) {
    Extreme extreme = {-INFINITY, -INFINITY, INFINITY};
    for (int64_t node = 0; node < dataset->nodes; node++) {
        float value =
            side * ((const float *)dataset->labels)[node * dataset->schema.classes + target];
        if (value != extreme.value)
            extreme.nearest = fmaxf(extreme.nearest, value > extreme.value ? extreme.value : value);
        extreme.value = fmaxf(extreme.value, value);
        extreme.farthest = fminf(extreme.farthest, value);
    }
    return extreme;
}

/* As 99, 999.9 and 999999, or the largest int32. */
static bool is_usual_mark(float size) {
    for (int digits = 2; digits <= 18; digits++)
        if (size == (float)(pow(10, digits) - 1) || size == (float)(pow(10, digits) - 0.1) ||
            size == (float)(pow(10, digits) - 0.01))
            return true;
    return size == 0x1p31F || size == 0x1p63F || size == FLT_MAX;
}

/* One such number that lies far beyond the others, or is the only negative one, as -1 may be too.
 */
static bool may_be_mark(Extreme extreme, float side) {
    if (!(extreme.nearest > extreme.farthest))
        return false;
    bool is_lone_negative = side < 0 && extreme.value > 0 && extreme.nearest <= 0;
    bool is_far =
        (double)extreme.value - extreme.nearest > (double)extreme.nearest - extreme.farthest;
    return (extreme.value == 1 && is_lone_negative) ||
           (is_usual_mark(extreme.value) && (is_lone_negative || is_far));
}

/* Returns how many nodes have the value. Sets whether a given split leaves them all out. */
static int64_t count_value(const Dataset *dataset, int32_t target, float value, bool *is_left_out) {
    int64_t count = 0;
    bool has_split = false, is_in_split = false;
    for (int64_t node = 0; node < dataset->nodes; node++) {
        bool has =
            ((const float *)dataset->labels)[node * dataset->schema.classes + target] == value;
        count += has;
        for (int32_t index = 0; index < dataset_held_splits(dataset); index++) {
            has_split |= dataset_split_at(dataset, index)[node] != SPLIT_NONE;
            is_in_split |= has && dataset_split_at(dataset, index)[node] != SPLIT_NONE;
        }
    }
    *is_left_out = has_split && !is_in_split;
    return count;
}

static Status settle_mark(const Import *import, int32_t target, float value) {
    Dataset *dataset = import->dataset;
    const char *origin = labels_origin(import);
    ShortText name = name_target(&dataset->schema, target), mark = labels_value_text(value);
    const char *stated = import->options->unlabelled ? import->options->unlabelled : "";
    const char *comma = *stated ? "," : "";
    bool is_left_out = false;
    ShortText count = text_count(count_value(dataset, target, value, &is_left_out));
    if (!is_left_out && !import->options->trained)
        return FAIL_INPUT("%s: the target '%s' is %s for %s nodes, which could be a value or mean "
                          "unknown; give --unlabelled %s%snone if it is a value, or "
                          "--unlabelled='%s%s%s' if it is not",
                          origin, name.text, mark.text, count.text, stated, comma, stated, comma,
                          mark.text);
    log_notice("%s: %s marks an unknown value of the target '%s', which %s nodes have", origin,
               mark.text, name.text, count.text);
    for (int64_t node = 0; node < dataset->nodes; node++) {
        float *stored = (float *)dataset->labels + node * dataset->schema.classes + target;
        if (*stored == value)
            memset(stored, LABEL_UNKNOWN, sizeof *stored);
    }
    return STATUS_OK;
}

ShortText labels_value_text(float value) {
    ShortText shown;
    int digits = 6;
    do
        (void)snprintf(shown.text, sizeof shown.text, "%.*g", digits, value);
    while (digits++ < 9 && strtof(shown.text, NULL) != value);
    return shown;
}

Status labels_settle_value_marks(const Import *import) {
    /* Marks that are named are gone by now. That says nothing of others, as it may be misspelt. */
    const char *stated = import->options->unlabelled;
    if (stated && (strcmp(stated, "none") == 0 || labels_is_stated_mark(import->options, "none")))
        return STATUS_OK;
    for (int32_t c = 0; c < import->dataset->schema.classes; c++) {
        for (int side = -1; side <= 1; side += 2) {
            Extreme extreme = find_extreme(import->dataset, c, (float)side);
            if (may_be_mark(extreme, (float)side))
                TRY(settle_mark(import, c, (float)side * extreme.value));
        }
    }
    return STATUS_OK;
}
