/* The first layer's input, where it is put together anew in each pass: from features of several
 * widths, from embeddings, or for a batch. A rank keeps tables with the rows of its own nodes. */
#ifndef TRAIN_INPUT_INPUTS_H
#define TRAIN_INPUT_INPUTS_H

#include "train/input/edge_input.h"
#include "train/input/embeddings.h"
#include "train/input/features.h"
#include "train/plan/plan.h"

typedef enum { FEATURES_ON_DEVICE, FEATURES_ON_HOST } FeaturePlace;
extern const char *const FEATURE_PLACE_NAMES[]; /* ends with NULL */

typedef struct {
    int64_t width; /* of the embeddings and projections, and so without the stack's mean_columns */
    InputTables stored;
    Embeddings embeddings; /* zeroed where there are none */
} Inputs;

typedef struct {
    bool trains;
    bool dense;         /* projections get dense rows, even of features that are mostly zero */
    bool on_host;       /* the tables stay in the host's memory */
    double cache_share; /* of the rows of features */
    /* Of the data that the model is for. The graph may lack some of its node types, and number the
     * others differently. */
    const Schema *trained;
    EdgeMeans means;     /* for the stack's mean_columns; copied */
    bool has_step_means; /* means.of_seen, which a counted graph cannot show */
} InputRequest;

/* What a first layer would do with dense features. */
typedef struct {
    bool constant_input, stale; /* as in a PlanRequest */
    bool quantises;             /* its halo rows */
} DenseUse;

typedef struct {
    const LayerShape *shape;
    int64_t relations, nodes, edges;
} FirstLayer;

/* Whether the layer takes sparse rows where the features suit that, with these entries besides
 * their own. */
bool input_may_be_sparse(const FirstLayer *first, DenseUse use, int64_t *further_entries);
/* Settles whether a plain input is sparse, alike on any number of ranks. The scaling is as in
 * features_stay_sparse. Local. */
void stack_choose_input(Stack *stack, const RankGraph *graph, const Scaling *scaling, DenseUse use);
/* Whether plans hold their features themselves, and need no Inputs. */
static inline bool stack_input_is_tensor(const Stack *stack) {
    return stack->projections == NULL && !stack->has_sparse_input;
}

/* Reads the features, and leaves the embeddings unset. Needs the shard's edges. Collective. Free
 * the inputs whatever the result. */
MUST_CHECK Status inputs_open(Inputs *inputs, const Engine *engine, const Stack *stack,
                              const RankGraph *graph, const Scaling *scaling,
                              const InputRequest *request);
/* Accepts zeroed inputs. */
void inputs_free(Inputs *inputs, const Device *device);

/* For an input that is a tensor: after plan_build, and for a lender first. The shard's edges may be
 * gone by now. Collective. */
MUST_CHECK Status plan_load_features(Plan *plan, Engine *engine, const RankGraph *graph,
                                     const Scaling *scaling);
/* Or this, for a plan without ORDER_CONSTANT. The inputs outlive the plan. Collective. */
MUST_CHECK Status plan_take_inputs(Plan *plan, const Device *device, const Inputs *inputs);
/* Once all plans have taken their copies of the sparse rows. */
void inputs_free_sparse_rows(Inputs *inputs, const Device *device);

#endif
