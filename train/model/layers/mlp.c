/* A multi-layer perceptron: the baseline that looks at no edges. */
#include "train/model/layers/layer.h"

static void declare(Module module, Layer *layer) {
    declare_linear(module, layer, &layer->own[layer->own_count++], "weight",
                   module.model->spec.no_bias ? NULL : "bias");
}

const LayerType mlp_layer = {
    .order = ORDER_DENSE,
    .declare = declare,
    .forward = linear_layer_forward,
    .backward = linear_layer_backward,
};
