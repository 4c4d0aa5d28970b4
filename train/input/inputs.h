/* The first layer's input, where it is put together anew in each pass: from features of several
 * widths, from embeddings, or for a batch. A rank keeps tables with the rows of its own nodes. */
#ifndef TRAIN_INPUT_INPUTS_H
#define TRAIN_INPUT_INPUTS_H

#include "train/input/embeddings.h"
#include "train/input/features.h"
#include "train/plan/plan.h"

typedef enum { FEATURES_ON_DEVICE, FEATURES_ON_HOST } FeaturePlace;
extern const char *const FEATURE_PLACE_NAMES[]; /* ends with NULL */

typedef struct {
    int64_t width;
    InputTables stored;
    Embeddings embeddings; /* zeroed where there are none */
} Inputs;

typedef struct {
    bool trains;
    bool on_host;       /* the tables stay in the host's memory */
    double cache_share; /* of the rows of features */
    /* Of the data that the model is for. The graph may lack some of its node types, and number the
     * others differently. */
    const Schema *trained;
} InputRequest;

/* Reads the features, and leaves the embeddings unset. Needs the shard's edges. Collective. Free
 * the inputs whatever the result. */
MUST_CHECK Status inputs_open(Inputs *inputs, const Engine *engine, const Stack *stack,
                              const RankGraph *graph, const Scaling *scaling,
                              const InputRequest *request);
/* Accepts zeroed inputs. */
void inputs_free(Inputs *inputs, const Device *device);

/* After plan_build, and for a lender first. The shard's edges may be gone by now. Collective. */
MUST_CHECK Status plan_load_features(Plan *plan, Engine *engine, const RankGraph *graph,
                                     const Scaling *scaling);
/* Or this, for a plan without `constant_input`. The inputs outlive the plan. Local. */
void plan_take_inputs(Plan *plan, const Device *device, const Inputs *inputs);

#endif
