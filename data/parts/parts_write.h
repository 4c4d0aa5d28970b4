/* Writes a partition set. */
#ifndef DATA_PARTS_PARTS_WRITE_H
#define DATA_PARTS_PARTS_WRITE_H

#include "data/dataset/dataset.h"
#include "data/parts/parts.h"

/* One pass over the features fills this many files. */
enum { MAX_OPEN_PARTS = 64 };

/* The set's numbering of the dataset's nodes. */
typedef struct {
    int32_t parts;
    const int64_t *first_node; /* [parts + 1] set ids */
    const Node *dataset_index; /* [nodes] by set id; a permutation */
} PartNumbering;

/* Writes the parts into `folder`, then the manifest. Beside the dataset it needs a few bytes per
 * node and a fixed amount of memory: edges and features pass through in blocks. */
MUST_CHECK Status parts_write(Dataset *dataset, const PartNumbering *numbering, PartFormat format,
                              const char *folder);
/* The same for a set that the command deletes before it ends; see h5_make_scratch. */
MUST_CHECK Status parts_write_scratch(Dataset *dataset, const PartNumbering *numbering,
                                      PartFormat format, const char *folder);

#endif
