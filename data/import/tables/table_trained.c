#include "data/import/tables/table_trained.h"

#include <inttypes.h>

#include "base/log.h"
#include "data/import/as_trained.h"

/* Rows that go by position would fit as well, and give each node another's features. */
static bool may_hold_ids(const Tables *tables, int32_t column) {
    const Table *table = tables->features.table;
    const int32_t *kinds = table->samples[column].kinds;
    return tables->features.id_column == NO_COLUMN && !tables->options->id_column &&
           kinds[CELL_FRACTION] + kinds[CELL_MISSING] == 0 && kinds[CELL_FLAG] <= 2 &&
           !columns_counts_rows(table, column) &&
           !cell_is_one_of(columns_name(table, column), LABEL_NAMES) &&
           !cell_is_one_of(columns_name(table, column), SPLIT_NAMES);
}

Status table_trained_drop_columns(const Tables *tables, ColumnList *columns,
                                  const bool *is_target) {
    const Table *table = tables->features.table;
    TrainedFeatures trained = trained_features(tables->import);
    if (trained.names->count == 0 || !table->has_header ||
        (table->kind == TABLE_JSON && table->columns == 2))
        return STATUS_OK;
    IdTable known = {0};
    for (int64_t i = 0; i < trained.names->count; i++)
        id_table_add(&known, (Id){.text = strings_at(trained.names, i)});
    int64_t kept = 0, extras = 0;
    int32_t first = NO_COLUMN, ids = NO_COLUMN;
    for (int64_t i = 0; i < columns->count; i++) {
        int32_t column = columns->columns[i];
        const char *name = columns_name(table, column);
        if (!node_table_is_value(&tables->features, column) || is_target[column] ||
            id_table_find(&known, (Id){.text = name}) != ID_ABSENT ||
            trained_list_width(&trained, name) > 0) {
            columns->columns[kept++] = column;
            continue;
        }
        first = extras++ == 0 ? column : first;
        ids = may_hold_ids(tables, column) ? column : ids;
    }
    id_table_free(&known);
    columns->count = kept;
    if (ids != NO_COLUMN)
        return FAIL_INPUT("%s has no column headed id, and '%s' is no feature of the model; give "
                          "--id-column '%s' if it holds the ids, or --id-column none",
                          table->path, columns_option_name(table, ids).text,
                          columns_option_name(table, ids).text);
    if (extras == 1)
        log_notice("%s: the column '%s' is left out, since the model has no such feature",
                   table->path, table_excerpt(columns_name(table, first)).text);
    else if (extras > 1)
        log_notice(
            "%s: '%s' and %s more columns are left out, since the model has no such features",
            table->path, table_excerpt(columns_name(table, first)).text,
            text_count(extras - 1).text);
    return STATUS_OK;
}

int64_t table_trained_index_count(const Tables *tables, int32_t column, int64_t scalars,
                                  int64_t seen) {
    const Table *table = tables->features.table;
    TrainedFeatures trained = trained_features(tables->import);
    int64_t known = trained.names->count > 0 && table->has_header
                        ? trained_list_width(&trained, columns_name(table, column))
                        : trained.count - scalars;
    if (known <= 0)
        return seen;
    if (seen != known)
        log_notice("%s: the indices in column %" PRId32 " go up to %" PRId64
                   ", and in training to %" PRId64 "; %s",
                   table->path, column + 1, seen - 1, known - 1,
                   seen > known ? "the model leaves out the new ones" : "the others are 0");
    return known;
}
