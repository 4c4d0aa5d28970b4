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

typedef struct {
    PartFormat format;
    /* The command deletes the set before it ends. See h5_make_scratch; it also gets no reach. */
    bool is_scratch;
    bool leaves_features; /* in the dataset's file: see PartSet.feature_file */
} PartStorage;

/* Whether one part would have the same arrays of features as the dataset's file. */
bool parts_can_leave_features(const Dataset *dataset);

/* Writes the parts into `folder`, then the manifest. Beside the dataset it needs a few bytes per
 * node and a fixed amount of memory: edges and features pass through in blocks. */
MUST_CHECK Status parts_write(Dataset *dataset, const PartNumbering *numbering, PartStorage storage,
                              const char *folder);

#endif
