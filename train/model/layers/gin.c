/* GIN, as PyG's GINConv over Sequential(Linear, ReLU, Linear), with an eps of 0. Up to its ReLU it
 * is a linear layer, whose block adds each node's own row. layer->neighbours has the first weight
 * and the second bias, which is the one that a norm follows. */
#include "train/model/layers/layer.h"

#include <math.h>

typedef struct {
    Parameter first_bias, second_weight, eps;
} GinParameters;

enum { INNER_ROWS }; /* saved.extra */

static void declare(Module module, Layer *layer) {
    const ModelSpec *spec = &module.model->spec;
    GinParameters *gin = layer->state;
    double bound = 1 / sqrt((double)layer->in), inner_bound = 1 / sqrt((double)spec->hidden);
    declare_parameter(module, &layer->neighbours.weight, "nn.0.weight",
                      H5_MATRIX(spec->hidden, layer->in), bound);
    declare_parameter(module, &gin->second_weight, "nn.2.weight",
                      H5_MATRIX(layer->out, spec->hidden), inner_bound);
    if (spec->no_bias)
        return;
    declare_parameter(module, &gin->first_bias, "nn.0.bias", H5_VECTOR(spec->hidden), bound);
    declare_parameter(module, &layer->neighbours.bias, "nn.2.bias", H5_VECTOR(layer->out),
                      inner_bound);
}

static void declare_eps(Module module, Layer *layer) {
    GinParameters *gin = layer->state;
    declare_parameter(module, &gin->eps, "eps", H5_VECTOR(1), 0)->is_fixed = true;
}

static const GinParameters *parameters_of(const LayerPass *pass) {
    return pass->layer->state;
}

static Tensor make_inner_rows(const LayerPass *pass) {
    Layer layer = {.in = pass->layer->in,
                   .out = pass->layer->neighbours.weight.value.rows,
                   .neighbours = {pass->layer->neighbours.weight, parameters_of(pass)->first_bias}};
    LayerPass first = *pass;
    first.layer = &layer;
    first.out_type = pass->engine->rows_type;
    first.fusion = NULL;
    Tensor output = pass->stage->output;
    pass->stage->output = NO_TENSOR;
    Tensor rows = linear_layer_forward(&first, (Epilogue){.activation = ACTIVATION_RELU});
    pass->stage->output = output;
    return rows;
}

static Tensor gin_forward(const LayerPass *pass, Epilogue epilogue) {
    Tensor inner = pass->stage->saved.extra[INNER_ROWS] = make_inner_rows(pass);
    return linear_layer_end_with_rows(pass, inner, parameters_of(pass)->second_weight.value,
                                      epilogue);
}

/* Returns the gradient from before the ReLU, in the place of the inner rows. */
static Tensor undo_second_product(const LayerPass *pass, Tensor gradient) {
    Engine *engine = pass->engine;
    const GinParameters *gin = parameters_of(pass);
    Tensor inner = pass->stage->saved.extra[INNER_ROWS];
    NormEpilogue bias_sums = {.moments = gin->first_bias.gradient, .scale = 1};
    Epilogue gate = {.activation = ACTIVATION_RELU,
                     .gate = inner,
                     .norm = tensor_present(bias_sums.moments) ? &bias_sums : NULL};
    bool in_place = ops_linear_may_overwrite_gate(&engine->device, &gate);
    Tensor out = in_place ? inner : engine_take(engine, inner.rows, inner.columns);
    GradientTerm term = {gradient, gin->second_weight.value, gin->second_weight.gradient,
                         pass->bias_gradient};
    ops_linear_backward(&engine->device, out, inner, &term, 1, &gate);
    if (!in_place)
        engine_give(engine, inner);
    return out;
}

static Tensor gin_backward(const LayerPass *pass, Tensor gradient, const Epilogue *gate) {
    Tensor of_inner = undo_second_product(pass, gradient);
    if (pass->layer->own_count == 0) {
        engine_give(pass->engine, gradient);
        gradient = of_inner;
    }
    LayerPass first = *pass;
    first.bias_gradient = NO_TENSOR;
    return linear_layer_undo_terms(&first, of_inner, gradient, gate);
}

const LayerType gin_layer = {
    .aggregation = {.uses_edges = true, .adds_own_row = true},
    .order = ORDER_AGGREGATE_FIRST,
    .cost = linear_layer_cost,
    .has_inner_rows = true,
    .declare = declare,
    .declare_buffers = declare_eps,
    .state_size = sizeof(GinParameters),
    .forward = gin_forward,
    .backward = gin_backward,
};
