/* GraphSAGE, as PyG's SAGEConv: the mean, sum or maximum of the neighbours, and the node itself, a
 * weight each. */
#include "train/model/layers/layer.h"

enum { TIES, REMOTE_ROWS }; /* saved.extra */

static void declare(Module module, Layer *layer) {
    declare_linear(module, layer, &layer->neighbours, "lin_l.weight",
                   module.model->spec.no_bias ? NULL : "lin_l.bias");
    declare_linear(module, layer, &layer->own[layer->own_count++], "lin_r.weight", NULL);
}

static Tensor max_forward(const LayerPass *pass, Epilogue epilogue) {
    Engine *engine = pass->engine;
    Stage *stage = pass->stage;
    SavedTensors *saved = &stage->saved;
    if (!pass->training || (stage == pass->plan->stages && !pass->plan->stack->learns_input))
        return linear_layer_forward(pass, epilogue);
    int64_t in = pass->layer->in;
    saved->aggregated = engine_take(engine, stage->targets, in);
    /* A hub's ties may be too many for fp16. */
    saved->extra[TIES] = engine_take_shape(
        engine,
        tensor_padded(type_is_half(engine->rows_type) ? TYPE_BF16 : TYPE_F32, stage->targets, in));
    saved->extra[REMOTE_ROWS] = aggregate_max_forward(engine, saved->aggregated, saved->extra[TIES],
                                                      stage->block, saved->input, pass->rows_halo);
    return linear_layer_end_with_rows(pass, saved->aggregated, pass->layer->neighbours.weight.value,
                                      epilogue);
}

static Tensor max_backward(const LayerPass *pass, Tensor gradient, const Epilogue *gate) {
    if (gate == NULL)
        return linear_layer_backward(pass, gradient, NULL);
    Engine *engine = pass->engine;
    const Stage *stage = pass->stage;
    const SavedTensors *saved = &stage->saved;
    Tensor shares = engine_take(engine, stage->targets, pass->layer->in);
    /* A maximum of 0 comes from sources whose ReLU is shut, unless their rows arrived inexactly. */
    bool skips = gate->activation == ACTIVATION_RELU && !tensor_present(pass->rows_halo.kept) &&
                 pass->rows_halo.quantisation.bits == 0;
    Epilogue skip = layer_skip_zeros(pass, saved->aggregated);
    linear_layer_undo_neighbours(pass, shares, gradient, skips ? &skip : NULL);
    ops_share_maxima(&engine->device, shares, saved->extra[TIES]);
    Maxima maxima = {.values = saved->aggregated};
    if (ops_maxima_backward_uses_ties(&engine->device, shares.type))
        maxima.ties = saved->extra[TIES];
    else
        engine_give(engine, saved->extra[TIES]);

    Tensor out = engine_take(engine, stage->sources, pass->layer->in);
    Epilogue epilogue = *gate;
    epilogue.addend = tensor_rows(out, 0, stage->targets);
    linear_layer_undo_own(pass, epilogue.addend, gradient, gate);
    engine_give(engine, gradient);
    aggregate_max_backward(engine, out, stage->block,
                           (MaxSources){saved->input, saved->extra[REMOTE_ROWS], pass->rows_halo},
                           (MaximaGradient){maxima, shares}, &epilogue, pass->gradients_halo);
    engine_give(engine, shares);
    engine_give(engine, maxima.ties);
    engine_give(engine, saved->aggregated);
    engine_give(engine, saved->input);
    return out;
}

static const char *const OPTIONS[] = {"self-loops", "aggregate", NULL};

#define SAGE .options = OPTIONS, .order = ORDER_AGGREGATE_FIRST, .declare = declare
#define LINEAR                                                                                     \
    .cost = linear_layer_cost, .forward = linear_layer_forward, .backward = linear_layer_backward

static const LayerType SUM_LAYER = {SAGE, LINEAR, .aggregation = {.uses_edges = true}};

static const LayerType MAX_LAYER = {
    SAGE,
    .aggregation = {.uses_edges = true, .per_edge = true, .takes_max = true},
    .forward = max_forward,
    .backward = max_backward,
};

const LayerType sage_layer = {
    SAGE,
    LINEAR,
    .aggregation = {.uses_edges = true, .norm = EDGE_NORM_MEAN},
    .variants = {[AGGREGATE_SUM] = &SUM_LAYER, [AGGREGATE_MAX] = &MAX_LAYER},
};
