/* Converts the rows of a table of features, on all threads, and stores them in the table's order.
 */
#ifndef DATA_IMPORT_TABLES_FEATURE_ROWS_H
#define DATA_IMPORT_TABLES_FEATURE_ROWS_H

#include "data/import/features/column_kinds.h"
#include "data/import/tables/feature_store.h"
#include "data/import/tables/tables.h"

typedef struct {
    Tables *tables;
    FeatureColumns columns;
    ColumnKinds kinds; /* of the scalars */
    ColumnList texts;  /* the columns of categories, dates and vectors, and then that of the ids */

    FeatureStore *store;
    int64_t rows, missing_values, without_row;
    int32_t *row_of; /* [nodes] where the set is closed and the table has ids */
    ListShape lists;
    float largest_item;
    int64_t missing_list_row; /* the first with an empty cell or a missing item, or -1 */
} FeatureRows;

/* Needs `tables` and `columns`, and sets the rest anew. Free it whatever the result. */
MUST_CHECK Status feature_rows_store(FeatureRows *reading);
void feature_rows_free(FeatureRows *reading);

#endif
