/* Fits a table of features to the model that it is read for. Without one, these change nothing. */
#ifndef DATA_IMPORT_TABLES_TABLE_TRAINED_H
#define DATA_IMPORT_TABLES_TABLE_TRAINED_H

#include "data/import/tables/tables.h"

/* Removes the columns that the model has no use for.
 * Refuses one that may hold the ids. is_target[columns] marks those of labels and split. */
MUST_CHECK Status table_trained_drop_columns(const Tables *tables, ColumnList *columns,
                                             const bool *is_target);
/* How many features a column of indices gives, where this table alone would give `seen`. */
int64_t table_trained_index_count(const Tables *tables, int32_t column, int64_t scalars,
                                  int64_t seen);

#endif
