/* GATv2, as PyG's GATv2Conv. layer->neighbours has the weight of lin_l, and the layer's own bias.
 */
#include "train/model/layers/gat.h"

#include <math.h>

#include "base/numbers.h"

typedef struct {
    GatParameters attention;
    Parameter source_bias;
    Projection target;
} V2Parameters;

static void declare(Module module, Layer *layer) {
    V2Parameters *own = layer->state;
    const Heads *heads = heads_choose(module, layer);
    int64_t all = heads->count * heads->width;
    H5Shape shape = H5_MATRIX(all, layer->in);
    double bound = glorot_bound(all, layer->in), bias_bound = 1 / sqrt((double)layer->in);
    declare_parameter(module, &layer->neighbours.weight, "lin_l.weight", shape, bound);
    declare_parameter(module, &own->target.weight, "lin_r.weight", shape, bound);
    heads_declare_vector(module, layer, &own->attention.source_vector, "att");
    if (layer->edge_features > 0)
        gat_declare_edge_weight(module, layer);
    if (module.model->spec.no_bias)
        return;
    declare_parameter(module, &own->source_bias, "lin_l.bias", H5_VECTOR(all), bias_bound);
    declare_parameter(module, &own->target.bias, "lin_r.bias", H5_VECTOR(all), bias_bound);
    declare_parameter(module, &layer->neighbours.bias, "bias", H5_VECTOR(layer->out), 0);
}

static void transform(const LayerPass *pass) {
    const V2Parameters *own = pass->layer->state;
    Tensor weight = pass->layer->neighbours.weight.value;
    SavedTensors *saved = &pass->stage->saved;
    saved->transformed = engine_take(pass->engine, pass->stage->sources, weight.rows);
    linear_layer_multiply(pass, saved->transformed, weight, own->source_bias.value, PLAIN_EPILOGUE);
    saved->target_rows = engine_take(pass->engine, pass->stage->targets, weight.rows);
    linear_layer_multiply(pass, saved->target_rows, own->target.weight.value,
                          own->target.bias.value, PLAIN_EPILOGUE);
}

static Tensor gatv2_forward(const LayerPass *pass, Epilogue epilogue) {
    transform(pass);
    Epilogue of_heads = heads_epilogue(pass, epilogue);
    Tensor heads = heads_take_output(pass);
    gat_attend(pass, heads, &of_heads);
    if (!pass->training) {
        gat_give_attention(pass);
        engine_give(pass->engine, pass->stage->saved.transformed);
        engine_give(pass->engine, pass->stage->saved.target_rows);
    }
    return heads_end_forward(pass, heads, epilogue);
}

static Tensor gatv2_backward(const LayerPass *pass, Tensor gradient, const Epilogue *gate) {
    const V2Parameters *own = pass->layer->state;
    const Parameter *source = &pass->layer->neighbours.weight, *target = &own->target.weight;
    const SavedTensors *saved = &pass->stage->saved;
    ops_zero(&pass->engine->device, own->attention.source_vector.gradient);
    ops_zero(&pass->engine->device, own->attention.edge_weight.gradient);
    Tensor of_heads = heads_spread_gradient(pass, gradient);
    gat_undo_attention(pass, of_heads, NO_TENSOR);
    engine_give(pass->engine, of_heads);
    gat_give_attention(pass);
    GradientTerm terms[] = {
        {saved->transformed, source->value, source->gradient, own->source_bias.gradient},
        {saved->target_rows, target->value, target->gradient, own->target.bias.gradient}};
    return linear_layer_undo_several_products(pass, terms, COUNT_OF(terms), gradient, gate);
}

const LayerType gatv2_layer = {
    .options = GAT_OPTIONS,
    .aggregation = {.uses_edges = true,
                    .adds_loops = true,
                    .per_edge = true,
                    .uses_edge_features = true},
    .order = ORDER_TRANSFORM_FIRST,
    .declare = declare,
    .state_size = sizeof(V2Parameters),
    .make_constants = heads_make_averaging,
    .free_constants = heads_free_averaging,
    .transform = transform,
    .forward = gatv2_forward,
    .backward = gatv2_backward,
};
