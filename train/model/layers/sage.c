/* GraphSAGE, as PyG's SAGEConv: the mean of the neighbours and the node itself, a weight each. */
#include "train/model/layers/layer.h"

static void declare(Module module, Layer *layer) {
    declare_linear(module, layer, &layer->neighbours, "lin_l.weight",
                   module.model->spec.no_bias ? NULL : "lin_l.bias");
    declare_linear(module, layer, &layer->own[layer->own_count++], "lin_r.weight", NULL);
}

const LayerType sage_layer = {
    .options = (const char *const[]){"self-loops", NULL},
    .aggregation = {.uses_edges = true, .norm = EDGE_NORM_MEAN},
    .order = ORDER_AGGREGATE_FIRST,
    .cost = linear_layer_cost,
    .declare = declare,
    .forward = linear_layer_forward,
    .backward = linear_layer_backward,
};
