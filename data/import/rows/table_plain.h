/* A short cut past table_next for the usual row of a large table: bare numbers with one delimiter
 * between them. Each call reads the next row if it is one, and else returns false and leaves it to
 * table_next. The values are those that cell_id and table_float give. */
#ifndef DATA_IMPORT_ROWS_TABLE_PLAIN_H
#define DATA_IMPORT_ROWS_TABLE_PLAIN_H

#include "data/import/rows/table.h"

/* Fills ids[2] from the first two columns. Further cells are not looked at, but counted. */
bool table_next_plain_pair(Table *table, int64_t *ids);
/* Fills values[columns] with finite numbers. Where `id` is not NULL, the first cell goes there. */
bool table_next_plain_floats(Table *table, int64_t *id, float *values);

#endif
