/* What the CSV and the binary form of an OGB folder with several types of nodes share. */
#ifndef DATA_IMPORT_FORMATS_OGB_TYPED_H
#define DATA_IMPORT_FORMATS_OGB_TYPED_H

#include "data/dataset/typed_graph.h"
#include "data/import/format.h"

/* Joins the parts of a relation's name: head___relation___tail. */
#define OGB_JOINT "___"

/* Fills an empty graph from the folder raw/, with all but the split. */
MUST_CHECK Status ogb_typed_read_binary(const char *raw, const Import *import, TypedGraph *graph);

/* For both: adds a type that `path` lists, and a relation between two such types. */
MUST_CHECK Status ogb_typed_add_type(const char *path, const char *name, int64_t nodes,
                                     TypedGraph *graph);
MUST_CHECK Status ogb_typed_add_relation(const char *path, char *const triplet[3],
                                         TypedGraph *graph);
/* Refuses labels on a second type. */
MUST_CHECK Status ogb_typed_fail_labels(const char *raw);

#endif
