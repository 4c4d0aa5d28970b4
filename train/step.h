/* One full-batch training step: forward, loss, backward, all-reduce and update. All calls but the
 * last are collective. */
#ifndef TRAIN_STEP_H
#define TRAIN_STEP_H

#include "train/loss_weights.h"

/* Must stay where it was made. */
typedef struct {
    Engine *engine;
    const TrainOptions *options;
    Plan *plan;
    Optimizer optimizer;
    Tensor labels, weights;
    double loss_divisor;
    Ledger ledger;

    int64_t epoch;
    double loss_scale;  /* keeps fp16 gradients clear of underflow; else 1 */
    int64_t calm_steps; /* since that last changed */
    bool repeated;
    bool has_stale_rows; /* the plan's have been filled; else the next step exchanges */
    double stale_scale;  /* the loss scale in the plan's stale gradients */
    bool reuses_rows, reuses_gradients; /* in this step */
    float results[AFTER_GRADIENTS];
} Step;

/* `plan` wants targets->trained and has its features. All but `weights` outlive the step. */
void step_init(Step *step, Engine *engine, const TrainOptions *options, Plan *plan,
               const RankGraph *graph, const Targets *targets, const LossWeights *weights);
/* Part of step_init, and all that a step of shapes alone needs. */
void step_rehearse(Step *step);
/* Returns the loss over all ranks, or no finite number where training has diverged. Epochs count
 * from 1, and that one starts the optimiser anew. */
double step_take(Step *step, int64_t epoch);
/* Accepts a zeroed step. */
void step_free(Step *step, const Device *device);

#endif
