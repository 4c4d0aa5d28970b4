/* Reads a partition that was made elsewhere. */
#ifndef PARTITION_ASSIGNMENT_H
#define PARTITION_ASSIGNMENT_H

#include "data/dataset/dataset.h"

/* Fills part_of[nodes], from 0, from an array or a column of parts in the dataset's order, or from
 * a table of node ids and parts. *parts is the number that the user expects, or 0, and becomes the
 * number found. */
MUST_CHECK Status assignment_read(const char *path, const Dataset *dataset, int64_t *parts,
                                  int32_t *part_of);

#endif
