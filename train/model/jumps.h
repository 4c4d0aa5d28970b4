/* Jumping knowledge: a dense layer, the head, reads the joined outputs of all graph layers. Its
 * targets are the first rows of each of those. Nothing here is collective. */
#ifndef TRAIN_MODEL_JUMPS_H
#define TRAIN_MODEL_JUMPS_H

#include "train/model/model.h"
#include "train/plan/plan.h"

/* Whether layer k is the head, and whether the head reads layer k. */
static inline bool jumps_lead_to(const Model *model, int k) {
    return model->spec.jk != JK_NONE && k == model->stack.graph_end;
}

static inline bool jumps_leave(const Model *model, int k) {
    return model->spec.jk != JK_NONE && k >= model_graph_start(&model->spec) &&
           k < model->stack.graph_end;
}

/* Of the head's input. */
Tensor jumps_shape(const Plan *plan, ElementType type);
/* Takes in the output of layer k. The layers come in their order. */
void jumps_add(const Jumps *jumps, const Device *device, const Model *model, int k, Tensor output);

/* The rest is for inside a pass, and works on the plan's own jumps. */

/* As jumps_add, and first takes the tensors. The head's passes give back the joined rows. */
void jumps_forward(Plan *plan, Engine *engine, int k, Tensor output, bool training);
/* Once the joined rows are their gradient: gate(the head's share of the gradient of layer k's
 * output), for the head's targets. `gate` is for all of that output, and is not needed afterwards.
 * The layers come in reverse. */
Tensor jumps_take_share(Plan *plan, Engine *engine, int k, const Epilogue *gate);
/* Adds that share to the leading rows of `gradient`, or else to zeros, and gives it back. */
void jumps_add_share(Plan *plan, Engine *engine, int k, Tensor share, Tensor gradient, bool adds);

#endif
