/* Finds a dataset's nodes by the user's ids. */
#ifndef PARTITION_NODE_FINDER_H
#define PARTITION_NODE_FINDER_H

#include "data/dataset.h"
#include "data/id_table.h"

typedef struct {
    int64_t nodes;
    IdTable ids; /* empty where the ids are 0..N-1 */
    bool has_text;
} NodeFinder;

NodeFinder finder_new(const Dataset *dataset);
/* The node's index in the dataset, or ID_ABSENT. */
Node finder_find(const NodeFinder *finder, Id id);
void finder_free(NodeFinder *finder);

/* The id at `position` of `ids`, which is `index` where there are none. */
Id id_at(const NodeIds *ids, int64_t position, int64_t index);
/* For a message. */
ShortText id_excerpt(Id id);

#endif
