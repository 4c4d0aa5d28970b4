/* The memory that partitioning needs, and the method that fits it. */
#ifndef PARTITION_BUDGET_H
#define PARTITION_BUDGET_H

#include "data/dataset/dataset.h"
#include "partition/graph.h"
#include "partition/options.h"

/* Refuses what is too large going by the sizes of a dataset that is not loaded yet. */
MUST_CHECK Status budget_check_early(const DatasetSizes *sizes, const PartitionOptions *options);

/* Sets *method to METIS or shrinking, or refuses with the memory that is needed. */
MUST_CHECK Status budget_choose_method(const Dataset *dataset, const PartitionOptions *options,
                                       Method *method);

/* What `train` needs to make a dataset into one part. */
int64_t budget_one_part_bytes(const Dataset *dataset);
/* Whether the nodes can be ordered while METIS splits the graph. */
bool budget_fits_both(const Dataset *dataset, const Graph *graph, const PartitionOptions *options);

#endif
