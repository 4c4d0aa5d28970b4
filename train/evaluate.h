/* Scores a model exactly: without dropout or stale rows. The ranks all-gather their predictions, a
 * class id or label bits for each node, so all get the same scores. All calls but the last are
 * collective. */
#ifndef TRAIN_EVALUATE_H
#define TRAIN_EVALUATE_H

#include "train/metrics.h"
#include "train/plan.h"
#include "train/targets.h"

typedef struct Evaluator Evaluator;

/* `plan` wants targets->evaluated and has its features. All arguments outlive the evaluator. */
Evaluator *evaluator_new(Engine *engine, Plan *plan, const RankGraph *graph,
                         const Targets *targets);
void evaluator_run(Evaluator *evaluator, Scores scores[SPLIT_COUNT]);
/* Accepts NULL. */
void evaluator_free(Evaluator *evaluator);

#endif
