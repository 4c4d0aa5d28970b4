/* Gives the relations of a typed graph their reverses. */
#ifndef DATA_DATASET_RELATIONS_H
#define DATA_DATASET_RELATIONS_H

#include "data/dataset.h"

typedef struct {
    bool mirror;         /* a relation within one node type gets each missing reverse edge itself */
    bool reverse;        /* every other one gets a relation rev_NAME, after all those that exist */
    const bool *crosses; /* [edge_types] a relation joins two node types; NULL where none does */
} ReverseRule;

/* Records the rule in the schema. `reverse` needs named relations. `name` is for messages. */
MUST_CHECK Status relations_add_reverses(Dataset *dataset, ReverseRule rule, const char *name);

#endif
