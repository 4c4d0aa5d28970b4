/* Finds and adds the reverses of a dataset's edges. Threaded, with one result for any number of
 * threads. */
#ifndef DATA_DATASET_DATASET_MIRROR_H
#define DATA_DATASET_DATASET_MIRROR_H

#include "data/dataset/dataset.h"

/* The edges whose reverse is missing, in any type. */
int64_t edges_count_one_way(const Dataset *dataset);
/* The same, where a lack of memory is not to be fatal. */
MUST_CHECK Status edges_try_count_one_way(const Dataset *dataset, int64_t *one_way);
/* Adds each missing reverse edge, with the weight and the features of the edge that it reverses.
 * For untyped edges; see dataset_relations.h. */
MUST_CHECK Status edges_mirror(Dataset *dataset);
/* The same edges in new arrays, for edges_free, as a dataset that has nothing else. */
Dataset edges_mirrored_copy(const Dataset *dataset);

#endif
