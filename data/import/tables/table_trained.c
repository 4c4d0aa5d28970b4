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
    int64_t kept = 0;
    for (int64_t i = 0; i < columns->count; i++) {
        int32_t column = columns->columns[i];
        const char *name = columns_name(table, column);
        const int32_t *kinds = table->samples[column].kinds;
        bool is_odd = kinds[CELL_TEXT] + kinds[CELL_MISSING] > 0;
        bool is_extra = node_table_is_value(&tables->features, column) && !is_target[column] &&
                        (is_odd || may_hold_ids(tables, column)) &&
                        !trained_has_feature(&trained, name) &&
                        trained_list_width(&trained, name) == 0;
        if (!is_extra) {
            columns->columns[kept++] = column;
        } else if (may_hold_ids(tables, column)) {
            return FAIL_INPUT("%s has no column headed id, and '%s' is no feature of the model; "
                              "give --id-column '%s' if it holds the ids, or --id-column none",
                              table->path, table_excerpt(name).text, table_excerpt(name).text);
        } else {
            log_notice("%s: the column '%s' is left out, since the model has no such feature",
                       table->path, table_excerpt(name).text);
        }
    }
    columns->count = kept;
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
