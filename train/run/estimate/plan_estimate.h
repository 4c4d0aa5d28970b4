/* A rank's plan of shapes alone, from a census and without the graph. Its passes can be rehearsed,
 * and never run. Nothing here is collective. */
#ifndef TRAIN_RUN_ESTIMATE_PLAN_ESTIMATE_H
#define TRAIN_RUN_ESTIMATE_PLAN_ESTIMATE_H

#include "train/plan/plan.h"
#include "train/run/estimate/partition_statistics.h"

typedef struct {
    Share share;       /* of its targets */
    Block block;       /* the shapes of the plain halo, which a cover never exceeds */
    bool builds_block; /* and does not share an earlier one */
    /* The orders that the plan may choose, going by the counts; often the same. */
    ProductOrder orders[2];
} StageOutline;

typedef struct Outline {
    Plan plan; /* with each stage's first order, and no tensors yet */
    StageOutline *stages;
    int open_orders; /* stages whose two differ */
} Outline;

/* Follows plan_build. `request` has no arrays; `other` may be NULL. Where the counts do not say
 * how far a layer's targets reach, it has all rows and still a block of its own. */
void outline_build(Outline *outline, const Census *census, int rank, const Model *model,
                   const PlanRequest *request, bool inductive, const Outline *other);
/* The i-th stage with an open order takes the one that bit i % 64 of `choice` names. */
void outline_choose_orders(Outline *outline, uint64_t choice);
void outline_free(Outline *outline);

#endif
