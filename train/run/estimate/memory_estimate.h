/* Upper bounds on what one rank of a training job will need, before the job starts. The real model
 * and its passes are traced over plans of shapes alone, on a device that only counts. Nothing
 * here is collective. */
#ifndef TRAIN_RUN_ESTIMATE_MEMORY_ESTIMATE_H
#define TRAIN_RUN_ESTIMATE_MEMORY_ESTIMATE_H

#include "train/run/estimate/memory_bounds.h"
#include "train/step/settings.h"

typedef struct {
    int64_t nodes, edges, halo_nodes;
    int64_t host_bytes, gpu_bytes; /* peaks; the second is 0 without a GPU */
    /* Sent in a training step. The mean is over one period of --stale, after the warm-up. */
    int64_t halo_bytes, mean_halo_bytes, reduce_bytes;
} MemoryEstimate;

/* The set has features and labels. */
MemoryEstimate estimate_rank(const PartitionStatistics *statistics, int rank,
                             const TrainOptions *options, const Platform *platform);

#endif
