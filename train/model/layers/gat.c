/* GAT. Only the transformed rows travel: each rank makes the scores of the rows that it receives,
 * and sends back a gradient that already holds those scores' share. */
#include "train/model/layers/layer.h"

enum { OWN, REMOTE, SIDE_COUNT };

static Attention attention_of(const LayerPass *pass) {
    const AttentionParameters *parameters = &pass->layer->attention;
    return (Attention){.heads = parameters->heads,
                       .source_vector = parameters->source_vector.value,
                       .target_vector = parameters->target_vector.value,
                       .records = pass->stage->saved.records,
                       .dropout = pass->attention_dropout};
}

static AttentionSide side_of(const LayerPass *pass, int side) {
    const Stage *stage = pass->stage;
    const SavedTensors *saved = &stage->saved;
    if (side == OWN)
        return (AttentionSide){.edges = &stage->block->local,
                               .rows = saved->transformed,
                               .scores = saved->scores,
                               .nodes = pass->plan->nodes,
                               .own = true};
    return (AttentionSide){.edges = &stage->block->apply,
                           .rows = saved->remote_rows,
                           .scores = saved->remote_scores,
                           .nodes = stage->halo_nodes,
                           .own = false};
}

static Tensor take_per_head(const LayerPass *pass, int64_t rows, int64_t fields) {
    return engine_take_shape(pass->engine,
                             tensor_packed(TYPE_F32, rows, fields * pass->layer->attention.heads));
}

static void give_attention(const LayerPass *pass) {
    const SavedTensors *saved = &pass->stage->saved;
    engine_give(pass->engine, saved->scores);
    engine_give(pass->engine, saved->records);
    engine_give(pass->engine, saved->remote_rows);
    engine_give(pass->engine, saved->remote_scores);
}

/* Returns the heads side by side. */
static Tensor attend(const LayerPass *pass, const Epilogue *epilogue) {
    Engine *engine = pass->engine;
    const Device *device = &engine->device;
    Stage *stage = pass->stage;
    SavedTensors *saved = &stage->saved;
    HaloExchange exchange = halo_exchange_send(engine, route_forward(stage->block),
                                               saved->transformed, pass->rows_halo);
    saved->remote_rows = exchange.receive;
    saved->scores = take_per_head(pass, stage->sources, 1);
    saved->remote_scores = take_per_head(pass, exchange.receive.rows, 1);
    saved->records = take_per_head(pass, stage->targets, RECORD_FIELDS);
    Tensor out = tensor_present(pass->layer->attention.average)
                     ? engine_take(engine, stage->targets, saved->transformed.columns)
                     : layer_take_output(pass);

    Attention attention = attention_of(pass);
    AttentionSide own = side_of(pass, OWN), remote = side_of(pass, REMOTE);
    bool receives = remote.rows.rows > 0;
    ops_attention_scores(device, &attention, &own);
    ops_attend(device, out, &attention, &own, receives ? NULL : epilogue, engine_poll(engine));
    halo_exchange_wait(engine, &exchange);
    if (receives) {
        ops_attention_scores(device, &attention, &remote);
        ops_attend(device, out, &attention, &remote, epilogue, (Poll){0});
    }
    return out;
}

Tensor gat_layer_forward(const LayerPass *pass, Epilogue epilogue) {
    Engine *engine = pass->engine;
    const Layer *layer = pass->layer;
    SavedTensors *saved = &pass->stage->saved;
    Term terms[MAX_TERMS] = {{saved->input, layer->neighbours.weight.value, NO_TENSOR}};
    saved->transformed = engine_take(engine, pass->stage->sources, terms[0].weight.rows);
    ops_linear(&engine->device, saved->transformed, terms, 1, NULL);

    bool averages = tensor_present(layer->attention.average);
    bool goes_on = averages || layer->own_count > 0;
    epilogue.bias = layer->neighbours.bias.value;
    Tensor heads = attend(pass, goes_on ? NULL : &epilogue);
    if (!pass->training) {
        give_attention(pass);
        engine_give(engine, saved->transformed);
    }
    if (!goes_on)
        return heads;

    Tensor out = averages ? layer_take_output(pass) : heads;
    terms[0] = (Term){heads, layer->attention.average, NO_TENSOR};
    epilogue.addend = averages ? NO_TENSOR : heads;
    ops_linear(&engine->device, out, terms, linear_layer_own_terms(pass, terms, averages),
               &epilogue);
    if (averages)
        engine_give(engine, heads);
    return out;
}

/* Overwrites the transformed rows with their gradient. */
static void undo_attention(const LayerPass *pass, Tensor of_heads) {
    Engine *engine = pass->engine;
    const Device *device = &engine->device;
    const AttentionParameters *parameters = &pass->layer->attention;
    Attention attention = attention_of(pass);
    AttentionSide sides[SIDE_COUNT] = {side_of(pass, OWN), side_of(pass, REMOTE)};
    AttentionGradients gradients = {.out = of_heads,
                                    .target_scores = take_per_head(pass, of_heads.rows, 1),
                                    .source_vector = parameters->source_vector.gradient,
                                    .target_vector = parameters->target_vector.gradient};
    ops_zero(device, gradients.source_vector);
    ops_zero(device, gradients.target_vector);
    ops_attend_backward_targets(device, &attention, sides, SIDE_COUNT, &gradients);

    Route route = route_backward(pass->stage->block);
    HaloExchange exchange = halo_exchange_take(engine, route, of_heads, pass->gradients_halo);
    ops_attend_backward_sources(device, exchange.send, &attention, &sides[REMOTE], &gradients,
                                engine_poll(engine));
    halo_exchange_start(engine, &exchange);
    Tensor out = sides[OWN].rows;
    ops_attend_backward_sources(device, out, &attention, &sides[OWN], &gradients,
                                engine_poll(engine));
    halo_exchange_wait(engine, &exchange);
    if (exchange.receive.rows > 0)
        ops_spmm(device, out, route.apply, exchange.receive,
                 &(Epilogue){.addend = out, .activation = ACTIVATION_NONE}, (Poll){0});
    engine_give(engine, exchange.receive);
    engine_give(engine, gradients.target_scores);
}

Tensor gat_layer_backward(const LayerPass *pass, Tensor gradient, const Epilogue *gate) {
    Engine *engine = pass->engine;
    Tensor spread = pass->layer->attention.spread;
    if (tensor_present(spread)) {
        Tensor of_heads = engine_take(engine, gradient.rows, spread.rows);
        ops_linear(&engine->device, of_heads, &(Term){gradient, spread, NO_TENSOR}, 1, NULL);
        undo_attention(pass, of_heads);
        engine_give(engine, of_heads);
    } else {
        undo_attention(pass, gradient);
    }
    give_attention(pass);
    return linear_layer_undo_products(pass, pass->stage->saved.transformed, gradient, gate);
}
