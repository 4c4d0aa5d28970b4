/* Scores a model exactly: without dropout or stale rows. The ranks all-gather their predictions, a
 * class id or label bits for each node, so all get the same scores. All calls but the last two are
 * collective. */
#ifndef TRAIN_STEP_EVALUATE_H
#define TRAIN_STEP_EVALUATE_H

#include "train/step/layerwise.h"
#include "train/task/class_scores.h"

/* Each array by split is unused at SPLIT_NONE. */
typedef struct {
    Scores scores[SPLIT_COUNT];
    Confusion confusions[SPLIT_COUNT];
    RankingScores *rankings[SPLIT_COUNT]; /* [classes] each, where a ranking metric is reported */
    int32_t
        *own_predictions; /* for one class per node: of this rank's nodes among the true labels */
    /* After tuning. */
    float *thresholds; /* [classes] */
    Confusion tuned[SPLIT_COUNT];
} Evaluation;

typedef struct Evaluator Evaluator;

/* `plan` wants targets->evaluated and has its input, or gives its rows to `sweep`, which may be
 * NULL. `metrics` has a bit for each Metric to report, tuned ones too. All arguments outlive the
 * evaluator. */
Evaluator *evaluator_new(Engine *engine, Plan *plan, Layerwise *layerwise, const RankGraph *graph,
                         const Targets *targets, unsigned metrics);
/* The result is the evaluator's, and lasts until its next run. It has no tuned scores. A layer-wise
 * inference samples its neighbours by the seed. */
const Evaluation *evaluator_run(Evaluator *evaluator, int64_t seed);
/* Adds them to the last run's result: see class_scores_tune. */
void evaluator_tune(Evaluator *evaluator, bool each_label);
const EvalLabels *evaluator_labels(const Evaluator *evaluator);
/* Accepts NULL. */
void evaluator_free(Evaluator *evaluator);

#endif
