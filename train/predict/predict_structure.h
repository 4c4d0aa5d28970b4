/* The features of --structure, and the means of the edges', for the graph of a prediction. */
#ifndef TRAIN_PREDICT_PREDICT_STRUCTURE_H
#define TRAIN_PREDICT_PREDICT_STRUCTURE_H

#include "train/predict/predict.h"

typedef struct {
    Schema trained; /* a view of the model's schema that counts these features */
    float *rows;
    EdgeMeans edge_means; /* from predict_match */
} PredictedStructure;

/* Adds them to the graph, if the model has any, after predict_match. Refuses a graph on which they
 * would mean nothing. Free the structure whatever the result. Collective, with the same status on
 * every rank. */
MUST_CHECK Status predict_structure_add(PredictedStructure *added, Engine *engine,
                                        const PredictRequest *request, RankGraph *graph);
/* Takes them from the graph again, which must come before it is freed. Accepts zeroed ones. */
void predict_structure_free(PredictedStructure *added, RankGraph *graph);

#endif
