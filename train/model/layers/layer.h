/* The forward and backward pass of one layer. All calls are collective, and belong inside a pass.
 *
 * A forward call reads stage->kept.input, leaves in stage->kept what the backward call needs, and
 * returns finish(the layer's sums) allocated here. A backward call takes the gradient of those
 * sums, sets this rank's share of the layer's gradients, and gives back that gradient and all that
 * was kept. It returns gate(the gradient of the input) allocated here, or nothing where `gate` is
 * NULL. */
#ifndef TRAIN_MODEL_LAYERS_LAYER_H
#define TRAIN_MODEL_LAYERS_LAYER_H

#include "train/plan/plan.h"

typedef struct {
    Engine *engine;
    const Plan *plan;
    const Layer *layer;
    Stage *stage;
    bool training;
    HaloMode rows_halo, gradients_halo;
    bool repeated;        /* this step has run before, and left its mark on running statistics */
    ElementType out_type; /* logits are F32 at any precision */
    Dropout attention_dropout;
} LayerPass;

static inline Tensor layer_take_output(const LayerPass *pass) {
    return engine_take_shape(pass->engine,
                             tensor_padded(pass->out_type, pass->stage->targets, pass->layer->out));
}

/* Dense layers, GCN and SAGE: layer_linear.c. */
Tensor linear_layer_forward(const LayerPass *pass, Epilogue epilogue);
Tensor linear_layer_backward(const LayerPass *pass, Tensor gradient, const Epilogue *gate);
/* Appends the terms of a layer's own rows, and returns the new count. */
int linear_layer_own_terms(const LayerPass *pass, Term *terms, int count);
/* The end of a backward call that began with `input * neighbours.weight'`, whose gradient is
 * `of_product`. That may be absent, and is given back too. */
Tensor linear_layer_undo_products(const LayerPass *pass, Tensor of_product, Tensor gradient,
                                  const Epilogue *gate);

/* Sets kept.aggregated, where the layer aggregates first. */
void linear_layer_aggregate(const LayerPass *pass);

/* layer_rgcn.c */
Tensor rgcn_layer_forward(const LayerPass *pass, Epilogue epilogue);
Tensor rgcn_layer_backward(const LayerPass *pass, Tensor gradient, const Epilogue *gate);

/* layer_gat.c */
Tensor gat_layer_forward(const LayerPass *pass, Epilogue epilogue);
Tensor gat_layer_backward(const LayerPass *pass, Tensor gradient, const Epilogue *gate);

/* layer_norm.c: what lies between a layer's sums and its epilogue. Takes over `sums`. */
Tensor norm_forward(const LayerPass *pass, Tensor sums, const Epilogue *epilogue);
/* In place, from the gradient of the norm's result to that of the sums. */
void norm_backward(const LayerPass *pass, Tensor gradient);

#endif
