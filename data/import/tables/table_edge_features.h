/* The columns of a table of edges that are their features. They are read as those of nodes are. */
#ifndef DATA_IMPORT_TABLES_TABLE_EDGE_FEATURES_H
#define DATA_IMPORT_TABLES_TABLE_EDGE_FEATURES_H

#include "data/import/tables/edge_columns.h"

/* Those of --edge-feature-columns, or else of a prediction's model, once the ends are known. The
 * caller frees the list, even after a failure. */
MUST_CHECK Status table_edge_features_choose(const EdgeColumns *layout,
                                             const RelationTable *relation, ColumnList *columns);
/* Gives a complete list of edges these columns, of a table that has so many rows. Takes over
 * row_of[edges], which is NULL where row i is edge i. */
MUST_CHECK Status table_edge_features_read(Table *table, const ColumnList *columns, int64_t rows,
                                           int32_t *row_of, Tables *tables, EdgeList *edges);
/* The same for all columns of a file of numbers that has a row for each edge, and no header. */
MUST_CHECK Status table_edge_features_read_file(const char *path, const Import *import,
                                                EdgeList *edges);

#endif
