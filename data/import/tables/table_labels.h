/* The forms of labels in a table. */
#ifndef DATA_IMPORT_TABLES_TABLE_LABELS_H
#define DATA_IMPORT_TABLES_TABLE_LABELS_H

#include "data/import/steps/labels.h"
#include "data/import/tables/tables.h"

enum { NOT_LISTED = FLAG_MINUS_ONE - 1 };

/* Whether the text can only mean that there is no label. NA may be a class (labels.h). */
bool classes_is_blank(const Table *table, int32_t column, const char *text);
/* Numbers the class that `text` names, which is this cell of the current row or an item of it. */
MUST_CHECK Status classes_read(IdTable *classes, const Table *table, int32_t column,
                               const char *text, int32_t *label);

/* Why one column is not a class per node. */
typedef enum { SEVERAL_NO, SEVERAL_IN_A_CELL, SEVERAL_IN_ROWS } Several;

/* Reads a class per node, unless it sets *several. */
MUST_CHECK Status labels_read_classes(Tables *tables, Several *several, Dataset *dataset);
MUST_CHECK Status labels_read_several(Tables *tables, Several several, Dataset *dataset);

/* Reads a regression's targets, from a column each or from lists in one. Sets *are_clear as
 * values_are_clear. */
MUST_CHECK Status labels_read_values(Tables *tables, Dataset *dataset, bool *are_clear);

/* Gives the dataset flags for its `classes`, all NOT_LISTED. */
MUST_CHECK Status labels_begin_flags(const char *path, Dataset *dataset);
/* Settles those that are still NOT_LISTED. */
void labels_end_flags(const Tables *tables, Dataset *dataset);
/* Reads 0, 1, -1 or a word for unknown into a flag that has no other value yet. */
MUST_CHECK Status labels_read_flag(const Tables *tables, int32_t column, const char *text,
                                   int8_t *flag);

#endif
