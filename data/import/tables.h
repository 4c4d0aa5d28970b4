/* The four tables of a graph, one file each. Opening a table settles its header and columns. */
#ifndef DATA_IMPORT_TABLES_H
#define DATA_IMPORT_TABLES_H

#include "data/dataset_edges.h"
#include "data/import/format.h"
#include "data/import/table_nodes.h"

typedef struct {
    const ImportOptions *options;
    NodeSet nodes;
    NodeTable features, labels, split;
    TablePlace *feature_rows; /* [nodes] where the features have ids */
    int32_t class_column;     /* in the labels; NO_COLUMN where they are flags */
    int32_t split_column;     /* in the split */
} Tables;

/* Also gives the set its nodes. */
MUST_CHECK Status table_features_open(Tables *tables);
/* Hands the table over to the dataset's feature reader. The other tables must be open. */
MUST_CHECK Status table_features_attach(Tables *tables, Dataset *dataset);

MUST_CHECK Status table_labels_open(Tables *tables, const char *path);
MUST_CHECK Status table_labels_read(Tables *tables, Dataset *dataset);

MUST_CHECK Status table_split_open(Tables *tables);
MUST_CHECK Status table_split_read(Tables *tables, Dataset *dataset);

/* Adds to the nodes while the set is open. */
MUST_CHECK Status table_edges_read(Tables *tables, EdgeList *edges);

#endif
