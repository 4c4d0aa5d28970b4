/* torch.nn.Linear, for the layers before and after the graph layers. */
#include "train/model/layers/layer.h"

static void declare(Module module, Layer *layer) {
    declare_linear(module, layer, &layer->own[layer->own_count++], "weight", "bias");
}

const LayerType dense_layer = {
    .order = ORDER_DENSE,
    .declare = declare,
    .forward = linear_layer_forward,
    .backward = linear_layer_backward,
};
