/* What the files behind dataset.h share. */
#ifndef DATA_DATASET_DATASET_PRIVATE_H
#define DATA_DATASET_DATASET_PRIVATE_H

#include "data/dataset/dataset.h"

/* The optional arrays that a dataset has. */
typedef struct {
    bool weights, edge_types, node_types;
} DatasetExtras;

/* `label_bytes` are those of one node, and `id_bytes` those of all. */
DatasetSizes dataset_add_up_sizes(int64_t nodes, int64_t edges, DatasetExtras has,
                                  int64_t label_bytes, int64_t id_bytes);

/* Sets dataset->fingerprint. That reads all features, so it also writes them to `feature_copy`
 * unless that is NULL. */
MUST_CHECK Status dataset_take_fingerprint(Dataset *dataset, H5File *feature_copy);

#endif
