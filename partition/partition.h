/* The offline tool: splits a dataset into parts and writes them as a partition set. */
#ifndef PARTITION_PARTITION_H
#define PARTITION_PARTITION_H

#include "data/dataset/dataset.h"
#include "data/parts/parts.h"
#include "partition/options.h"

/* `folder` exists and is empty. The dataset has its fingerprint. Where `method` is not NULL,
 * *method becomes a static text that says how the parts were found. */
MUST_CHECK Status partition_write(Dataset *dataset, const PartitionOptions *options,
                                  const char *folder, const char **method);

#endif
