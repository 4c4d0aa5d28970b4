/* Passes a dataset's features into the parts that are being written. */
#ifndef DATA_PARTS_PARTS_WRITE_FEATURES_H
#define DATA_PARTS_PARTS_WRITE_FEATURES_H

#include "data/parts/parts_write.h"

/* A part that is waiting for its features. */
typedef struct {
    H5File *file;
    const Node *indices; /* [rows] of its nodes in the dataset, rising */
    int64_t rows;
    int64_t *entries; /* [node_types, or 1] zeros, which get its counts of nonzero values */
} OpenPart;

/* Whether any features will be stored sparse. */
bool parts_get_sparse_features(Dataset *dataset);
/* The values that will be written, for progress. */
int64_t parts_feature_work(Dataset *dataset);
/* Fills up to MAX_OPEN_PARTS parts. Adds the values to *progress as it goes, and reports that. */
MUST_CHECK Status parts_write_features(Dataset *dataset, const OpenPart *parts, int count,
                                       int64_t *progress);

#endif
