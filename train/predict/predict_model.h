/* One trained model, made ready for a graph, and its passes. Calls are collective, with the same
 * status on every rank, apart from the last. */
#ifndef TRAIN_PREDICT_PREDICT_MODEL_H
#define TRAIN_PREDICT_PREDICT_MODEL_H

#include "train/input/inputs.h"
#include "train/predict/predict_labels.h"
#include "train/predict/predict_rows.h"
#include "train/predict/predict_structure.h"

/* Must stay where it was opened. */
typedef struct {
    Engine *engine;
    const PredictRequest *request;
    RankGraph graph; /* fitted to the model */
    PredictedStructure structure;
    Model model;
    const bool *wanted; /* [the shard's nodes] */
    Plan plan;
    Inputs inputs;
    PredictLabels labels;
} LoadedModel;

/* Reads the graph and the model. The request outlives it. Free it whatever the result. */
MUST_CHECK Status loaded_model_open(LoadedModel *loaded, Engine *engine,
                                    const PredictRequest *request);
/* Reads the features, after which the set is not read again. `wanted` outlives the model. */
MUST_CHECK Status loaded_model_prepare(LoadedModel *loaded, const bool *wanted);

/* Hands `use` the outputs of all wanted nodes, which last until it returns. It must give the same
 * status on every rank. */
typedef Status OutputUse(void *context, const OutputRows *outputs);
MUST_CHECK Status loaded_model_run(LoadedModel *loaded, OutputUse *use, void *context);
/* Or keeps them on the host. Free them whatever the result. */
MUST_CHECK Status loaded_model_keep(LoadedModel *loaded, OutputRows *kept);

/* Frees all but the graph's nodes. Accepts a zeroed model, as does the next. */
void loaded_model_unload(LoadedModel *loaded);
void loaded_model_free(LoadedModel *loaded);

#endif
