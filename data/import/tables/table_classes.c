/* Labels as one class per node. */
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "base/log.h"
#include "base/memory.h"
#include "data/import/lookalikes.h"
#include "data/import/rows/cell_list.h"
#include "data/import/tables/table_labels.h"

Status classes_read(Classes *classes, const Table *table, int32_t column, const char *text,
                    int32_t *label) {
    Id id;
    bool is_whole = cell_id(text, &id);
    CellKind kind = id.text ? cell_kind(text) : CELL_WHOLE;
    bool is_minus_one = !id.text && id.number == LABEL_UNKNOWN;
    *label = LABEL_UNKNOWN;
    classes->has_minus_one |= is_minus_one;
    if (kind == CELL_MISSING && text[0] != '\0')
        classes->marker = table_excerpt(text);
    if (kind == CELL_MISSING || is_minus_one)
        return STATUS_OK;
    if (!is_whole || (kind == CELL_FRACTION && !strchr(text, ',')))
        return FAIL_CELL(table, column, "%s no class; classes are whole numbers or names",
                         text == table->cells[column] ? "is" : "has an item that is");
    *label = id_table_add(&classes->ids, id);
    if (classes->ids.count > DATASET_MAX_CLASSES)
        return FAIL_CELL(table, column, "is one class more than the limit of 2^20");
    return STATUS_OK;
}

int32_t *classes_export(Classes *classes, Schema *schema) {
    int32_t *sorted = id_table_sort(&classes->ids);
    schema->classes = (int32_t)classes->ids.count;
    if (!id_table_is_range(&classes->ids))
        id_table_to_strings(&classes->ids, &schema->class_names);
    return sorted;
}

/* Whether any name is a list of classes. Names do have commas and brackets, so it takes a sign:
 * all items are numbers or classes themselves, or an item comes again in another cell. */
static bool has_list(const IdTable *classes, const char **doubtful) {
    CellList list = {0};
    IdTable items = {0};
    bool found = false;
    for (int64_t i = 0; i < classes->texts.count && !found; i++) {
        const char *name = strings_at(&classes->texts, i);
        cell_list_split(&list, name);
        int64_t known = 0, met_before = 0;
        for (int64_t j = 0; list.count > 1 && j < list.count; j++) {
            Id id;
            known += cell_id(list.items[j], &id) &&
                     (!id.text || id_table_find(classes, id) != ID_ABSENT);
            int64_t count = items.count;
            met_before += id_table_add(&items, id) < count;
        }
        found = (name[0] == '[' && cell_is_bracketed(name)) ||
                (list.count > 1 &&
                 (known == list.count || (known + met_before > 0 && strpbrk(name, ";|"))));
        *doubtful = list.count > 1 ? name : *doubtful;
    }
    cell_list_free(&list);
    id_table_free(&items);
    return found;
}

static void notice_odd_classes(const char *path, const Classes *classes, int64_t nodes) {
    const StringList *names = &classes->ids.texts;
    if (names->count > 0 && classes->marker.text[0] != '\0')
        log_notice("%s: '%s' is taken as an unknown label, not as a class", path,
                   classes->marker.text);
    if (names->count > 0 && names->count < classes->ids.count)
        log_notice("%s: some classes are numbers, and others are names, such as '%s'; leave the "
                   "cell empty where a label is unknown",
                   path, table_excerpt(strings_at(names, 0)).text);
    if (classes->ids.count > 4 && classes->ids.count > nodes - nodes / 4)
        log_notice("%s: nearly every node has a class of its own; check that this is the column of "
                   "labels",
                   path);
    lookalikes_notice(names, path, "classes");
}

/* A name that only one node has, where classes are large, is often a slip of the pen. */
static void notice_lone_name(const char *path, const IdTable *classes, const Dataset *dataset) {
    const int32_t *labels = dataset->labels;
    int64_t *sizes = NEW_ZEROED(int64_t, classes->count);
    int64_t labelled = 0;
    for (int64_t node = 0; node < dataset->nodes; node++) {
        if (labels[node] >= 0) {
            sizes[labels[node]]++;
            labelled++;
        }
    }
    for (int64_t i = 0; i < classes->count && labelled >= 3 * classes->count; i++) {
        if (sizes[i] == 1 && id_table_at(classes, i).text) {
            log_notice("%s: only one node has the class '%s'; check its spelling", path,
                       table_excerpt(id_table_at(classes, i).text).text);
            break;
        }
    }
    free(sizes);
}

static Status check_minus_one(const char *path, const Classes *classes) {
    const IdTable *ids = &classes->ids;
    for (int64_t i = 0; i < ids->count && classes->has_minus_one; i++) {
        Id id = id_table_at(ids, i);
        if (!id.text && (id.number < 0 || (id.number == 1 && ids->count == 1)))
            return FAIL_INPUT("%s has the labels -1 and %" PRId64 ", but -1 means unknown; number "
                              "the classes from 0",
                              path, id.number);
    }
    return STATUS_OK;
}

static bool is_truth_value(Id id) {
    return id.text ? cell_is_one_of(id.text, (const char *const[]){"false", "true", NULL})
                   : id.number == 0 || id.number == 1;
}

/* Where the only classes are truth values, False is 0 and True is 1, in any letter case. */
static void merge_truth_values(IdTable *classes, int32_t *labels, int64_t nodes) {
    for (int64_t i = 0; i < classes->count; i++)
        if (!is_truth_value(id_table_at(classes, i)))
            return;
    IdTable merged = {0};
    for (int64_t node = 0; node < nodes; node++) {
        if (labels[node] < 0)
            continue;
        Id id = id_table_at(classes, labels[node]);
        int64_t value = id.text ? strcasecmp(id.text, "true") == 0 : id.number;
        labels[node] = id_table_add(&merged, (Id){.number = value});
    }
    id_table_free(classes);
    *classes = merged;
}

static Status read_rows(Tables *tables, Classes *classes, Several *several, int32_t *labels) {
    const NodeTable *rows = &tables->labels;
    int32_t column = tables->label_columns.columns[0];
    bool has_comma = false, has_plain = false;
    table_rewind(rows->table);
    for (int64_t row = 0; node_table_next(rows, &tables->nodes, row); row++) {
        Node node = 0;
        int32_t label = 0;
        const char *cell = rows->table->cells[column];
        TRY(node_table_node(rows, &tables->nodes, row, &node));
        if (node == ID_ABSENT)
            continue;
        TRY(classes_read(classes, rows->table, column, cell, &label));
        if (label >= 0 && !classes->ids.is_text[label])
            *(strchr(cell, ',') ? &has_comma : &has_plain) = true;
        if (labels[node] >= 0 && label >= 0 && labels[node] != label)
            *several = SEVERAL_IN_ROWS;
        if (labels[node] < 0)
            labels[node] = label;
    }
    /* 3,0 is a number only where all are written so. */
    if (has_comma && has_plain && tables->options->lists != LISTS_NONE)
        *several = SEVERAL_IN_A_CELL;
    return rows->table->status;
}

static Status read_classes(Tables *tables, Classes *classes, Several *several, Dataset *dataset) {
    const char *path = tables->labels.table->path;
    int32_t *labels = dataset->labels = NEW_ARRAY(int32_t, dataset->nodes);
    for (int64_t node = 0; node < dataset->nodes; node++)
        labels[node] = NOT_LISTED;
    TRY(read_rows(tables, classes, several, labels));
    const char *doubtful = NULL;
    ListKind lists = (ListKind)tables->options->lists;
    if (lists != LISTS_NONE && (has_list(&classes->ids, &doubtful) ||
                                (doubtful && lists == LISTS_INDICES && !tables->met_lists)))
        *several = SEVERAL_IN_A_CELL;
    if (*several != SEVERAL_NO)
        return STATUS_OK;
    if (doubtful)
        log_notice(
            "%s: '%s' is taken as one class; if it is a list of labels, give --lists indices", path,
            table_excerpt(doubtful).text);
    merge_truth_values(&classes->ids, labels, dataset->nodes);
    TRY(check_minus_one(path, classes));
    notice_odd_classes(path, classes, dataset->nodes);
    notice_lone_name(path, &classes->ids, dataset);

    dataset->schema.labels = LABELS_SINGLE;
    int32_t *sorted = classes_export(classes, &dataset->schema);
    for (int64_t node = 0; node < dataset->nodes; node++)
        labels[node] = labels[node] < 0 ? LABEL_UNKNOWN : sorted[labels[node]];
    free(sorted);
    return STATUS_OK;
}

Status labels_read_classes(Tables *tables, Several *several, Dataset *dataset) {
    Classes classes = {0};
    *several = SEVERAL_NO;
    Status status = read_classes(tables, &classes, several, dataset);
    id_table_free(&classes.ids);
    return status;
}
