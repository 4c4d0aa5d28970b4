/* Scores a model exactly: without dropout or stale rows. All ranks get the same scores. All calls
 * but the last are collective. */
#ifndef TRAIN_STEP_EVALUATE_H
#define TRAIN_STEP_EVALUATE_H

#include "train/step/train_folds.h"
#include "train/task/task.h"

typedef struct {
    const Task *task;
    void *scorer; /* of the task's Scoring */
    Engine *engine;
    Plan *plan;
    Layerwise *layerwise;
    TrainFolds *folds; /* where the model takes labels; else NULL */
    const RankGraph *graph;
    const Targets *targets;
    MemoryPlan memory_plan;
    Tensor labels;
    RegressionLoss loss;
    float *losses;    /* [plan_outputs], on the host */
    bool is_selected; /* the model of the pass at hand */
    Evaluation result;
} Evaluator;

/* `plan` wants targets->evaluated and has its input, or gives its rows to `layerwise`, which may be
 * NULL. All arguments outlive the
 * evaluator. Free it whatever the result. */
MUST_CHECK Status evaluator_new(Engine *engine, Plan *plan, Layerwise *layerwise,
                                const RankGraph *graph, const Targets *targets,
                                ScoreRequest request, Evaluator **made);
/* The result is the evaluator's, and lasts until its next run. A layer-wise
 * inference samples its neighbours by the seed. A model that takes labels gets no train scores,
 * since those nodes see their own. */
MUST_CHECK Status evaluator_run(Evaluator *evaluator, int64_t seed, const Evaluation **result);
/* The same for a model that is, or may turn out to be, the selected one. It costs a little more,
 * and leaves the scorer ready to write its files. A model that takes labels takes a pass for each
 * fold too, and gets its train scores from those. */
MUST_CHECK Status evaluator_run_selected(Evaluator *evaluator, int64_t seed,
                                         const Evaluation **result);
/* Accepts NULL. */
void evaluator_free(Evaluator *evaluator);

#endif
