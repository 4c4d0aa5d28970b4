/* Which nodes a prediction is for. */
#ifndef TRAIN_PREDICT_PREDICT_CHOICE_H
#define TRAIN_PREDICT_PREDICT_CHOICE_H

#include "train/predict/predict.h"

/* Sets wanted[the shard's nodes], and refuses a choice of none. `classified_types` is as in
 * PredictionLayout. Collective, with the same status on every rank. */
MUST_CHECK Status predict_choose(const PredictRequest *request, const RankGraph *graph,
                                 const NodeIds *ids, const bool *classified_types, bool *wanted);

#endif
