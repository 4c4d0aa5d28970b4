/* A layer's result is activated and dropped out as it is stored. Going back, the gradient passes
 * through those same steps as it is stored, often over the activations that it no longer needs. So
 * each layer receives the gradient of its sums. */
#include "train/network.h"

static Dropout dropout_at(const Network *network, int site, double rate) {
    return dropout_make(rate, random_at(network->dropout_key, site), network->plan->nodes);
}

static Finish output_finish(const Network *network, int k) {
    const Model *model = network->plan->model;
    if (k == model->layer_count - 1)
        return PLAIN_FINISH;
    return (Finish){.activation = (Activation)model->spec.activation,
                    .dropout = dropout_at(network, k + 1, network->dropout)};
}

/* Appends the terms of a layer's own rows, and returns the new count. */
static int add_own_terms(Term *terms, int count, const Layer *layer, const Stage *stage) {
    for (int i = 0; i < layer->own_count; i++)
        terms[count++] = (Term){tensor_rows(stage->input, 0, stage->targets),
                                layer->own[i].weight.value, layer->own[i].bias.value};
    return count;
}

static Tensor transform_then_aggregate(const Network *network, const Layer *layer,
                                       const Stage *stage, Finish finish) {
    Engine *engine = network->engine;
    Tensor transformed = engine_take(engine, stage->sources, layer->out);
    Term terms[MAX_TERMS] = {{stage->input, layer->neighbours.weight.value, NO_TENSOR}};
    ops_linear(&engine->device, transformed, terms, 1, NULL);

    Tensor out = engine_take(engine, stage->targets, layer->out);
    if (layer->own_count > 0) {
        ops_linear(&engine->device, out, terms, add_own_terms(terms, 0, layer, stage), NULL);
        finish.addend = out;
    }
    finish.bias = layer->neighbours.bias.value;
    aggregate_forward(engine, out, stage->block, transformed, &finish,
                      (HaloCache){stage->stale_rows, network->reuse_halos});
    engine_give(engine, transformed);
    return out;
}

static Tensor aggregate_then_transform(const Network *network, const Layer *layer, Stage *stage,
                                       Finish finish) {
    Engine *engine = network->engine;
    if (stage->order == ORDER_CONSTANT) {
        stage->aggregated = network->plan->aggregated_features;
    } else {
        stage->aggregated = engine_take(engine, stage->targets, layer->in);
        aggregate_forward(engine, stage->aggregated, stage->block, stage->input, NULL,
                          (HaloCache){stage->stale_rows, network->reuse_halos});
    }
    Tensor out = engine_take(engine, stage->targets, layer->out);
    Term terms[MAX_TERMS] = {
        {stage->aggregated, layer->neighbours.weight.value, layer->neighbours.bias.value}};
    ops_linear(&engine->device, out, terms, add_own_terms(terms, 1, layer, stage), &finish);
    return out;
}

Tensor network_forward(const Network *network) {
    Engine *engine = network->engine;
    const Plan *plan = network->plan;
    Tensor rows = plan->features;
    if (network->input_dropout > 0) {
        Finish drop = PLAIN_FINISH;
        drop.dropout = dropout_at(network, 0, network->input_dropout);
        rows = engine_take(engine, rows.rows, rows.columns);
        ops_map(&engine->device, rows, plan->features, &drop);
    }
    for (int k = 0; k < plan->model->layer_count; k++) {
        const Layer *layer = &plan->model->layers[k];
        Stage *stage = &plan->stages[k];
        stage->input = rows;
        rows = stage->order == ORDER_TRANSFORM_FIRST
                   ? transform_then_aggregate(network, layer, stage, output_finish(network, k))
                   : aggregate_then_transform(network, layer, stage, output_finish(network, k));
        if (!network->training) {
            engine_give(engine, stage->input);
            engine_give(engine, stage->aggregated);
        }
    }
    return rows;
}

static GradientTerm gradient_term(const Projection *projection, Tensor gradient) {
    return (GradientTerm){gradient, projection->weight.value, projection->weight.gradient};
}

static int add_own_gradient_terms(GradientTerm *terms, int count, const Layer *layer,
                                  Tensor gradient) {
    for (int i = 0; i < layer->own_count; i++)
        terms[count++] = gradient_term(&layer->own[i], gradient);
    return count;
}

/* All of a layer's biases have the same gradient. */
static void bias_gradients(const Device *device, const Layer *layer, Tensor gradient) {
    Tensor sum = NO_TENSOR;
    for (int i = 0; i <= layer->own_count; i++) {
        Tensor out = (i < layer->own_count ? &layer->own[i] : &layer->neighbours)->bias.gradient;
        if (!tensor_present(out))
            continue;
        if (tensor_present(sum))
            ops_map(device, out, sum, NULL);
        else
            ops_column_sum(device, out, gradient);
        sum = out;
    }
}

/* `gate` is NULL for the first layer, which passes no gradient on. */
static Tensor undo_transform_first(Engine *engine, const Layer *layer, const Stage *stage,
                                   Tensor gradient, const Finish *gate) {
    Tensor spread = engine_take(engine, stage->sources, layer->out);
    aggregate_backward(engine, spread, stage->block, gradient, NULL);
    GradientTerm terms[MAX_TERMS] = {gradient_term(&layer->neighbours, spread)};
    Tensor out = gate != NULL ? stage->input : NO_TENSOR;
    ops_linear_backward(&engine->device, out, stage->input, terms,
                        add_own_gradient_terms(terms, 1, layer, gradient), gate);
    engine_give(engine, spread);
    engine_give(engine, gradient);
    if (gate == NULL)
        engine_give(engine, stage->input);
    return out;
}

static Tensor undo_aggregate_first(Engine *engine, const Layer *layer, const Stage *stage,
                                   Tensor gradient, const Finish *gate) {
    GradientTerm terms[MAX_TERMS] = {gradient_term(&layer->neighbours, gradient)};
    ops_linear_backward(&engine->device, gate != NULL ? stage->aggregated : NO_TENSOR,
                        stage->aggregated, terms, 1, NULL);
    Tensor out = gate != NULL ? engine_take(engine, stage->sources, layer->in) : NO_TENSOR;
    Tensor own = NO_TENSOR;
    if (layer->own_count > 0) {
        own = gate != NULL ? tensor_rows(out, 0, stage->targets) : NO_TENSOR;
        ops_linear_backward(&engine->device, own, tensor_rows(stage->input, 0, stage->targets),
                            terms, add_own_gradient_terms(terms, 0, layer, gradient), NULL);
    }
    engine_give(engine, gradient);
    if (gate != NULL) {
        Finish finish = *gate;
        finish.addend = own;
        aggregate_backward(engine, out, stage->block, stage->aggregated, &finish);
    }
    engine_give(engine, stage->aggregated);
    engine_give(engine, stage->input);
    return out;
}

void network_backward(const Network *network, Tensor gradient) {
    Engine *engine = network->engine;
    const Plan *plan = network->plan;
    for (int k = plan->model->layer_count - 1; k >= 0; k--) {
        const Layer *layer = &plan->model->layers[k];
        const Stage *stage = &plan->stages[k];
        Finish through = output_finish(network, k - 1);
        through.gate = stage->input;
        const Finish *gate = k > 0 ? &through : NULL;
        bias_gradients(&engine->device, layer, gradient);
        gradient = stage->order == ORDER_TRANSFORM_FIRST
                       ? undo_transform_first(engine, layer, stage, gradient, gate)
                       : undo_aggregate_first(engine, layer, stage, gradient, gate);
    }
}
