/* A graph with typed nodes as its sources give it: type by type, and relation by relation. */
#ifndef DATA_DATASET_TYPED_GRAPH_H
#define DATA_DATASET_TYPED_GRAPH_H

#include "data/dataset/dataset_edges.h"

typedef struct {
    char *name;
    int32_t source_type, target_type;
    EdgeList edges; /* whose ends count within their types */
} Relation;

/* A zeroed graph is empty. */
typedef struct {
    StringList type_names;
    Dataset *types; /* [type_names.count] without edges; at most one has labels and a split */
    Relation *relations;
    int32_t relation_count;
} TypedGraph;

/* The type of this name, after adding it if it is new. That moves `types`. */
int32_t typed_graph_type(TypedGraph *graph, const char *name);
/* Moves `relations`. Those equal in name and in both types become one. */
Relation *typed_graph_add_relation(TypedGraph *graph, int32_t source_type, const char *name,
                                   int32_t target_type);
/* Moves the graph into an empty dataset, with the nodes of each type consecutive. Relations that
 * share a name but not their types are named SRC:REL:DST. *crosses is as ReverseRule has it, and
 * the caller frees it. `origin` is for messages. */
MUST_CHECK Status typed_graph_join(TypedGraph *graph, const char *origin, Dataset *dataset,
                                   bool **crosses, int64_t *merged);
void typed_graph_free(TypedGraph *graph);

/* Before the join, for edge features that come as arrays without names. Relations share those
 * columns, unless their widths show that they differ. */
void typed_graph_tell_features_apart(TypedGraph *graph);

#endif
