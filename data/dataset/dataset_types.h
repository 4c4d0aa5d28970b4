/* The types of a dataset's nodes and edges. */
#ifndef DATA_DATASET_DATASET_TYPES_H
#define DATA_DATASET_DATASET_TYPES_H

#include "data/dataset/dataset_edges.h"
#include "data/id_table.h"

/* Each reads from dataset->file, and leaves an untyped dataset as it is. The number of types is
 * that of their names, or else what the attribute and the largest type call for. */
MUST_CHECK Status dataset_read_node_types(Dataset *dataset);
/* Once the edges are built. */
MUST_CHECK Status dataset_count_edge_types(Dataset *dataset);

/* For edges whose types are places in `names`: sorts the names, renumbers the types to match, and
 * puts them in the schema. */
void dataset_name_relations(Dataset *dataset, IdTable *names, EdgeList *edges);
/* Gives typed nodes the ids 0, 1, 2, ... within each type. */
void dataset_number_within_types(Dataset *dataset);
/* [edge_types] the edges of each type. The caller frees it. */
int64_t *dataset_type_edges(const Dataset *dataset);

#endif
