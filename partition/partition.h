/* The offline tool: splits a dataset into parts and writes them as a partition set. */
#ifndef PARTITION_PARTITION_H
#define PARTITION_PARTITION_H

#include "data/dataset.h"
#include "data/parts.h"

typedef struct {
    int64_t parts;
    int format; /* PartFormat */
    int64_t seed;
} PartitionOptions;

/* `folder` exists and is empty. The dataset has its fingerprint. */
MUST_CHECK Status partition_write(Dataset *dataset, const PartitionOptions *options,
                                  const char *folder);

#endif
