/* Fits a graph to a model that may have been trained on another. */
#ifndef TRAIN_PREDICT_PREDICT_MATCH_H
#define TRAIN_PREDICT_PREDICT_MATCH_H

#include "train/predict/predict.h"

/* Matches features, node types and relations by name: fills the maps of the card's scaling, and
 * gives the edges the model's numbers of their relations. Takes out the weights and relations that
 * training was without, and refuses what does not fit. Reads the model's edge features, or leaves
 * their means, which the caller frees. Collective, with the same status on every rank. */
MUST_CHECK Status predict_match(const PredictRequest *request, ElementType type_of_rows,
                                RankGraph *graph, EdgeMeans *means);
/* For each of the data's node types, or for all its nodes where it has none, whether the model has
 * learnt their classes. The caller frees it. */
bool *predict_match_classified(const ModelCard *card, const Schema *data);

#endif
