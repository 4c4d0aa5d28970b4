/* With --label-input, the logits of the train nodes as `predict` gives them: each from a pass that
 * hides the labels of its fold. */
#ifndef TRAIN_STEP_TRAIN_FOLDS_H
#define TRAIN_STEP_TRAIN_FOLDS_H

#include "train/step/layerwise.h"

typedef struct TrainFolds TrainFolds;

/* `plan` has its input and its labels, or gives its rows to `layerwise`, which may be NULL. Both
 * outlive the folds. trained is [the shard's nodes]. Local. Free them whatever the result. */
MUST_CHECK Status train_folds_new(Engine *engine, Plan *plan, Layerwise *layerwise,
                                  const RankGraph *graph, const bool *trained, TrainFolds **made);
/* Takes a pass for each fold, and then shows all labels again. `key` is layerwise_run's.
 * Collective.
 */
MUST_CHECK Status train_folds_run(TrainFolds *folds, uint64_t key);
/* Writes that run's rows over those of the train nodes in the plan's logits. */
void train_folds_put(const TrainFolds *folds, Tensor logits);
/* Accepts NULL. */
void train_folds_free(TrainFolds *folds);

#endif
