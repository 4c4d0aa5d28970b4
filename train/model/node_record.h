/* The nodes that a model was trained on, as hashes. Local, unless a call says otherwise. */
#ifndef TRAIN_MODEL_NODE_RECORD_H
#define TRAIN_MODEL_NODE_RECORD_H

#include "data/dataset/dataset.h"
#include "data/parts/parts.h"

/* A node's key has, from the top: a zero bit, a hash of its type and id, a hash of its label, and
 * the last bits of its in-degree. Files hold keys, so this never changes. */
enum { KEY_LABEL_BITS = 12, KEY_DEGREE_BITS = 6, KEY_ID_SHIFT = KEY_LABEL_BITS + KEY_DEGREE_BITS };
enum { NO_KEY = -1 };

typedef struct {
    int64_t *keys; /* rising, and one for each id and label */
    int64_t count;
    bool is_complete; /* else the model was also trained on nodes that are not known */
} NodeRecord;

/* *keys is [shard->nodes], with NO_KEY for a node outside the split or without a known label. The
 * caller frees it whatever the result. *positional is whether all ids could be row numbers. */
MUST_CHECK Status node_keys_of_shard(const PartSet *set, const Shard *shard, int64_t **keys,
                                     bool *positional);
/* The place of the first key that is not below `key`. */
int64_t node_record_find(const NodeRecord *record, int64_t key);

/* Each adds to a record that may be zeroed. A key that is added replaces one of the same id and
 * label. */
void node_record_add(NodeRecord *record, const int64_t *keys, int64_t count);
MUST_CHECK Status node_record_add_parts(NodeRecord *record, const PartSet *set);
void node_record_add_dataset(NodeRecord *record, const Dataset *dataset);
/* Adds the train nodes of all ranks to rank 0's record. Collective. */
void node_record_add_shards(NodeRecord *record, const Shard *shard, const int64_t *keys);

MUST_CHECK Status node_record_write(H5File *file, const NodeRecord *record);
bool node_record_is_in(H5File *file);
/* Free the record whatever the result. */
MUST_CHECK Status node_record_read(H5File *file, NodeRecord *record);
void node_record_free(NodeRecord *record);

#endif
