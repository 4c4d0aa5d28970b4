/* R-GCN. The means are taken into the pairs of a target and a relation. Each relation's pairs then
 * take one dense product, and each target adds up its pairs. */
#include "train/layer.h"

static bool has_bases(const LayerPass *pass) {
    return tensor_present(pass->layer->relations.bases.value);
}

/* Like the weights of all relations. */
static Tensor take_weights(const LayerPass *pass) {
    return engine_take_shape(pass->engine, tensor_packed(TYPE_F32, pass->plan->model->relations,
                                                         pass->layer->out * pass->layer->in));
}

static Tensor mix_weights(const LayerPass *pass) {
    const RelationParameters *parameters = &pass->layer->relations;
    if (!has_bases(pass))
        return parameters->weights.value;
    Tensor weights = take_weights(pass);
    Term term = {parameters->mixtures.value, parameters->bases.value, NO_TENSOR};
    ops_linear(&pass->engine->device, weights, &term, 1, NULL);
    return weights;
}

static Tensor weight_of(const LayerPass *pass, Tensor weights, int32_t relation) {
    Tensor weight = tensor_packed(TYPE_F32, pass->layer->out, pass->layer->in);
    weight.data = tensor_address(weights, relation, 0);
    return weight;
}

static Tensor pairs_of(const LayerPass *pass, Tensor rows, int32_t relation) {
    const int64_t *starts = pass->stage->block->relation_starts + relation;
    return tensor_rows(rows, starts[0], starts[1] - starts[0]);
}

Tensor rgcn_layer_forward(const LayerPass *pass, Finish finish) {
    Engine *engine = pass->engine;
    Kept *kept = &pass->stage->kept;
    linear_layer_aggregate(pass);
    kept->weights = mix_weights(pass);
    Tensor products = engine_take(engine, kept->aggregated.rows, pass->layer->out);
    for (int32_t relation = 0; relation < pass->plan->model->relations; relation++) {
        Term term = {pairs_of(pass, kept->aggregated, relation),
                     weight_of(pass, kept->weights, relation), NO_TENSOR};
        ops_linear(&engine->device, pairs_of(pass, products, relation), &term, 1, NULL);
    }
    if (!pass->training) {
        engine_give(engine, kept->aggregated);
        engine_give(engine, kept->weights);
    }
    Tensor out = finish.addend = layer_take_output(pass);
    Term terms[MAX_TERMS];
    ops_linear(&engine->device, out, terms, linear_layer_own_terms(pass, terms, 0), NULL);
    ops_spmm(&engine->device, out, &pass->stage->block->combine.forward, products, &finish,
             (Poll){0});
    engine_give(engine, products);
    return out;
}

Tensor rgcn_layer_backward(const LayerPass *pass, Tensor gradient, const Finish *gate) {
    Engine *engine = pass->engine;
    const Kept *kept = &pass->stage->kept;
    const RelationParameters *parameters = &pass->layer->relations;
    Tensor of_products = engine_take(engine, kept->aggregated.rows, pass->layer->out);
    ops_spmm(&engine->device, of_products, &pass->stage->block->combine.backward, gradient, NULL,
             engine_poll(engine));
    Tensor of_weights = has_bases(pass) ? take_weights(pass) : parameters->weights.gradient;
    for (int32_t relation = 0; relation < pass->plan->model->relations; relation++) {
        Tensor means = pairs_of(pass, kept->aggregated, relation);
        GradientTerm term = {pairs_of(pass, of_products, relation),
                             weight_of(pass, kept->weights, relation),
                             weight_of(pass, of_weights, relation)};
        ops_linear_backward(&engine->device, gate != NULL ? means : NO_TENSOR, means, &term, 1,
                            NULL);
    }
    if (has_bases(pass)) {
        GradientTerm term = {of_weights, parameters->bases.value, parameters->bases.gradient};
        ops_linear_backward(&engine->device, parameters->mixtures.gradient,
                            parameters->mixtures.value, &term, 1, NULL);
    }
    engine_give(engine, of_weights);
    engine_give(engine, of_products);
    engine_give(engine, kept->weights);
    return linear_layer_undo_aggregation(pass, gradient, gate);
}
