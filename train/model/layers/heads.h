/* What the layers with attention share. Their heads lie side by side, and the last layer averages
 * them. Such a layer's state starts with its Heads. */
#ifndef TRAIN_MODEL_LAYERS_HEADS_H
#define TRAIN_MODEL_LAYERS_HEADS_H

#include "train/model/layers/layer.h"

typedef struct {
    int64_t count, width;
    /* Constant weights, where several heads are averaged: [out, count * out] and its transpose. */
    Tensor average, spread;
} Heads;

static inline const Heads *heads_of(const LayerPass *pass) {
    return pass->layer->state;
}

/* The start of a type's `declare`. Returns the layer's heads. */
const Heads *heads_choose(Module module, Layer *layer);
/* A vector for each head, as PyG's att_src. */
void heads_declare_vector(Module module, const Layer *layer, Parameter *vector, const char *leaf);
/* A type's make_constants and free_constants. */
void heads_make_averaging(Layer *layer, const Device *device);
void heads_free_averaging(Layer *layer, const Device *device);

/* F32 [rows, fields * the heads] */
Tensor heads_take_floats(const LayerPass *pass, int64_t rows, int64_t fields);

/* A forward call fills this tensor, through that epilogue, and returns what heads_end_forward makes
 * of it. Both are given the call's own epilogue, and add the bias. */
Tensor heads_take_output(const LayerPass *pass);
Epilogue heads_epilogue(const LayerPass *pass, Epilogue epilogue);
Tensor heads_end_forward(const LayerPass *pass, Tensor heads, Epilogue epilogue);

/* The gradient of the heads side by side, from that of the layer's sums. Give it back too: where it
 * is the same tensor, that does nothing. */
Tensor heads_spread_gradient(const LayerPass *pass, Tensor gradient);

#endif
