/* A layer's result is activated and dropped out as it is stored. Going back, the gradient passes
 * through those same steps as it is stored, often over the activations that it no longer needs. So
 * each layer receives the gradient from before its activation. */
#include "train/model/network.h"

#include "train/model/jumps.h"
#include "train/model/layers/layer.h"

/* Site 0 is the input, k + 1 the output of layer k, and this plus k its attention. */
static const uint64_t ATTENTION_SITES = UINT64_C(1) << 32;

/* Fewer gradients wait for those of the next layer, since each message costs a latency. */
enum { LEAST_SUM_VALUES = 1 << 12 };

static Dropout dropout_at(const Network *network, uint64_t site, double rate) {
    /* A key that is not used stays the same, so that a GPU need not update its graph. */
    uint64_t key = rate > 0 ? random_at(network->dropout_key, site) : 0;
    return dropout_make(rate, key, network->plan->nodes);
}

static Epilogue output_epilogue(const Network *network, int k) {
    const Model *model = network->plan->model;
    if (k == model->layer_count - 1)
        return PLAIN_EPILOGUE;
    if (k < 0)
        return (Epilogue){.activation = ACTIVATION_NONE,
                          .dropout = dropout_at(network, 0, network->rates.input)};
    return (Epilogue){.activation = model->layers[k].is_bare ? ACTIVATION_NONE
                                                             : (Activation)model->spec.activation,
                      .dropout = dropout_at(network, k + 1, network->rates.hidden)};
}

static HaloMode halo_mode(const Network *network, uint64_t site, Tensor kept, bool reuse) {
    Stage *stage = &network->plan->stages[site / 2];
    if (stage->exact_halo)
        return (HaloMode){0};
    HaloDrift *drift = site % 2 == 0 ? &stage->rows_drift : &stage->gradients_drift;
    DriftRule rule = network->drift;
    rule.restarts = !reuse;
    if (tensor_present(drift->means))
        return (HaloMode){.kept = kept, .drift = drift, .drift_rule = rule};
    return (HaloMode){
        .kept = kept,
        .reuse = reuse && tensor_present(kept),
        .quantisation = {network->quantisation.bits, random_at(network->quantisation.key, site)}};
}

static LayerPass enter_layer(const Network *network, int k) {
    const Plan *plan = network->plan;
    Stage *stage = &plan->stages[k];
    network->engine->layer = k;
    return (LayerPass){
        .engine = network->engine,
        .plan = plan,
        .layer = &plan->model->layers[k],
        .stage = stage,
        .sparse = {k == 0 ? input_rows_sparse(&plan->input) : NULL,
                   output_epilogue(network, -1).dropout},
        .training = network->training,
        .rows_halo = halo_mode(network, 2 * (uint64_t)k, stage->stale_rows, network->reuse_rows),
        .gradients_halo = halo_mode(network, 2 * (uint64_t)k + 1, stage->stale_gradients,
                                    network->reuse_gradients),
        .repeated = network->repeated,
        .out_type = k == plan->model->layer_count - 1 ? TYPE_F32 : network->engine->rows_type,
        .attention_dropout = dropout_at(network, ATTENTION_SITES + k, network->rates.attention)};
}

/* Its dense columns, and so nothing where all are sparse. */
static Tensor make_input(const Network *network) {
    Engine *engine = network->engine;
    const Plan *plan = network->plan;
    bool is_assembled = plan->input.tables != NULL;
    Tensor input = plan->features;
    int64_t width = stack_dense_width(plan->stack, plan->first_layer);
    if (width == 0)
        return NO_TENSOR;
    if (is_assembled)
        input = engine_take(engine, plan->input.rows, width);
    if (is_assembled && input_rows_sparse(&plan->input) == NULL)
        input_rows_forward(&plan->input, engine, tensor_columns(input, 0, plan->input.width));
    plan_write_labels(plan, engine, input);
    if (network->rates.input == 0)
        return input;
    Epilogue drop = output_epilogue(network, -1);
    drop.dropout.first_column = (uint32_t)(plan->stack->layers[0].in - width);
    Tensor dropped = is_assembled ? input : engine_take(engine, input.rows, input.columns);
    ops_map(&engine->device, dropped, input, &drop);
    return dropped;
}

/* Layers run again on the halo rows that they had, where those were kept. Other rows travel again,
 * and are quantised by the same key. */
static LayerPass reenter_layer(const Network *network, int k) {
    LayerPass pass = enter_layer(network, k);
    if (tensor_present(pass.rows_halo.kept))
        pass.rows_halo = (HaloMode){.kept = pass.rows_halo.kept, .reuse = true};
    return pass;
}

static bool keeps_input(const Network *network, int k) {
    const Plan *plan = network->plan;
    if (!network->training)
        return false;
    bool may_keep = k >= network->recomputation.inputs;
    /* Rows that are only copied cost less to copy again than to keep through all later layers. */
    if (k == 0)
        return may_keep && !plan->remakes_input;
    /* The layer before is held by its sums if it has a norm, and else by these rows. */
    return !plan->stages[k - 1].saved.is_dropped &&
           (may_keep || plan->model->layers[k - 1].norm.kind == NORM_NONE);
}

/* Returns whether the tensor was the workspace's. */
static bool drop(Engine *engine, Tensor *tensor) {
    if (tensor->allocation == 0)
        return false;
    engine_give(engine, *tensor);
    *tensor = NO_TENSOR;
    return true;
}

/* A chunk of layer-wise inference has one layer, and gets the joined rows as its input. */
static bool has_all_layers(const Plan *plan) {
    return plan->end_layer - plan->first_layer == plan->model->layer_count;
}

/* Such a layer still holds the output of the one before as its saved input, as any other does. */
static bool reads_jumps(const Network *network, int k) {
    return jumps_lead_to(network->plan->model, k) && has_all_layers(network->plan);
}

/* Takes over `rows`. */
static Tensor run_layer(const Network *network, LayerPass pass, int k, Tensor rows) {
    Engine *engine = network->engine;
    SavedTensors *saved = &pass.stage->saved;
    bool has_norm = pass.layer->norm.kind != NORM_NONE;
    NormFusion fusion = {.after = output_epilogue(network, k)};
    pass.fusion = has_norm ? &fusion : NULL;
    Tensor input = saved->input = reads_jumps(network, k) ? network->plan->jumps.joined : rows;
    linear_layer_join_own(&pass);
    Tensor before = rows;
    rows = pass.layer->type->forward(&pass, has_norm ? PLAIN_EPILOGUE : fusion.after);
    linear_layer_give_own(&pass);
    saved->input = before;
    saved->lacks_input = !keeps_input(network, k);
    bool hands_out = network->last_input != NULL && pass.layer->is_last;
    if (hands_out)
        *network->last_input = input;
    if (reads_jumps(network, k) && !hands_out && !network->training)
        engine_give(engine, input);
    if (saved->lacks_input && (reads_jumps(network, k) || !hands_out))
        engine_give(engine, before);
    if (k < network->recomputation.products) {
        saved->lacks_aggregated = drop(engine, &saved->aggregated);
        saved->lacks_transformed = drop(engine, &saved->transformed);
        (void)drop(engine, &saved->target_rows);
    }
    for (int i = 0; saved->is_dropped && i < MAX_EXTRA_SAVED; i++)
        engine_give(engine, saved->extra[i]);
    if (has_norm && !fusion.done)
        rows = norm_forward(&pass, rows, &fusion.after);
    if (saved->is_dropped)
        engine_give(engine, saved->sums);
    return rows;
}

/* Runs layers [first, end), and holds the last of them and as many others as there is room for. */
static Tensor run_layers(const Network *network, int first, int end, Tensor rows, bool again) {
    const Plan *plan = network->plan;
    int slots = plan->model->layer_count - 1 - network->recomputation.dropped, gap = 0;
    for (int k = 0; k < first; k++)
        slots -= !plan->stages[k].saved.is_dropped;
    for (int k = first; k < end; k++) {
        if (network->recomputation.dropped > 0)
            gap = gap > 0 ? gap - 1 : recomputation_gap(end - k, slots--);
        SavedTensors *saved = &plan->stages[k].saved;
        *saved = (SavedTensors){.statistics = again ? saved->statistics : NO_TENSOR,
                                .is_dropped = gap > 0};
        rows = run_layer(network, (again ? reenter_layer : enter_layer)(network, k), k, rows);
        if (!again && jumps_leave(plan->model, k))
            jumps_forward(network->plan, network->engine, k, rows, network->training);
    }
    return rows;
}

Tensor network_forward(const Network *network) {
    const Plan *plan = network->plan;
    int last = plan->end_layer - 1;
    Tensor rows = run_layers(network, plan->first_layer, last, make_input(network), false);
    plan->stages[last].saved = (SavedTensors){0};
    rows = run_layer(network, enter_layer(network, last), last, rows);
    network->engine->layer = NO_LAYER;
    return rows;
}

/* Of a layer that is the first, or follows one that is held. */
static Tensor input_of(const Network *network, int k) {
    const SavedTensors *saved = &network->plan->stages[k].saved;
    if (!saved->lacks_input)
        return saved->input;
    if (k == 0)
        return make_input(network);
    LayerPass before = enter_layer(network, k - 1);
    Epilogue after = output_epilogue(network, k - 1);
    return norm_forward(&before, before.stage->saved.sums, &after);
}

/* Makes again what layer k has dropped. The layer before it is then held too. */
static void recompute(const Network *network, int k) {
    const Plan *plan = network->plan;
    SavedTensors *saved = &plan->stages[k].saved;
    int first = k;
    while (first > 0 && plan->stages[first - 1].saved.is_dropped)
        first--;
    saved->input = run_layers(network, first, k, input_of(network, first), true);
    LayerPass pass = reenter_layer(network, k);
    if (saved->lacks_aggregated)
        linear_layer_aggregate(&pass);
    if (saved->lacks_transformed && pass.layer->type->transform != NULL) {
        pass.layer->type->transform(&pass);
    } else if (saved->lacks_transformed) {
        Tensor weight = pass.layer->neighbours.weight.value;
        saved->transformed = engine_take(network->engine, pass.stage->sources, weight.rows);
        linear_layer_multiply(&pass, saved->transformed, weight, NO_TENSOR, PLAIN_EPILOGUE);
    }
}

static Tensor bias_gradient_of(const Layer *layer, int i) {
    /* Batch norm removes a bias. Its gradient stays exactly 0, or Adam would follow the noise. */
    if (layer->norm.kind == NORM_BATCH)
        return NO_TENSOR;
    return (i < layer->own_count ? &layer->own[i] : &layer->neighbours)->bias.gradient;
}

/* All of a layer's biases have the same gradient, so it is found for the first alone. */
static int first_bias(const Layer *layer) {
    int i = 0;
    while (i < layer->own_count && !tensor_present(bias_gradient_of(layer, i)))
        i++;
    return i;
}

/* What the product that makes the gradient of layer k's output may do for that layer. */
static NormEpilogue steps_before(const Network *network, int k) {
    LayerPass pass = enter_layer(network, k);
    NormEpilogue steps =
        pass.layer->norm.kind != NORM_NONE ? norm_backward_steps(&pass) : (NormEpilogue){0};
    if (pass.layer->norm.kind != NORM_BATCH) {
        steps.moments = bias_gradient_of(pass.layer, first_bias(pass.layer));
        steps.scale = 1;
    }
    return steps;
}

/* A layer's own weights have the same gradient too. */
static Tensor undo_layer(LayerPass *pass, Tensor gradient, const Epilogue *gate, bool summed_bias) {
    const Device *device = &pass->engine->device;
    const Layer *layer = pass->layer;
    Tensor bias_gradient = bias_gradient_of(layer, first_bias(layer));
    pass->bias_gradient = summed_bias ? NO_TENSOR : bias_gradient;
    linear_layer_join_own(pass);
    gradient = layer->type->backward(pass, gradient, gate);
    linear_layer_give_own(pass);
    for (int i = first_bias(layer) + 1; i <= layer->own_count; i++)
        if (tensor_present(bias_gradient_of(layer, i)))
            ops_map(device, bias_gradient_of(layer, i), bias_gradient, NULL);
    if (layer->own_count > 1)
        ops_map(device, layer->own[1].weight.gradient, pass->own.weight.gradient, NULL);
    return gradient;
}

/* Turns the joined rows into their gradient. Where they came from ReLU, their zeros need none. */
static void undo_head(const Network *network, LayerPass *pass, Tensor gradient, bool summed_bias) {
    Jumps *jumps = &network->plan->jumps;
    Epilogue open = network->plan->model->spec.activation == ACTIVATION_RELU
                        ? layer_skip_zeros(pass, jumps->joined)
                        : PLAIN_EPILOGUE;
    pass->stage->saved.input = jumps->joined;
    jumps->joined = undo_layer(pass, gradient, &open, summed_bias);
}

/* As undo_layer, where the head reads the layer before. That one's norm needs the whole gradient,
 * so no product takes it along. */
static Tensor undo_beside_jump(const Network *network, LayerPass *pass, int k, Tensor gradient,
                               const Epilogue *gate, bool summed_bias) {
    bool is_head = reads_jumps(network, k);
    pass->fusion = NULL;
    if (is_head)
        undo_head(network, pass, gradient, summed_bias);
    Tensor share = jumps_take_share(network->plan, network->engine, k - 1, gate);
    gradient = is_head ? gate->gate : undo_layer(pass, gradient, gate, summed_bias);
    jumps_add_share(network->plan, network->engine, k - 1, share, gradient, !is_head);
    return gradient;
}

Tensor network_backward(const Network *network, Tensor gradient) {
    const Model *model = network->plan->model;
    int64_t unsent = model->trained + AFTER_SUM;
    NormFusion fusion = {0}; /* the last layer has no norm */
    for (int k = model->layer_count - 1; k >= 0; k--) {
        NormFusion own = fusion;
        LayerPass pass = enter_layer(network, k);
        if (pass.layer->norm.kind != NORM_NONE)
            norm_backward(&pass, gradient, &own);
        recompute(network, k);
        if (k > 0)
            fusion = (NormFusion){.steps = steps_before(network, k - 1)};
        network->engine->layer = k;
        pass.fusion = k > 0 ? &fusion : NULL;
        Epilogue through = output_epilogue(network, k - 1);
        through.gate = pass.stage->saved.input;
        const Epilogue *gate = k > 0 || model->stack.learns_input ? &through : NULL;
        gradient = jumps_leave(model, k - 1)
                       ? undo_beside_jump(network, &pass, k, gradient, &through, own.done)
                       : undo_layer(&pass, gradient, gate, own.done);
        /* These travel while the earlier layers are at work. */
        int64_t first = pass.layer->first_value;
        if (k > 0 && unsent - first >= LEAST_SUM_VALUES) {
            engine_reduce_start(network->engine,
                                tensor_columns(model->gradients, first, unsent - first));
            unsent = first;
        }
    }
    network->engine->layer = NO_LAYER;
    if (model->stack.learns_input) {
        gradient = tensor_columns(gradient, 0, input_rows_table_width(&network->plan->input));
        input_rows_backward(&network->plan->input, network->engine, gradient);
    }
    engine_reduce_start(network->engine, tensor_columns(model->gradients, 0, unsent));
    return gradient;
}
