/* Finds the nodes that the files of --only name. */
#ifndef TRAIN_PREDICT_PREDICT_LIST_H
#define TRAIN_PREDICT_PREDICT_LIST_H

#include "train/predict/predict.h"

/* Sets listed[the shard's nodes] for them, and refuses an id that is no node. Collective, with the
 * same status on every rank. */
MUST_CHECK Status predict_mark_listed(const PredictRequest *request, const RankGraph *graph,
                                      const NodeIds *ids, const bool *classified_types,
                                      bool *listed);
/* The file in a value of --only. Local. */
const char *predict_list_file(const char *value);

#endif
