/* Runs a trained model on every node of a graph. */
#ifndef TRAIN_PREDICT_H
#define TRAIN_PREDICT_H

#include "data/predictions.h"
#include "train/engine.h"
#include "train/model_file.h"

typedef struct {
    const char *parts_path, *data_name; /* the set, and the input as the user gave it */
    const char *model_path;
    ModelCard *card; /* read from there; its scaling is fitted to the data's columns */
    bool on_host;    /* keeps features and activations there */
} PredictRequest;

typedef struct Predictor Predictor;

/* Computes the logits, after which the set is not read again. The request outlives the predictor,
 * which is to be freed whatever the result. Collective, with the same status on every rank. */
MUST_CHECK Status predictor_new(Engine *engine, const PredictRequest *request,
                                Predictor **predictor);
/* Rank 0 writes the file. Collective likewise. */
MUST_CHECK Status predictor_write(const Predictor *predictor, const char *path,
                                  PredictionFormat format);
/* Accepts NULL. */
void predictor_free(Predictor *predictor);

#endif
