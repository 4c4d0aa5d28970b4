/* Finds a dataset's nodes by the user's ids, which count within a type. */
#ifndef PARTITION_NODE_FINDER_H
#define PARTITION_NODE_FINDER_H

#include "data/dataset/dataset.h"
#include "data/id_table.h"

typedef struct {
    int64_t nodes;
    IdTable ids; /* empty where the ids are 0..N-1 */
    bool has_text;
    IdTable typed; /* of typed nodes: the type above the place of the id in `ids` */
} NodeFinder;

NodeFinder finder_new(const Dataset *dataset);
/* The node's index in the dataset, or ID_ABSENT. `type` is ignored where nodes are untyped. */
Node finder_find(const NodeFinder *finder, int32_t type, Id id);
void finder_free(NodeFinder *finder);

#endif
