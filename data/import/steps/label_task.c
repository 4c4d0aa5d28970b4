/* Tells one class per node from many labels, and both from a quantity. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "data/import/rows/table.h"
#include "data/import/steps/labels.h"

/* Fewer nodes or distinct values say nothing about what they are. */
enum { TELLING_NODES = 10, TELLING_VALUES = 13 };
/* Where fewer than one node in so many has a second label, those may be mistakes. A stray row is
 * likelier than a stray item or flag. */
enum { FEW_ROWS = 10, FEW_CELLS = 20 };

/* One class per node */

/* Whether the sizes sink from the peak's to under half of that at `end`, gradually and without a
 * rise beyond chance. The square root of a count has a deviation of 1/2. */
static bool sizes_sink(const int64_t *sizes, int64_t peak, int64_t end) {
    int64_t step = end > peak ? 1 : -1, least = sizes[peak];
    if (2 * sizes[end] >= least || sqrt((double)least) - sqrt((double)sizes[end]) < 3 ||
        2 * sizes[peak + step] < least)
        return false;
    for (int64_t at = peak; at != end + step; at += step) {
        if (sqrt((double)sizes[at]) - sqrt((double)least) > 1.5)
            return false;
        least = min_i64(least, sizes[at]);
    }
    return true;
}

/* As those of counts and scores do. Classes have sizes in no order, or are numbered by size. */
static bool sizes_form_a_bell(const int64_t *sizes, int64_t classes) {
    int64_t first = 0, last = classes - 1, peak = 0;
    while (sizes[first] == 0)
        first++;
    while (sizes[last] == 0)
        last--;
    for (int64_t at = first; at <= last; at++)
        peak = sizes[at] > sizes[peak] ? at : peak;
    return sizes_sink(sizes, peak, first) && sizes_sink(sizes, peak, last);
}

/* Whether they are whole numbers that do not count from 0 or 1, or do so with many gaps, or are
 * spread as a quantity is. */
static bool look_like_quantities(const Schema *schema, const int64_t *sizes, int64_t *lowest,
                                 int64_t *highest) {
    int64_t used = 0;
    *lowest = INT64_MAX;
    *highest = INT64_MIN;
    for (int32_t label = 0; label < schema->classes; label++) {
        Id id = {.number = label};
        if (schema->class_names.count > 0 &&
            (!cell_id(strings_at(&schema->class_names, label), &id) || id.text))
            return false;
        if (sizes[label] > 0) {
            used++;
            *lowest = min_i64(*lowest, id.number);
            *highest = max_i64(*highest, id.number);
        }
    }
    return used >= TELLING_VALUES &&
           (*lowest < 0 || *lowest > 1 || (double)used < 0.75 * (double)(*highest - *lowest + 1) ||
            sizes_form_a_bell(sizes, schema->classes));
}

static Status check_classes(const Import *import) {
    const Schema *schema = &import->dataset->schema;
    int64_t *sizes = labels_count(import->dataset);
    int64_t used = 0, labelled = 0, lowest = 0, highest = 0;
    for (int32_t label = 0; label < schema->classes; label++) {
        used += sizes[label] > 0;
        labelled += sizes[label];
    }
    bool are_quantities = look_like_quantities(schema, sizes, &lowest, &highest);
    free(sizes);
    if (are_quantities)
        return FAIL_INPUT("%s: the labels are %s different numbers from %" PRId64 " to %" PRId64
                          ", which look like quantities or ids; give --task regression if they are "
                          "quantities to predict, or --task classes if each is a class",
                          labels_origin(import), text_count(used).text, lowest, highest);
    if (labelled >= TELLING_NODES && used > labelled - labelled / 4)
        return FAIL_INPUT(
            "%s: %s labelled nodes have %s classes, so these are likely ids, names "
            "or quantities; name the column of classes with --label-column, or give "
            "--task classes if they are meant so, or --task regression for quantities",
            labels_origin(import), text_count(labelled).text, text_count(used).text);
    return STATUS_OK;
}

static Status spread_into_flags(const Import *import) {
    Dataset *dataset = import->dataset;
    TRY(labels_check_flag_count(labels_origin(import), dataset));
    int64_t classes = dataset->schema.classes;
    int32_t *labels = dataset->labels;
    int8_t *flags = NULL;
    TRY_ZEROED(flags, dataset->nodes * classes);
    dataset->labels = flags;
    dataset->schema.labels = LABELS_MULTI;
    bool has_none = import->options->unlisted == UNLISTED_NEGATIVE;
    int64_t labelled = 0;
    while (labels[labelled] == LABEL_UNKNOWN)
        labelled++;
    for (int64_t node = 0; node < dataset->nodes; node++) {
        if (labels[node] != LABEL_UNKNOWN)
            flags[node * classes + labels[node]] = 1;
        else if (!has_none || (dataset->node_types &&
                               dataset->node_types[node] != dataset->node_types[labelled]))
            memset(flags + node * classes, LABEL_UNKNOWN, (size_t)classes);
    }
    free(labels);
    return STATUS_OK;
}

/* Flags */

/* The labelled nodes by how many labels they have, each with the first such node. */
typedef struct {
    int64_t none, one, several, unlisted_train;
    int64_t first_none, first_several;
} Counts;

static bool trains_in_any_split(const Dataset *dataset, int64_t node) {
    for (int32_t index = 0; index < dataset_held_splits(dataset); index++)
        if (dataset_split_at(dataset, index)[node] == SPLIT_TRAIN)
            return true;
    return false;
}

static Counts count_flags(const Dataset *dataset) {
    Counts counts = {0};
    int64_t classes = dataset->schema.classes;
    for (int64_t node = 0; node < dataset->nodes; node++) {
        const int8_t *flags = (const int8_t *)dataset->labels + node * classes;
        int64_t set = 0;
        for (int64_t label = 0; label < classes; label++)
            set += flags[label] == 1;
        if (set > 1 && counts.several++ == 0)
            counts.first_several = node;
        counts.one += set == 1;
        if (set == 0 && !dataset_has_label(dataset, node))
            counts.unlisted_train += trains_in_any_split(dataset, node);
        else if (set == 0 && counts.none++ == 0)
            counts.first_none = node;
    }
    return counts;
}

/* "node 47 has both 'a' and 'b'". The caller frees it. */
static char *describe_several(const Dataset *dataset, int64_t node) {
    StringList names = schema_class_labels(&dataset->schema);
    const int8_t *flags = (const int8_t *)dataset->labels + node * names.count;
    int64_t first = 0;
    while (flags[first] != 1)
        first++;
    int64_t second = first + 1;
    while (flags[second] != 1)
        second++;
    char *text = text_format("node %s has both '%s' and '%s'", import_name_node(dataset, node).text,
                             table_excerpt(strings_at(&names, first)).text,
                             table_excerpt(strings_at(&names, second)).text);
    strings_free(&names);
    return text;
}

static Status refuse_several(const Import *import, const Counts *counts) {
    char *example = describe_several(import->dataset, counts->first_several);
    ShortText several = text_count(counts->several);
    if (import->options->task == TASK_CLASSES)
        error_record("%s: %s, against --task classes, and so %s nodes do; give each one class, or "
                     "give --task multilabel",
                     labels_origin(import), example, several.text);
    else
        error_record("%s: %s, but only %s of %s labelled nodes %s more than one label; give --task "
                     "multilabel if that is meant, or else give each node one class",
                     labels_origin(import), example, several.text,
                     text_count(counts->none + counts->one + counts->several).text,
                     counts->several == 1 ? "has" : "have");
    free(example);
    return STATUS_BAD_INPUT;
}

/* No node has two labels. One without any becomes unlabelled. */
static void join_into_classes(Dataset *dataset) {
    int64_t classes = dataset->schema.classes;
    int8_t *flags = dataset->labels;
    int32_t *labels = dataset->labels = NEW_ARRAY(int32_t, dataset->nodes);
    dataset->schema.labels = LABELS_SINGLE;
    for (int64_t node = 0; node < dataset->nodes; node++) {
        const int8_t *set = memchr(flags + node * classes, 1, (size_t)classes);
        labels[node] = set ? (int32_t)(set - (flags + node * classes)) : LABEL_UNKNOWN;
    }
    free(flags);
}

static Status settle_flags(const Import *import, TaskChoice task) {
    Dataset *dataset = import->dataset;
    const char *origin = labels_origin(import);
    LabelForm form = import->origin->label_form;
    Counts counts = count_flags(dataset);
    bool are_few = form == LABELS_IN_ROWS ? counts.several * FEW_ROWS < counts.one ||
                                                (counts.several == 1 && counts.one > 1)
                                          : counts.several * FEW_CELLS < counts.one;
    if (counts.several > 0 && (task == TASK_CLASSES || (task == TASK_AUTO && are_few)))
        return refuse_several(import, &counts);
    if (counts.several == 0 && counts.none > 0 && task == TASK_AUTO)
        return FAIL_INPUT("%s: no node has two labels, and %s have none, such as node %s; give "
                          "--task multilabel if those truly have none, or --task classes if each "
                          "node has one class and theirs is unknown",
                          origin, text_count(counts.none).text,
                          import_name_node(dataset, counts.first_none).text);
    if (counts.several == 0 && task != TASK_MULTILABEL) {
        if (counts.one == 0)
            return FAIL_INPUT("%s: no node has a label of 1; check that these are the labels",
                              origin);
        if (task == TASK_AUTO)
            log_notice("%s: each labelled node has exactly one label, which is its class", origin);
        join_into_classes(dataset);
        return STATUS_OK;
    }
    if (form == LABELS_IN_ROWS && counts.unlisted_train > 0 &&
        import->options->unlisted == UNLISTED_AUTO)
        return FAIL_INPUT("%s has no row for %s train nodes; give --unlisted negative if a node "
                          "without a row has none of the labels, or --unlisted unlabelled if its "
                          "labels are unknown",
                          origin, text_count(counts.unlisted_train).text);
    if (form != LABELS_IN_COLUMNS && task == TASK_AUTO)
        log_notice("%s: the labels are multilabel, since %s nodes have several %s, such as '%s'",
                   origin, text_count(counts.several).text,
                   form == LABELS_IN_LISTS ? "in their cell" : "rows",
                   import_name_node(dataset, counts.first_several).text);
    return STATUS_OK;
}

static Status settle_regression(const Import *import) {
    int32_t targets = import->dataset->schema.classes;
    if (import->options->unlisted == UNLISTED_NEGATIVE)
        return FAIL_INPUT("--unlisted negative is for multilabel data, but %s has the targets of a "
                          "regression; leave it out",
                          labels_origin(import));
    if (import->options->task == TASK_AUTO)
        log_notice("%s: the labels have fractions, so the task is a regression, with %s target%s",
                   labels_origin(import), text_count(targets).text, targets > 1 ? "s" : "");
    return STATUS_OK;
}

Status labels_check_task(const ImportOptions *options) {
    if ((options->task == TASK_CLASSES || options->task == TASK_REGRESSION) &&
        options->unlisted == UNLISTED_NEGATIVE)
        return FAIL_INPUT("--unlisted negative is for multilabel data, and contradicts --task "
                          "%s; leave one out",
                          TASK_CHOICES[options->task]);
    return STATUS_OK;
}

Status labels_settle_task(const Import *import) {
    const ImportOptions *options = import->options;
    TaskChoice task = (TaskChoice)options->task;
    if (schema_is_regression(&import->dataset->schema))
        return settle_regression(import);
    if (import->dataset->schema.labels == LABELS_MULTI)
        return settle_flags(import,
                            options->unlisted == UNLISTED_NEGATIVE ? TASK_MULTILABEL : task);
    if (task == TASK_MULTILABEL)
        return spread_into_flags(import);
    if (options->unlisted == UNLISTED_NEGATIVE)
        return FAIL_INPUT("--unlisted negative is for multilabel data, but here no node has more "
                          "than one label; add --task multilabel, or leave it out");
    return task == TASK_AUTO ? check_classes(import) : STATUS_OK;
}
