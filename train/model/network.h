/* The forward and backward pass of a model over a plan. Collective; both belong inside a pass. */
#ifndef TRAIN_MODEL_NETWORK_H
#define TRAIN_MODEL_NETWORK_H

#include "train/model/model.h"
#include "train/model/recomputation.h"
#include "train/plan/plan.h"

typedef struct {
    double input, hidden, attention;
    double edges; /* the plan or the batch drops these, before the network runs */
} DropoutRates;

/* For inference, all but the first three fields stay zero. */
typedef struct {
    Engine *engine;
    Plan *plan;
    Tensor *last_input; /* or NULL; gets the last layer's input, allocated here like the logits */
    bool training;      /* keep what the backward pass needs */
    DropoutRates rates;
    uint64_t dropout_key; /* of this step */
    bool reuse_rows, reuse_gradients;
    DriftRule drift;           /* for --stale auto, which restarts where nothing may be reused */
    Quantisation quantisation; /* its key is this step's on this rank */
    bool repeated;             /* this step has run before */
    Recomputation recomputation;
} Network;

/* Returns the logits, F32 [plan_outputs, classes], allocated here from the workspace. */
Tensor network_forward(const Network *network);
/* From the logits' gradient, which it gives back, to the model's gradients. Starts their
 * sums over the ranks, with that of the loss, which engine_reduce_finish ends. Where the model
 * learns its input, returns the gradient of that allocated here. */
Tensor network_backward(const Network *network, Tensor gradient);

#endif
