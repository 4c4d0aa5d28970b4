/* What the forms of an OGB folder share: CSV or binary, with one type of node or several. */
#ifndef DATA_IMPORT_FORMATS_OGB_H
#define DATA_IMPORT_FORMATS_OGB_H

#include "data/dataset/typed_graph.h"
#include "data/import/format.h"

/* Fills the split of a dataset that has its `nodes` from
 * FOLDER/split/NAME/{train,valid,test}.csv.gz, or from FOLDER/split/NAME/TYPE/. Leaves it NULL
 * where the folder has no split of nodes. */
MUST_CHECK Status ogb_read_split(const char *folder, Import *import);

/* FOLDER/NAME.csv.gz, else the same unpacked, else NULL. The caller frees the result. */
char *ogb_find_table(const char *folder, const char *name);
/* The same, but a missing file is an error. */
MUST_CHECK Status ogb_require_table(const char *folder, const char *name, char **path);
/* Reads a whole number from each line. The caller frees *numbers, even after a failure. */
MUST_CHECK Status ogb_read_numbers(const char *path, int64_t **numbers, int64_t *count);

/* Gives each node the mean over the edges at it, or zeros where it has none. The two tables have a
 * row per edge. Only the sums are held. */
MUST_CHECK Status ogb_average_edge_features(const char *edges, const char *edge_features,
                                            Dataset *dataset);

/* Joins the parts of a relation's name: head___relation___tail. */
#define OGB_JOINT "___"

/* Fills an empty graph from the folder raw/, with all but the split. */
MUST_CHECK Status ogb_typed_read_binary(const char *raw, const Import *import, TypedGraph *graph);
/* Adds a type that `path` lists, and a relation between two such types. */
MUST_CHECK Status ogb_typed_add_type(const char *path, const char *name, int64_t nodes,
                                     TypedGraph *graph);
MUST_CHECK Status ogb_typed_add_relation(const char *path, char *const triplet[3],
                                         TypedGraph *graph);
/* What OGB calls a relation's folder or array. The caller frees it. */
char *ogb_typed_relation_key(const TypedGraph *graph, int32_t r);
/* Refuses labels on a second type. */
MUST_CHECK Status ogb_typed_fail_labels(const char *raw);

#endif
