/* Gives the relations of a typed graph their reverses, and leaves relations out. */
#ifndef DATA_DATASET_DATASET_RELATIONS_H
#define DATA_DATASET_DATASET_RELATIONS_H

#include "data/dataset/dataset.h"

#define REVERSE_PREFIX "rev_"
enum { NO_RELATION = -1 };

typedef struct {
    bool mirror;         /* a relation within one node type gets each missing reverse edge itself */
    bool reverse;        /* every other one gets a relation rev_NAME, unless it has a reverse */
    const bool *crosses; /* [edge_types] a relation joins two node types; NULL where none does */
} ReverseRule;

typedef enum {
    RELATION_KEEP,
    RELATION_MIRROR,
    RELATION_REVERSE, /* adds rev_NAME, after all those that stay */
    RELATION_DROP,
    RELATION_FOLD, /* of rev_NAME, where NAME is mirrored: its edges become those of NAME */
} RelationChange;

/* The next three return [edge_types], which the caller frees. */

/* The relation NAME for each rev_NAME, or NO_RELATION. */
int32_t *relations_find_bases(const Schema *schema);
/* `crosses` from the edges, for a dataset that no longer has its source. A relation without edges
 * counts as crossing. */
bool *relations_find_crosses(const Dataset *dataset);
/* NAME and rev_NAME have their reverses in each other. So has a relation with edges where one, or
 * itself, holds just those edges reversed, whatever their weights. `reverse` needs names. */
RelationChange *relations_plan(const Dataset *dataset, ReverseRule rule);

/* *mirrored is how many edges mirroring added. `name` is for messages. */
MUST_CHECK Status relations_change(Dataset *dataset, const RelationChange *changes,
                                   const char *name, int64_t *mirrored);
/* Plans and changes, and records the rule in the schema. */
MUST_CHECK Status relations_add_reverses(Dataset *dataset, ReverseRule rule, const char *name);

/* Sums of hashes of a relation's edges, as they are and reversed. Starts zeroed. */
typedef struct {
    int64_t edges;
    uint64_t forward, backward;
} RelationDigest;

void relation_digest_add(RelationDigest *digest, Node source, Node target);

#endif
