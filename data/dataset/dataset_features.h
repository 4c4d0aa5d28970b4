/* A dataset's features in its file: one array for all nodes, or one for each node type that has
 * some. Each is dense or sparse. */
#ifndef DATA_DATASET_DATASET_FEATURES_H
#define DATA_DATASET_DATASET_FEATURES_H

#include "data/dataset/dataset.h"
#include "data/fingerprint.h"

#define SPARSE_FEATURES "x_sparse"

/* A file without sparse features says the earlier version, so that earlier releases open it. */
enum { DENSE_FORMAT_VERSION = 1, SPARSE_FORMAT_VERSION = 2 };

typedef struct {
    FeatureReader *reader;
    int32_t type;        /* 0 for the one array of all nodes */
    int64_t rows, width; /* a type without features has the width 0 */
} FeatureArray;

int32_t dataset_feature_arrays(const Dataset *dataset);
FeatureArray dataset_feature_array(Dataset *dataset, int32_t index);
/* Whether so many values, of which `entries` are not zero, are large and mostly zero. */
bool features_suit_sparse(int64_t values, int64_t entries);
/* The same by the entries that its reader has. */
bool feature_array_suits_sparse(FeatureArray array);
/* x, x_sparse, x_by_type/NAME or x_sparse_by_type/NAME, as in a part too. The caller frees it. */
char *feature_array_name(const Schema *schema, int32_t type, bool is_sparse);
/* Creates the group that holds such a name, if it is in one that is missing. */
MUST_CHECK Status feature_array_create_parent(H5File *file, const char *name);

/* Before a write: chooses each array's storage. */
MUST_CHECK Status dataset_features_choose_storage(Dataset *dataset);
bool dataset_features_are_sparse(const Dataset *dataset);
/* The one pass over the features: counts their entries, hashes them as they are stored, and writes
 * them to `copy` unless that is NULL. */
MUST_CHECK Status dataset_features_pass(Dataset *dataset, FingerprintState *hash, H5File *copy);
/* Opens readers on dataset->file. The schema has the width of `x`, and the nodes of each type. */
MUST_CHECK Status dataset_features_open(Dataset *dataset);
void dataset_features_close(Dataset *dataset);

/* For a dataset that has one reader for each type, all of one width: makes them one, for `x`. The
 * nodes of each type are consecutive. Does nothing to any other dataset. */
void dataset_features_unite(Dataset *dataset);

#endif
