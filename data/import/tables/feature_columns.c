#include "data/import/tables/feature_columns.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "data/import/as_trained.h"
#include "data/import/tables/table_trained.h"

/* So many columns do not count 0, 1, 2 and so on by chance. */
enum { SURELY_NUMBERED_COLUMNS = 8 };

/* Whether the first row is the header that pandas writes for an array. */
static bool has_numbered_header(const Table *table) {
    const int32_t *below = table->samples[0].kinds;
    if (below[CELL_TEXT] > 0)
        return table->columns > 3 && columns_are_numbered(table, 1);
    return columns_are_numbered(table, 0) && (table->columns >= SURELY_NUMBERED_COLUMNS ||
                                              (table->columns > 2 && below[CELL_FRACTION] > 0));
}

/* 0,5 is two cells or one number. */
static Status check_one_column(const Table *table, DecimalMark decimal) {
    if (!table->may_be_one_column || table->has_header || decimal == DECIMAL_POINT ||
        columns_count(table, 0, CELL_TEXT) > 0 || columns_count(table, 0, CELL_FRACTION) > 0 ||
        columns_count(table, 1, CELL_FRACTION) > 0)
        return STATUS_OK;
    if (decimal == DECIMAL_COMMA)
        return FAIL_INPUT("%s could have two columns, or one with decimal commas; give it a header",
                          table->path);
    if (table->title_line > 0)
        return FAIL_INPUT("%s: line %" PRId64 " could be a title above two columns, or the header "
                          "of one with decimal commas; give --decimal point or --decimal comma",
                          table->path, table->title_line);
    return STATUS_OK;
}

Status table_features_open(Tables *tables) {
    const ImportOptions *options = tables->options;
    NodeTable *rows = &tables->features;
    TRY(node_table_open(options->features, options, rows));
    Table *table = rows->table;
    if (table->kind == TABLE_TEXT && !table->has_header && has_numbered_header(table))
        columns_assume_header(table);
    TRY(check_one_column(table, (DecimalMark)options->decimal));
    if (tables->nodes.mode == NODES_OPEN)
        columns_notice_numbered_row(table, "features");
    ColumnList labels = {0};
    bool has_labels = options->label_column &&
                      (!options->labels || strcmp(options->labels, options->features) == 0);
    Status status = has_labels
                        ? columns_choose_many(table, "label-column", options->label_column, &labels)
                        : STATUS_OK;
    int32_t value_column = node_table_first_among(rows, &labels);
    column_list_free(&labels);
    TRY(status);
    return node_table_find_ids(rows, options->id_column, value_column);
}

/* Sets is_target[columns] for those that hold labels or the split. */
static void mark_targets(const Tables *tables, bool *is_target) {
    const Table *table = tables->features.table;
    const struct {
        const Table *table;
        const ColumnList *list;
    } others[] = {{tables->labels.table, &tables->label_columns},
                  {tables->split.table, &tables->split_columns}};
    for (int i = 0; i < COUNT_OF(others); i++) {
        bool is_same = table_is_same_file(table, others[i].table);
        for (int64_t j = 0; is_same && j < others[i].list->count; j++)
            is_target[others[i].list->columns[j]] = true;
    }
}

/* Labels and split must not leak into the features, even where another file gives them. */
static bool is_named_as_target(const Tables *tables, int32_t column) {
    static const char *const NEVER[] = {"label",    "labels",    "split", "train_mask",
                                        "val_mask", "test_mask", NULL};
    const Table *table = tables->features.table;
    const Table *labels = tables->labels.table;
    const char *name = columns_name(table, column);
    bool heads_classes =
        labels && labels->has_header && tables->label_columns.count == 1 &&
        strcasecmp(name, columns_name(labels, tables->label_columns.columns[0])) == 0 &&
        !columns_is_number(name) &&
        !cell_is_one_of(name, (const char *const[]){"y", "value", NULL});
    if (!table->has_header || !(heads_classes || cell_is_one_of(name, NEVER)))
        return false;
    log_notice("%s: the column '%s' is not taken as a feature", table->path,
               table_excerpt(name).text);
    return true;
}

static bool holds_lists(const Tables *tables, int32_t column, int64_t candidates) {
    const Table *table = tables->features.table;
    if (table->samples[column].lists > 0)
        return tables->options->lists != LISTS_NONE;
    TrainedFeatures trained = trained_features(tables->import);
    if (table->has_header && trained_list_width(&trained, columns_name(table, column)) > 0)
        return true;
    /* The sample may show only lists of one, or of two that look like a decimal number. */
    return candidates == 1 && tables->options->lists == LISTS_INDICES &&
           tables->options->decimal != DECIMAL_COMMA && !tables->labels.table;
}

static Status sort_columns(const Tables *tables, const ColumnList *candidates,
                           const bool *is_target, FeatureColumns *chosen) {
    const Table *table = tables->features.table;
    for (int64_t i = 0; i < candidates->count; i++) {
        int32_t column = candidates->columns[i];
        if (!node_table_is_value(&tables->features, column) || is_target[column] ||
            is_named_as_target(tables, column))
            continue;
        if (!holds_lists(tables, column, table->columns - (tables->features.id_column >= 0)))
            column_list_add(&chosen->scalars, column);
        else if (chosen->list == NO_COLUMN)
            chosen->list = column;
        else
            return FAIL_INPUT("%s has lists in the columns %" PRId32 " and %" PRId32 "; join them, "
                              "or leave one out with --drop-columns",
                              table->path, chosen->list + 1, column + 1);
    }
    return STATUS_OK;
}

Status feature_columns_choose(Tables *tables, FeatureColumns *chosen) {
    *chosen = (FeatureColumns){.list = NO_COLUMN};
    const Table *table = tables->features.table;
    const char *choice = tables->options->feature_columns;
    if (tables->label_columns.count > 1 && !tables->options->label_column &&
        table_is_same_file(table, tables->labels.table))
        return FAIL_INPUT("%s gives both features and labels; name the column of classes, or those "
                          "of 0/1 labels, with --label-column",
                          table->path);
    ColumnList candidates = {0};
    for (int32_t column = 0; !choice && column < table->columns; column++)
        column_list_add(&candidates, column);
    Status status =
        choice ? columns_choose_many(table, "feature-columns", choice, &candidates) : STATUS_OK;
    tables_drop_columns(tables, table, &candidates);
    bool *is_target = NEW_ZEROED(bool, table->columns);
    mark_targets(tables, is_target);
    if (status == STATUS_OK && !choice)
        status = table_trained_drop_columns(tables, &candidates, is_target);
    if (status == STATUS_OK)
        status = sort_columns(tables, &candidates, is_target, chosen);
    free(is_target);
    column_list_free(&candidates);
    if (status == STATUS_OK && choice && chosen->scalars.count == 0 && chosen->list == NO_COLUMN)
        return FAIL_INPUT("--feature-columns %s leaves no feature, since ids, labels and the split "
                          "never are; choose other columns of %s",
                          choice, table->path);
    return status;
}
