/* The table of labels: one column of classes, or several of flags. */
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "base/log.h"
#include "base/memory.h"
#include "data/import/lookalikes.h"
#include "data/import/tables.h"

/* Names of a column of classes that could also head one of several flags. */
static const char *const WEAK_NAMES[] = {"y", "target", "category", NULL};

enum { NOT_LISTED = -2 };

/* Header and columns */

static bool is_all_text(const Table *table) {
    for (int32_t column = 0; column < table->columns; column++)
        if (cell_kind(columns_name(table, column)) != CELL_TEXT)
            return false;
    return true;
}

/* Words above words: a header, or a node whose class no other node has? */
static Status settle_text_header(Tables *tables, int32_t class_column) {
    NodeTable *rows = &tables->labels;
    Table *table = rows->table;
    bool is_data = false;
    TRY(columns_first_row_recurs(table, class_column, class_column, &is_data));
    if (is_data)
        return STATUS_OK;
    if (tables->nodes.mode != NODES_OPEN && table->columns == 1) {
        RowCounts counts;
        TRY(node_table_count(rows, &counts));
        is_data = counts.filled == tables->nodes.count || counts.with_empty == tables->nodes.count;
    } else if (tables->nodes.mode != NODES_OPEN) {
        for (int32_t column = 0; column < table->columns; column++)
            is_data |= nodes_have(&tables->nodes, columns_name(table, column));
    } else if (tables->options->label_column) {
        is_data = true;
    } else if (!cell_is_one_of(columns_name(table, class_column), WEAK_NAMES)) {
        return FAIL_INPUT("%s: line %" PRId64 " could be a header or a node; give --label-column "
                          "'%s' if it is a header, or --label-column %" PRId32 " if not",
                          table->path, table->first_line,
                          table_excerpt(columns_name(table, class_column)).text, class_column + 1);
    }
    if (!is_data)
        node_table_assume_header(rows);
    return STATUS_OK;
}

static Status settle_header(Tables *tables) {
    NodeTable *rows = &tables->labels;
    Table *table = rows->table;
    const char *choice = tables->options->label_column;
    if (table->has_header)
        return STATUS_OK;
    /* A 2 is no flag, so a first row of 0, 1, 2 is the header that pandas writes for an array. */
    if (!choice && table->columns > 2 && columns_are_numbered(table, 0)) {
        node_table_assume_header(rows);
        return STATUS_OK;
    }
    int32_t class_column = table->columns - 1;
    if (choice)
        TRY(columns_choose(table, "label-column", choice, &class_column));
    return is_all_text(table) ? settle_text_header(tables, class_column) : STATUS_OK;
}

static bool is_label_column(const NodeTable *rows, int32_t column) {
    const Table *table = rows->table;
    return node_table_is_value(rows, column) &&
           !(table->has_header && cell_is_one_of(columns_name(table, column), SPLIT_NAMES));
}

static int32_t count_label_columns(const NodeTable *rows) {
    int32_t count = 0;
    for (int32_t column = 0; column < rows->table->columns; column++)
        count += is_label_column(rows, column);
    return count;
}

static int32_t find_class_column(const NodeTable *rows) {
    const Table *table = rows->table;
    int32_t last = NO_COLUMN;
    bool all_flags = true;
    for (int32_t column = 0; column < table->columns; column++) {
        if (!is_label_column(rows, column))
            continue;
        last = column;
        all_flags &= columns_count(table, column, CELL_TEXT) == 0 &&
                     columns_count(table, column, CELL_FRACTION) == 0;
    }
    if (count_label_columns(rows) == 1)
        return last;
    int32_t named = table->has_header ? columns_find(table, LABEL_NAMES) : NO_COLUMN;
    if (named == NO_COLUMN && table->has_header && !all_flags)
        named = columns_find(table, WEAK_NAMES);
    if (named != NO_COLUMN)
        log_notice("%s: the classes are those of the column '%s'; --label-column chooses another",
                   table->path, columns_name(table, named));
    return named;
}

Status table_labels_open(Tables *tables, const char *path) {
    const ImportOptions *options = tables->options;
    NodeTable *rows = &tables->labels;
    TRY(node_table_open(path, options->id_column, options->label_column, rows));
    TRY(settle_header(tables));
    if (options->label_column)
        TRY(columns_choose(rows->table, "label-column", options->label_column,
                           &tables->class_column));
    TRY(node_table_find_ids(rows, options->id_column, tables->class_column));
    int32_t count = count_label_columns(rows);
    if (count == 0 || (options->label_column && tables->class_column == rows->id_column))
        return FAIL_INPUT("%s: the labels need a column of their own, beside the ids", path);
    if (!options->label_column)
        tables->class_column = find_class_column(rows);
    if (tables->class_column == NO_COLUMN && count > DATASET_MAX_CLASSES)
        return FAIL_INPUT("%s has more than 2^20 columns; give a row per node", path);
    return STATUS_OK;
}

/* Values */

static bool is_minus_one(const char *cell) {
    double value = 0;
    return cell_number(cell, &value) && value == LABEL_UNKNOWN;
}

static Status fail_repeated(const NodeTable *rows) {
    return FAIL_CELL(rows->table, rows->id_column,
                     "has an earlier row with another label; give each node one row, with a 0/1 "
                     "column per label if it has several");
}

static Status read_flag_row(const NodeTable *rows, int8_t *flags) {
    const Table *table = rows->table;
    for (int32_t column = 0; column < table->columns; column++) {
        if (!is_label_column(rows, column))
            continue;
        const char *cell = table->cells[column];
        double value = LABEL_UNKNOWN;
        bool sound = cell_number(cell, &value) ? value == 0 || value == 1 || value == LABEL_UNKNOWN
                                               : cell_kind(cell) == CELL_MISSING;
        if (!sound)
            return FAIL_CELL(table, column,
                             "is not 0 or 1, as each of several label columns must be; name a "
                             "column of classes with --label-column, or of ids with --id-column");
        if (*flags != NOT_LISTED && *flags != (int8_t)value)
            return fail_repeated(rows);
        *flags++ = (int8_t)value;
    }
    return STATUS_OK;
}

static void notice_empty_label(const char *path, const Dataset *dataset) {
    const int8_t *flags = dataset->labels;
    int32_t classes = dataset->schema.classes;
    for (int32_t label = 0; label < classes; label++) {
        int64_t node = 0;
        while (node < dataset->nodes && flags[node * classes + label] == LABEL_UNKNOWN)
            node++;
        if (node == dataset->nodes) {
            log_notice("%s: label %" PRId32 " of %" PRId32 " is unknown for every node", path,
                       label + 1, classes);
            return;
        }
    }
}

static Status read_flags(Tables *tables, Dataset *dataset) {
    const NodeTable *rows = &tables->labels;
    Table *table = rows->table;
    Schema *schema = &dataset->schema;
    schema->labels = LABELS_MULTI;
    schema->classes = count_label_columns(rows);
    for (int32_t column = 0; table->has_header && column < table->columns; column++) {
        const char *name = columns_name(table, column);
        if (is_label_column(rows, column))
            strings_append(&schema->class_names, name, strlen(name));
    }
    int64_t size = dataset->nodes * schema->classes;
    int8_t *flags = dataset->labels = NEW_ARRAY(int8_t, size);
    memset(flags, NOT_LISTED, (size_t)size);
    table_rewind(table);
    for (int64_t row = 0; node_table_next(rows, &tables->nodes, row); row++) {
        Node node = 0;
        TRY(node_table_node(rows, &tables->nodes, row, &node));
        TRY(read_flag_row(rows, flags + (int64_t)node * schema->classes));
    }
    TRY(table->status);
    if (!memchr(flags, 0, (size_t)size) && memchr(flags, LABEL_UNKNOWN, (size_t)size) &&
        memchr(flags, 1, (size_t)size))
        return FAIL_INPUT(
            "%s has no 0, and an empty cell or -1 means unknown; write 0 where a node "
            "does not have a label",
            table->path);
    for (int64_t i = 0; i < size; i++)
        if (flags[i] == NOT_LISTED)
            flags[i] = LABEL_UNKNOWN;
    notice_empty_label(table->path, dataset);
    return STATUS_OK;
}

typedef struct {
    IdTable ids;
    bool has_minus_one;
    ShortText marker; /* the last word for a missing value that was met, such as NA */
} Classes;

static Status read_class(const Table *table, int32_t column, Classes *classes, int32_t *label) {
    const char *cell = table->cells[column];
    CellKind kind = cell_kind(cell);
    *label = LABEL_UNKNOWN;
    classes->has_minus_one |= is_minus_one(cell);
    if (kind == CELL_MISSING && cell[0] != '\0')
        classes->marker = table_excerpt(cell);
    if (kind == CELL_MISSING || is_minus_one(cell))
        return STATUS_OK;
    Id id;
    if (kind == CELL_FRACTION || !cell_id(cell, &id))
        return FAIL_CELL(table, column, "is no class; classes are whole numbers or names");
    *label = id_table_add(&classes->ids, id);
    if (classes->ids.count > DATASET_MAX_CLASSES)
        return FAIL_CELL(table, column, "is one class more than the limit of 2^20");
    return STATUS_OK;
}

/* Whether a name looks like several classes in one cell. */
static bool is_list(const IdTable *classes, const char *name) {
    static const char SEPARATORS[] = ",;| ";
    if (name[0] == '[' && text_ends_with(name, "]"))
        return true;
    if (!strpbrk(name, SEPARATORS))
        return false;
    char *copy = text_copy(name);
    char *rest = NULL;
    int parts = 0;
    int known = 0;
    for (char *part = strtok_r(copy, SEPARATORS, &rest); part;
         part = strtok_r(NULL, SEPARATORS, &rest), parts++) {
        Id id;
        known += cell_id(part, &id) && (!id.text || id_table_find(classes, id) != ID_ABSENT);
    }
    free(copy);
    return parts > 1 && (known == parts || (known > 0 && strpbrk(name, ";|")));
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

static Status check_classes(const char *path, const Classes *classes) {
    const IdTable *ids = &classes->ids;
    for (int64_t i = 0; i < ids->count; i++) {
        Id id = id_table_at(ids, i);
        if (id.text && is_list(ids, id.text))
            return FAIL_INPUT("%s: the label '%s' looks like a list; give a 0/1 column per label",
                              path, table_excerpt(id.text).text);
        if (classes->has_minus_one && !id.text &&
            (id.number < 0 || (id.number == 1 && ids->count == 1)))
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

static Status read_classes(Tables *tables, Classes *classes, Dataset *dataset) {
    const NodeTable *rows = &tables->labels;
    int32_t *labels = dataset->labels = NEW_ARRAY(int32_t, dataset->nodes);
    for (int64_t node = 0; node < dataset->nodes; node++)
        labels[node] = NOT_LISTED;
    table_rewind(rows->table);
    for (int64_t row = 0; node_table_next(rows, &tables->nodes, row); row++) {
        Node node = 0;
        int32_t label = 0;
        TRY(node_table_node(rows, &tables->nodes, row, &node));
        TRY(read_class(rows->table, tables->class_column, classes, &label));
        if (labels[node] != NOT_LISTED && labels[node] != label)
            return fail_repeated(rows);
        labels[node] = label;
    }
    TRY(rows->table->status);
    merge_truth_values(&classes->ids, labels, dataset->nodes);
    TRY(check_classes(rows->table->path, classes));
    notice_odd_classes(rows->table->path, classes, dataset->nodes);
    notice_lone_name(rows->table->path, &classes->ids, dataset);

    int32_t *sorted = id_table_sort(&classes->ids);
    for (int64_t node = 0; node < dataset->nodes; node++)
        labels[node] = labels[node] < 0 ? LABEL_UNKNOWN : sorted[labels[node]];
    free(sorted);
    dataset->schema.labels = LABELS_SINGLE;
    dataset->schema.classes = (int32_t)classes->ids.count;
    if (!id_table_is_range(&classes->ids))
        id_table_to_strings(&classes->ids, &dataset->schema.class_names);
    return STATUS_OK;
}

Status table_labels_read(Tables *tables, Dataset *dataset) {
    if (tables->class_column == NO_COLUMN)
        return read_flags(tables, dataset);
    Classes classes = {0};
    Status status = read_classes(tables, &classes, dataset);
    id_table_free(&classes.ids);
    return status;
}
