/* Compares how the missing features of a partition set were filled with how a model's were. */
#ifndef DATA_PARTS_PARTS_FILLS_H
#define DATA_PARTS_PARTS_FILLS_H

#include "data/parts/parts.h"

/* Refuses a set in which a feature of the model has another fill than in `trained`, and holds that
 * value somewhere. Only then can something have been filled. `name` is for messages. Local.
 * `feature_file` is as in a PartSet. */
MUST_CHECK Status parts_check_fills(const char *path, H5File *feature_file, const Schema *trained,
                                    const char *name);

#endif
