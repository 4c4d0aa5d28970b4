/* Features that stand for the categories of one column. A category that does not occur in new data
 * has no feature there, and is known to be 0. */
#ifndef DATA_DATASET_ONE_HOT_H
#define DATA_DATASET_ONE_HOT_H

#include "data/dataset/dataset.h"

/* Sets schema.one_hot where features named NAME_VALUE have exactly one 1 in each row, as from
 * pandas's get_dummies. Stops reading as soon as no such group is possible. */
MUST_CHECK Status one_hot_find(Dataset *dataset);
/* The length of NAME= or NAME_ in the name of a category, or 0 for any other feature. `recorded` is
 * its entry in Schema.one_hot, or 0. */
size_t one_hot_stem(const char *feature, int32_t recorded);

#endif
