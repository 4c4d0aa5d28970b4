/* A rank's plan of shapes alone, from the partition statistics and without the graph. Its passes
 * can be traced, and never run. Nothing here is collective. */
#ifndef TRAIN_RUN_ESTIMATE_PLAN_ESTIMATE_H
#define TRAIN_RUN_ESTIMATE_PLAN_ESTIMATE_H

#include "train/model/model.h"
#include "train/plan/plan.h"
#include "train/run/estimate/partition_statistics.h"

typedef struct {
    Share share;       /* of its targets */
    Block block;       /* the shapes of the plain halo, which a cover never exceeds */
    bool builds_block; /* and does not share an earlier one */
    /* The orders that the plan may choose, going by the counts; often the same. */
    ProductOrder orders[2];
} StageEstimate;

typedef struct PlanEstimate {
    Plan plan; /* with each stage's first order, and no tensors yet */
    StageEstimate *stages;
    int open_orders; /* stages whose two differ */
} PlanEstimate;

/* Follows plan_build. `request` has no arrays; `other` may be NULL. Where the counts do not say
 * how far a layer's targets reach, it has all rows and still a block of its own. */
void plan_estimate_build(PlanEstimate *outline, const PartitionStatistics *statistics, int rank,
                         const Model *model, const PlanRequest *request, bool inductive,
                         const PlanEstimate *other);
/* The i-th stage with an open order takes the one that bit i % 64 of `choice` names. */
void plan_estimate_choose_orders(PlanEstimate *outline, uint64_t choice);
void plan_estimate_free(PlanEstimate *outline);

#endif
