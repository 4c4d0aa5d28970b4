/* Upper bounds on what one rank of a training job will need, before the job starts. The real
 * trainer is set up over a counted graph, on a device that only counts. For a job of one process.
 */
#ifndef TRAIN_RUN_MEMORY_ESTIMATE_H
#define TRAIN_RUN_MEMORY_ESTIMATE_H

#include "train/step/settings.h"

typedef struct {
    int64_t nodes, edges, halo_nodes;
    int64_t host_bytes, gpu_bytes; /* peaks; the second is 0 without a GPU */
    /* Sent in an epoch's steps. The mean is over one period of --stale, after the warm-up. */
    int64_t halo_bytes, mean_halo_bytes, reduce_bytes;
} MemoryEstimate;

/* The set has labels, and the options have been checked. */
MemoryEstimate estimate_rank(const PartitionStatistics *statistics, int rank,
                             const TrainOptions *options, const Platform *platform);

#endif
