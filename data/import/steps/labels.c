#include "data/import/steps/labels.h"

#include "base/log.h"
#include "base/memory.h"
#include "data/import/rows/table.h"
#include "data/import/steps/label_values.h"
#include "data/import/steps/lookalikes.h"

#define MAX_FLAGS (INT64_C(1) << 36)

/* In so many nodes for each class, a class of one node stands out. */
enum { USUAL_CLASS_NODES = 3 };

int32_t *labels_name_classes(IdTable *classes, Schema *schema) {
    int32_t *sorted = id_table_sort(classes);
    schema->classes = (int32_t)classes->count;
    if (!id_table_is_range(classes))
        id_table_to_strings(classes, &schema->class_names);
    return sorted;
}

void labels_number_classes(IdTable *classes, Dataset *dataset) {
    dataset->schema.labels = LABELS_SINGLE;
    int32_t *labels = dataset->labels, *sorted = labels_name_classes(classes, &dataset->schema);
    for (int64_t node = 0; node < dataset->nodes; node++)
        labels[node] = labels[node] < 0 ? LABEL_UNKNOWN : sorted[labels[node]];
    free(sorted);
}

const char *labels_origin(const Import *import) {
    return import->origin->labels ? import->origin->labels : import->source;
}

bool labels_are_columns(const Import *import) {
    return schema_label_format(&import->dataset->schema)->is_matrix &&
           import->origin->label_form == LABELS_IN_COLUMNS;
}

int64_t *labels_count(const Dataset *dataset) {
    int64_t *sizes = NEW_ZEROED(int64_t, dataset->schema.classes);
    bool exclusive = schema_label_format(&dataset->schema)->exclusive;
    for (int64_t node = 0; node < dataset->nodes; node++) {
        if (!exclusive && dataset_has_label(dataset, node))
            dataset_count_classes(dataset, node, sizes);
        else if (exclusive && dataset_class_of(dataset, node) != LABEL_UNKNOWN)
            sizes[dataset_class_of(dataset, node)]++;
    }
    return sizes;
}

Status labels_check_flag_count(const char *origin, const Dataset *dataset) {
    int64_t classes = dataset->schema.classes;
    if (classes <= DATASET_MAX_CLASSES && dataset->nodes * classes <= MAX_FLAGS)
        return STATUS_OK;
    return FAIL_INPUT("%s has %s labels for %s nodes, but the limits are 2^20 labels, and 2^36 "
                      "nodes times labels; check that these are the labels",
                      origin, text_count(classes).text, text_count(dataset->nodes).text);
}

void labels_drop(Dataset *dataset) {
    Schema *schema = &dataset->schema;
    free(dataset->labels);
    dataset->labels = NULL;
    schema->labels = LABELS_NONE;
    schema->classes = 0;
    strings_free(&schema->class_names);
}

/* Labels of which none is known are no labels. */
static void drop_unknown_labels(const Import *import) {
    Dataset *dataset = import->dataset;
    for (int64_t node = 0; node < dataset->nodes; node++)
        if (dataset_has_label(dataset, node))
            return;
    if (!import->options->trained)
        log_notice("every label is unknown, so the dataset has no labels");
    labels_drop(dataset);
}

static void notice_sizes(const Import *import, const int64_t *sizes) {
    const Schema *schema = &import->dataset->schema;
    int64_t used = 0, labelled = 0, lone = -1;
    for (int32_t label = schema->classes - 1; label >= 0; label--) {
        used += sizes[label] > 0;
        labelled += sizes[label];
        lone = sizes[label] == 1 ? label : lone;
    }

    if (used == 1)
        log_notice("all labelled nodes have the same class");
    else if (used < schema->classes)
        log_notice("only %s of the classes 0 to %d occur; the model still gets an output for each",
                   text_count(used).text, schema->classes - 1);
    else if (lone >= 0 && schema->class_names.count > 0 && labelled >= USUAL_CLASS_NODES * used)
        log_notice("%s: only one node has the class '%s'", labels_origin(import),
                   table_excerpt(strings_at(&schema->class_names, lone)).text);
}

static Status check_classes(const Import *import) {
    const StringList *names = &import->dataset->schema.class_names;
    if (labels_are_columns(import))
        return STATUS_OK;
    TRY(lookalikes_check(import->options, names, labels_origin(import), "classes"));
    int64_t *sizes = labels_count(import->dataset);
    Status status = lookalikes_check_typos(import->options, names, sizes, labels_origin(import));
    if (status == STATUS_OK && schema_label_format(&import->dataset->schema)->exclusive)
        notice_sizes(import, sizes);
    free(sizes);
    return status;
}

/* Names for numbers */

/* Where there are not as many values as names, those are the names of 0, 1 and so on. So they are
 * not for negative values, apart from the two classes -1 and 1. */
static void settle_negatives(const StringList *names, Dataset *dataset) {
    int32_t *labels = dataset->labels, minus_one = label_from_negative(-1);
    IdTable values = {0};
    for (int64_t node = 0; node < dataset->nodes; node++)
        if (labels[node] != LABEL_UNKNOWN)
            id_table_add(&values, (Id){.number = labels[node]});
    bool fits = values.count == names->count;
    bool are_signs = fits && values.count == 2 && dataset->schema.classes == 2 &&
                     id_table_find(&values, (Id){.number = minus_one}) != ID_ABSENT;
    id_table_free(&values);
    for (int64_t node = 0; node < dataset->nodes; node++)
        if (labels[node] < LABEL_UNKNOWN && (are_signs || !fits))
            labels[node] = are_signs ? 0 : LABEL_UNKNOWN;
}

static Status give_names(const Import *import) {
    const StringList *names = &import->origin->class_names;
    Schema *schema = &import->dataset->schema;
    bool are_numbers = schema_label_format(schema)->exclusive && schema->class_names.count == 0;
    if (names->count > DATASET_MAX_CLASSES ||
        (are_numbers ? names->count < schema->classes : names->count != schema->classes))
        return FAIL_INPUT("%s: class_names has %s names, but the labels need %s; name each class",
                          labels_origin(import), text_count(names->count).text,
                          text_count(schema->classes).text);
    strings_free(&schema->class_names);
    schema->class_names = strings_copy(names);
    schema->classes = (int32_t)names->count;
    return STATUS_OK;
}

Status labels_settle(const Import *import) {
    const ImportOptions *options = import->options;
    const Schema *schema = &import->dataset->schema;
    if (schema->labels != LABELS_NONE && !schema_is_regression(schema) &&
        values_are_wanted(options))
        TRY(labels_make_values(import));
    if (schema->labels == LABELS_SINGLE && values_may_be_meant(options))
        TRY(labels_ask_about_fractions(import));
    if (schema->labels != LABELS_NONE) {
        bool has_names = import->origin->class_names.count > 0;
        if (has_names && schema_label_format(schema)->exclusive)
            settle_negatives(&import->origin->class_names, import->dataset);
        TRY(schema_is_regression(schema) ? labels_settle_value_marks(import)
                                         : labels_settle_marks(import));
        drop_unknown_labels(import);
        if (has_names && schema->labels != LABELS_NONE)
            TRY(give_names(import));
    } else if (options->needs_labels && !import->source) {
        return FAIL_INPUT(
            "--only-split unlabelled: these tables have no labels; name them with --labels or "
            "--label-column, or leave the option out to predict all nodes");
    }
    /* A prediction only asks which nodes have a label. */
    if (options->trained)
        return STATUS_OK;
    if (schema->labels != LABELS_NONE) {
        TRY(labels_settle_task(import));
        return check_classes(import);
    }
    if (options->task != TASK_AUTO || options->unlabelled)
        log_notice("--%s has no effect, since there are no labels",
                   options->unlabelled ? "unlabelled" : "task");
    return STATUS_OK;
}
