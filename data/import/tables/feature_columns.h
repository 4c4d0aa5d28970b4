/* Settles the header of the table of features (table_features_open), and which columns are
 * features. */
#ifndef DATA_IMPORT_TABLES_FEATURE_COLUMNS_H
#define DATA_IMPORT_TABLES_FEATURE_COLUMNS_H

#include "data/import/tables/tables.h"

typedef struct {
    ColumnList scalars;
    int32_t list; /* the one column of lists, or NO_COLUMN */
} FeatureColumns;

/* The other tables of nodes must be open. The caller frees `scalars`, even after a failure. */
MUST_CHECK Status feature_columns_choose(Tables *tables, FeatureColumns *chosen);

#endif
