/* Upper bounds, in bytes, on the memory that no trace sees: sparse matrices, the kernels'
 * scratch, and the program itself. */
#ifndef TRAIN_RUN_ESTIMATE_MEMORY_BOUNDS_H
#define TRAIN_RUN_ESTIMATE_MEMORY_BOUNDS_H

#include "train/run/estimate/plan_estimate.h"

/* What each rank runs on. */
typedef struct {
    bool gpu;
    bool uses_onednn; /* for dense products on the CPU */
    int threads;
    ElementType rows_type;
} Platform;

typedef struct {
    int64_t host;     /* for as long as the plan lives */
    int64_t building; /* more, while it is built */
    int64_t gpu;
    int64_t scratch; /* of a product with it, on the device */
} BlockBounds;

BlockBounds memory_bound_of_block(const PartitionStatistics *statistics,
                                  const PlanEstimate *outline, int k, const PlanRequest *request,
                                  const Platform *platform);
/* On the device, for the dense products of the largest layer, with at most so many rows. */
int64_t memory_bound_of_products(const Model *model, int64_t rows, const Platform *platform);
/* Code, libraries, stacks and MPI. */
int64_t memory_bound_of_program(const Platform *platform, int ranks);
/* CUDA's context and libraries on the GPU. */
int64_t memory_bound_of_cuda(int ranks);

#endif
