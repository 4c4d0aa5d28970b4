/* Scores a model exactly: without dropout or stale rows. All ranks get the same scores. All calls
 * but the last are collective. */
#ifndef TRAIN_STEP_EVALUATE_H
#define TRAIN_STEP_EVALUATE_H

#include "train/step/layerwise.h"
#include "train/task/task.h"

typedef struct {
    const Task *task;
    void *scorer; /* of the task's Scoring */
    Engine *engine;
    Plan *plan;
    Layerwise *layerwise;
    const RankGraph *graph;
    const Targets *targets;
    MemoryPlan memory_plan;
    Tensor labels;
    float *losses; /* [plan_outputs], on the host */
    Evaluation result;
} Evaluator;

/* `plan` wants targets->evaluated and has its input, or gives its rows to `layerwise`, which may be
 * NULL. `metrics` has a bit for each Metric to report, tuned ones too. All arguments outlive the
 * evaluator. Free it whatever the result. */
MUST_CHECK Status evaluator_new(Engine *engine, Plan *plan, Layerwise *layerwise,
                                const RankGraph *graph, const Targets *targets, unsigned metrics,
                                Evaluator **made);
/* The result is the evaluator's, and lasts until its next run. It has no tuned scores. A layer-wise
 * inference samples its neighbours by the seed. */
MUST_CHECK Status evaluator_run(Evaluator *evaluator, int64_t seed, const Evaluation **result);
/* Adds them to the last run's result, with thresholds that suit the metric. */
void evaluator_tune(Evaluator *evaluator, Metric select);
/* Accepts NULL. */
void evaluator_free(Evaluator *evaluator);

#endif
