/* A dataset's features in its file: `x`, or `x_by_type/NAME` for each node type that has some. */
#ifndef DATA_DATASET_DATASET_FEATURES_H
#define DATA_DATASET_DATASET_FEATURES_H

#include "data/dataset/dataset.h"
#include "data/fingerprint.h"

/* The one pass over the features: hashes them, and writes them to `copy` unless that is NULL. */
MUST_CHECK Status dataset_features_pass(const Dataset *dataset, FingerprintState *hash,
                                        H5File *copy);
/* Opens readers on dataset->file. The schema has the width of `x`, and the nodes of each type. */
MUST_CHECK Status dataset_features_open(Dataset *dataset);
void dataset_features_close(Dataset *dataset);

/* For a dataset that has one reader for each type, all of one width: makes them one, for `x`. The
 * nodes of each type are consecutive. Does nothing to any other dataset. */
void dataset_features_unite(Dataset *dataset);

#endif
