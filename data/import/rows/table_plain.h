/* A short cut past table_next for the usual row of a large table: bare numbers with one delimiter
 * between them. A row that is not one is left to table_next. The values are those that cell_id and
 * table_float give. */
#ifndef DATA_IMPORT_ROWS_TABLE_PLAIN_H
#define DATA_IMPORT_ROWS_TABLE_PLAIN_H

#include "data/import/rows/table.h"

/* Fills ids[rows][2] from the first two columns of up to `most` rows, and returns their number.
 * Further cells are not looked at, but counted. */
int64_t table_next_plain_pairs(Table *table, int64_t *ids, int64_t most);
/* Fills values[columns] with one row of finite numbers, or returns false. Where `id` is not NULL,
 * the first cell goes there. */
bool table_next_plain_floats(Table *table, int64_t *id, float *values);

#endif
