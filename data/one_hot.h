/* Features that stand for the categories of one column. A category that does not occur in new data
 * has no feature there, and is known to be 0. */
#ifndef DATA_ONE_HOT_H
#define DATA_ONE_HOT_H

#include "data/dataset.h"

/* Sets schema.one_hot where features named NAME_VALUE have exactly one 1 in each row, as from
 * pandas's get_dummies. Stops reading as soon as no such group is possible. */
MUST_CHECK Status one_hot_find(Dataset *dataset);
/* Whether the feature is a category of a column of which `present` has another. It is so if named
 * NAME=VALUE, or if `stem`, its entry in Schema.one_hot, is above 0. */
bool one_hot_has_sibling(const char *feature, int32_t stem, const StringList *present);

#endif
