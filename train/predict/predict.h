/* Runs a trained model on the nodes of a graph. */
#ifndef TRAIN_PREDICT_PREDICT_H
#define TRAIN_PREDICT_PREDICT_H

#include "data/import/import.h"
#include "data/predictions/predictions.h"
#include "train/engine/engine.h"
#include "train/model/model_file.h"

/* After the values of Split, in NodeChoice.splits. */
enum { CHOICE_UNLABELLED = SPLIT_COUNT };

/* Each of these that is given narrows the nodes down. */
typedef struct {
    TextValues lists;        /* FILE or TYPE=FILE */
    const char *list_column; /* or NULL */
    unsigned splits;         /* a bit for each */
    TextValues types;
} NodeChoice;

typedef struct {
    const char *parts_path, *data_name; /* the set, and the input as the user gave it */
    const char *model_path;
    ModelCard *card;             /* read from there; its scaling is fitted to the data's columns */
    const ImportOptions *import; /* also says how lists of nodes are read */
    bool on_host;                /* keeps features and activations there */
    NodeChoice choice;
    PredictionFormat format;
    int64_t top_k; /* or 0 */
    bool embeddings, raw_text;
} PredictRequest;

typedef struct Predictor Predictor;

/* Loads graph and model, after which the set is not read again. The request outlives the predictor,
 * which is to be freed whatever the result. Collective, with the same status on every rank. */
MUST_CHECK Status predictor_new(Engine *engine, const PredictRequest *request,
                                Predictor **predictor);
/* Computes the rows, and rank 0 writes the file. Collective likewise. */
MUST_CHECK Status predictor_write(Predictor *predictor, const char *path);
/* Accepts NULL. */
void predictor_free(Predictor *predictor);

#endif
