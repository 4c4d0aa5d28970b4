/* A typed graph that is given as tables: one for each relation, and some for each type of node. */
#ifndef DATA_IMPORT_TABLES_TYPED_TABLES_H
#define DATA_IMPORT_TABLES_TYPED_TABLES_H

#include "data/dataset/typed_graph.h"
#include "data/import/format.h"

/* Each is NULL or 0 where it is not given. */
typedef struct {
    const char *nodes, *features, *labels;
    int64_t known_nodes; /* the nodes are 0..known_nodes-1 */
} TypeFiles;

/* Fills a graph that has the names of its types and relations, from types[type] and
 * edges[relation]. Options about labels and the split apply to the type that has labels. */
MUST_CHECK Status typed_tables_fill(const Import *import, const TypeFiles *types,
                                    const char *const *edges, TypedGraph *graph);

/* The user's own: typed_options.c */

/* Whether an option names a type, or is repeated as only a typed graph's may be. */
bool typed_tables_are_given(const ImportOptions *options);
MUST_CHECK Status typed_tables_read(Import *import);

#endif
