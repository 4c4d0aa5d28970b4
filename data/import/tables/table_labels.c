/* The table of labels: one column of classes or lists, several of flags, or a regression's
 * targets. */
#include "data/import/tables/table_labels.h"

#include <inttypes.h>
#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "data/import/steps/label_values.h"

/* Names of a column of classes that could also head one of several flags. */
static const char *const WEAK_NAMES[] = {"y", "target", "category", NULL};

/* Header and columns */

static bool is_all_text(const Table *table) {
    for (int32_t column = 0; column < table->columns; column++)
        if (cell_kind(columns_name(table, column)) != CELL_TEXT || table->samples[column].lists > 0)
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
    TRY(tables_need_nodes(tables));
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
        columns_assume_header(table);
    return STATUS_OK;
}

static Status settle_header(Tables *tables) {
    Table *table = tables->labels.table;
    const char *choice = tables->options->label_column;
    if (table->has_header || table->kind != TABLE_TEXT || table->stated.header == HEADER_ABSENT)
        return STATUS_OK;
    /* A 2 is no flag, so a first row of 0, 1, 2 is the header that pandas writes for an array. */
    if (!choice && table->columns > 2 && columns_are_numbered(table, 0)) {
        columns_assume_header(table);
        return STATUS_OK;
    }
    int32_t class_column = table->columns - 1;
    if (choice)
        class_column = tables->label_columns.columns[0];
    return is_all_text(table) ? settle_text_header(tables, class_column) : STATUS_OK;
}

/* Narrows several columns to the one whose name says that it holds the classes, if there is one. */
static void find_class_column(const Table *table, ColumnList *columns) {
    bool all_flags = true;
    for (int64_t i = 0; i < columns->count; i++)
        all_flags &= columns_count(table, columns->columns[i], CELL_TEXT) == 0 &&
                     columns_count(table, columns->columns[i], CELL_FRACTION) == 0;
    int32_t named = columns_find(table, LABEL_NAMES);
    if (named == NO_COLUMN && !all_flags)
        named = columns_find(table, WEAK_NAMES);
    if (table->is_predictions || !column_list_has(columns, named))
        return;
    log_notice("%s: the labels are those of the column '%s'", table->path,
               columns_name(table, named));
    columns->count = 0;
    column_list_add(columns, named);
}

static void find_label_columns(Tables *tables) {
    const NodeTable *rows = &tables->labels;
    const Table *table = rows->table;
    const char *split_choice = tables->options->split_column;
    ColumnList *columns = &tables->label_columns;
    SplitColumns split = split_columns_find_beside(table, tables->options);
    for (int32_t column = 0; column < table->columns; column++) {
        bool is_split =
            (split.are_sure && split_columns_have(&split, column)) ||
            (table->has_header && cell_is_one_of(columns_name(table, column),
                                                 (const char *const[]){split_choice, NULL}));
        if (node_table_is_value(rows, column) && !is_split)
            column_list_add(columns, column);
    }
    split_columns_free(&split);
    tables_drop_columns(tables, table, columns);
    if (columns->count == 0 && table->database.label > 0)
        column_list_add(columns, table->database.label);
    if (columns->count > 1 && table->has_header)
        find_class_column(table, columns);
}

Status table_labels_open(Tables *tables, const char *path, int32_t column) {
    const ImportOptions *options = tables->options;
    NodeTable *rows = &tables->labels;
    ColumnList *columns = &tables->label_columns;
    TRY(node_table_open(path, tables->import, rows));
    if (options->label_column)
        TRY(columns_choose_many(rows->table, "label-column", options->label_column, columns));
    else if (column != NO_COLUMN)
        column_list_add(columns, column);
    TRY(settle_header(tables));
    TRY(node_table_find_ids(rows, options->id_column, node_table_first_among(rows, columns)));
    if (rows->id_column == 0 && !table_is_same_file(rows->table, tables->features.table) &&
        !columns_counts_on(rows->table, 0))
        TRY(columns_ask_numbered_row(rows->table, "labels"));
    if (columns->count == 0)
        find_label_columns(tables);
    if (columns->count == 0 || column_list_has(columns, rows->id_column))
        return FAIL_INPUT("%s: the labels need a column of their own, beside the ids", path);
    return STATUS_OK;
}

/* Flags */

Status labels_begin_flags(const char *path, Dataset *dataset) {
    int64_t size = dataset->nodes * dataset->schema.classes;
    TRY(labels_check_flag_count(path, dataset));
    TRY(memory_try_resize((void *)&dataset->labels, size, sizeof(int8_t)));
    dataset->schema.labels = LABELS_MULTI;
    memset(dataset->labels, NOT_LISTED, (size_t)size);
    return STATUS_OK;
}

void labels_end_flags(const Tables *tables, Dataset *dataset) {
    bool is_negative = tables->options->unlisted == UNLISTED_NEGATIVE;
    int8_t *flags = dataset->labels;
    int64_t classes = dataset->schema.classes, unlisted = 0;
    size_t size = (size_t)(dataset->nodes * classes);
    int no = memchr(flags, FLAG_MINUS_ONE, size) && !memchr(flags, 0, size) ? FLAG_MINUS_ONE : 0;
    for (int64_t node = 0; node < dataset->nodes && classes > 0; node++) {
        if (flags[node * classes] == NOT_LISTED) {
            memset(flags + node * classes, is_negative ? no : LABEL_UNKNOWN, (size_t)classes);
            unlisted++;
        }
    }
    if (unlisted > 0 && !is_negative)
        log_notice("%s leaves out %s nodes, so their labels are unknown",
                   tables->labels.table->path, text_count(unlisted).text);
}

Status labels_read_flag(const Tables *tables, int32_t column, const char *text, int8_t *flag) {
    const NodeTable *rows = &tables->labels;
    const Table *table = rows->table;
    double value = 0;
    bool is_flag = table_number(table, text, &value) && (value == 0 || value == 1 || value == -1);
    bool sound =
        is_flag || cell_kind(text) == CELL_MISSING || labels_is_stated_mark(tables->options, text);
    value = !is_flag ? LABEL_UNKNOWN : value < 0 ? FLAG_MINUS_ONE : value;
    if (!sound && text != table->cells[column])
        return FAIL_CELL(table, column,
                         "has an item that is not 0 or 1; if these are the numbers of the node's "
                         "labels, give --lists indices, and if they are quantities to predict, "
                         "--task regression");
    if (!sound)
        return FAIL_CELL(table, column,
                         "is not 0 or 1, as each of several label columns must be; name a "
                         "column of classes with --label-column, one of ids with --id-column, or a "
                         "mark for unknown with --unlabelled, or give --task regression if these "
                         "are quantities to predict");
    if (*flag != NOT_LISTED && *flag != (int8_t)value)
        return FAIL_CELL(table, rows->id_column,
                         "has an earlier row with other labels; give each node one row of 0/1");
    *flag = (int8_t)value;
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
    const ColumnList *columns = &tables->label_columns;
    Table *table = rows->table;
    dataset->schema.classes = (int32_t)columns->count;
    for (int64_t i = 0; table->has_header && i < columns->count; i++) {
        const char *name = columns_name(table, columns->columns[i]);
        strings_append(&dataset->schema.class_names, name, strlen(name));
    }
    TRY(labels_begin_flags(table->path, dataset));
    int8_t *flags = dataset->labels;
    node_table_rewind(rows, columns);
    for (int64_t row = 0; node_table_next(rows, &tables->nodes, row); row++) {
        Node node = 0;
        TRY(node_table_node(rows, &tables->nodes, row, &node));
        for (int64_t i = 0; node != ID_ABSENT && i < columns->count; i++)
            TRY(labels_read_flag(tables, columns->columns[i], table->cells[columns->columns[i]],
                                 &flags[node * columns->count + i]));
    }
    TRY(table->status);
    size_t size = (size_t)(dataset->nodes * columns->count);
    if (!memchr(flags, 0, size) && !memchr(flags, FLAG_MINUS_ONE, size) &&
        memchr(flags, LABEL_UNKNOWN, size) && memchr(flags, 1, size))
        return FAIL_INPUT("%s has no 0, and an empty cell means unknown; write 0 where a node "
                          "does not have a label",
                          table->path);
    labels_end_flags(tables, dataset);
    notice_empty_label(table->path, dataset);
    return STATUS_OK;
}

static Status read_classes_or_flags(Tables *tables, Dataset *dataset) {
    const Table *table = tables->labels.table;
    int32_t column = tables->label_columns.columns[0];
    Several several = SEVERAL_NO;
    if (tables->label_columns.count > 1)
        TRY(read_flags(tables, dataset));
    else if (table->samples[column].lists > table->sampled_rows / 2 &&
             tables->options->lists != LISTS_NONE)
        several = SEVERAL_IN_A_CELL;
    else
        TRY(labels_read_classes(tables, &several, dataset));
    return several != SEVERAL_NO ? labels_read_several(tables, several, dataset) : STATUS_OK;
}

/* Whether the one column of labels is nearly all such as 3,25, which may be a list too. */
static bool has_comma_fractions(const Tables *tables) {
    const Table *table = tables->labels.table;
    const int32_t *kinds = table->samples[tables->label_columns.columns[0]].kinds;
    return tables->label_columns.count == 1 && table->kind == TABLE_TEXT &&
           tables->options->lists == LISTS_AUTO && kinds[CELL_TEXT] == 0 &&
           kinds[CELL_FRACTION] > 4 * (kinds[CELL_WHOLE] + kinds[CELL_FLAG]) &&
           table_shown_decimal(table) == DECIMAL_COMMA;
}

/* Whether an option or the features show that the user writes numbers so. */
static bool writes_decimal_commas(const Tables *tables) {
    const Table *table = tables->labels.table;
    bool does = tables->options->decimal == DECIMAL_COMMA ||
                (tables->import->origin->decimal == DECIMAL_COMMA &&
                 !table_is_same_file(table, tables->features.table));
    for (int32_t column = 0; column < table->columns; column++)
        does |= !column_list_has(&tables->label_columns, column) &&
                table->samples[column].kinds[CELL_FRACTION] > 0;
    return does;
}

static bool has_column_of_fractions(const Tables *tables) {
    const Table *table = tables->labels.table;
    bool has = false;
    for (int64_t i = 0; i < tables->label_columns.count; i++) {
        const int32_t *kinds = table->samples[tables->label_columns.columns[i]].kinds;
        has |= 2 * kinds[CELL_FRACTION] > table->sampled_rows - kinds[CELL_MISSING];
    }
    return has;
}

/* As lists they may raise a question of their own. */
static Status ask_about_commas(Tables *tables, Dataset *dataset) {
    Status status = read_classes_or_flags(tables, dataset);
    if (status == STATUS_BAD_INPUT)
        return FAIL_INPUT("%s, or --task regression if they are numbers with a decimal comma",
                          error_message());
    TRY(status);
    return FAIL_INPUT("%s: the labels could be numbers with a decimal comma, or lists of labels; "
                      "give --task regression or --task multilabel",
                      tables->labels.table->path);
}

/* Whether the one column of labels starts with numbers only, and some are such as 123,456. */
static bool has_thousands(Tables *tables) {
    const Table *table = tables->labels.table;
    if (tables->label_columns.count > 1 || table->kind != TABLE_TEXT ||
        tables->options->lists != LISTS_AUTO)
        return false;
    bool has = false;
    node_table_rewind(&tables->labels, &tables->label_columns);
    for (int64_t row = 0;
         row < table->sampled_rows && node_table_next(&tables->labels, &tables->nodes, row);
         row++) {
        const char *cell = table->cells[tables->label_columns.columns[0]];
        double value = 0;
        if (cell_number(cell, &value) || labels_is_word_for_unknown(tables->options, cell))
            continue;
        if (!cell_local_number(cell, '.', &value))
            return false;
        has |= strchr(cell, ',') != NULL;
    }
    return has;
}

static Status read_labels(Tables *tables, Dataset *dataset) {
    bool may_be_values = values_may_be_meant(tables->options), are_clear = false;
    bool has_commas = may_be_values && has_comma_fractions(tables);
    if (has_commas && !writes_decimal_commas(tables))
        return ask_about_commas(tables, dataset);
    if (has_commas || values_are_wanted(tables->options))
        return labels_read_values(tables, dataset, &are_clear);
    if (may_be_values && has_thousands(tables))
        return FAIL_INPUT(
            "%s: the labels could be numbers or lists of labels; give --task regression --decimal "
            "point if their commas separate thousands, --task regression --decimal comma if those "
            "begin fractions, or else --task multilabel or --task classes",
            tables->labels.table->path);
    Status status = read_classes_or_flags(tables, dataset);
    if (status != STATUS_BAD_INPUT || !may_be_values)
        return status;
    char *refusal = text_copy(error_message());
    status = labels_read_values(tables, dataset, &are_clear);
    /* A fault may come before the fractions, which are then not what is wrong. */
    are_clear |= status == STATUS_BAD_INPUT && has_column_of_fractions(tables);
    return values_if_clear(are_clear, status, refusal);
}

Status table_labels_read(Tables *tables, Dataset *dataset) {
    TRY(read_labels(tables, dataset));
    nodes_notice_dropped(&tables->nodes, tables->labels.table->path, "rows");
    return STATUS_OK;
}
