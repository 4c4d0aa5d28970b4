/* Runs a trained model on the nodes of a graph. */
#ifndef TRAIN_PREDICT_PREDICT_H
#define TRAIN_PREDICT_PREDICT_H

#include "data/import/import.h"
#include "data/predictions/predictions.h"
#include "train/engine/engine.h"
#include "train/model/model_file.h"

/* After the values of Split, in NodeChoice.splits. */
enum { CHOICE_UNLABELLED = SPLIT_COUNT };

enum { NOT_SORTED = -1 };

/* Each of these that is given narrows the nodes down. */
typedef struct {
    TextValues lists;        /* FILE or TYPE=FILE */
    const char *list_column; /* or NULL */
    unsigned splits;         /* a bit for each */
    TextValues types;
} NodeChoice;

typedef struct {
    const char *parts_path, *data_name; /* the set, and the input as the user gave it */
    H5File *feature_file;               /* of the set, or NULL */
    const char *model_path;
    ModelCard *card;             /* read from there; its scaling is fitted to the data's columns */
    const ImportOptions *import; /* also says how lists of nodes are read */
    bool on_host;                /* keeps features and activations there */
    NodeChoice choice;
    PredictionFormat format;
    int64_t top_k, limit; /* or 0 */
    int32_t sort_class;   /* or NOT_SORTED */
    bool embeddings, raw_text;
} PredictRequest;

typedef struct Predictor Predictor;

/* Loads graph and model, after which only predictor_add reads the set. The request outlives the
 * predictor, which is to be freed whatever the result. Collective, with the same status on every
 * rank. */
MUST_CHECK Status predictor_new(Engine *engine, const PredictRequest *request,
                                Predictor **predictor);
/* Averages in the probabilities and thresholds of one more model, with the same classes. It reads
 * the set anew, and only one model is in memory at a time. The request differs from the first in
 * its model alone, and asks for no embeddings. Collective likewise. */
MUST_CHECK Status predictor_add(Predictor *predictor, const PredictRequest *request);
/* Computes the rows, and rank 0 writes the file. Collective likewise. */
MUST_CHECK Status predictor_write(Predictor *predictor, const char *path);
/* Accepts NULL. */
void predictor_free(Predictor *predictor);

#endif
