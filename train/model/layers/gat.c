/* GAT, as PyG's GATConv. Only the transformed rows travel: each rank makes the scores of the rows
 * that it receives, and sends back a gradient that already holds those scores' share. A piece
 * of an exchange is some heads, which have nothing to do with the others. */
#include "train/model/layers/heads.h"

#include "base/numbers.h"

typedef struct {
    Heads heads;
    Parameter source_vector, target_vector;
} AttentionParameters;

enum { OWN, REMOTE, SIDE_COUNT };
enum { SCORES, RECORDS, REMOTE_ROWS, REMOTE_SCORES, OVERWRITTEN }; /* saved.extra */

static void declare(Module module, Layer *layer) {
    AttentionParameters *attention = layer->state;
    const Heads *heads = heads_choose(module, layer);
    declare_glorot(module, layer, heads->count * heads->width);
    heads_declare_vector(module, layer, &attention->source_vector, "att_src");
    heads_declare_vector(module, layer, &attention->target_vector, "att_dst");
}

static const AttentionParameters *parameters_of(const LayerPass *pass) {
    return pass->layer->state;
}

/* The heads whose columns are one piece. */
typedef struct {
    Attention attention;
    AttentionSide sides[SIDE_COUNT];
    int64_t first_head;
} Piece;

static int64_t head_width(const LayerPass *pass) {
    return heads_of(pass)->width;
}

/* The pieces lie one after the other in a packed tensor of all heads. */
static Tensor of_piece(Tensor all, const Piece *piece) {
    int64_t fields = all.columns / piece->attention.all_heads;
    Tensor part = tensor_packed(all.type, all.rows, fields * piece->attention.heads);
    part.data = tensor_address(all, 0, piece->first_head * fields * all.rows);
    return part;
}

/* Its remote side has neither rows nor scores yet. */
static Piece piece_at(const LayerPass *pass, int64_t first, int64_t columns) {
    const AttentionParameters *parameters = parameters_of(pass);
    const Stage *stage = pass->stage;
    Tensor rows = halo_piece(stage->saved.transformed, first, columns);
    Piece piece = {
        .attention = {.heads = rows.columns / head_width(pass),
                      .all_heads = parameters->heads.count,
                      .source_vector = halo_piece(parameters->source_vector.value, first, columns),
                      .target_vector = halo_piece(parameters->target_vector.value, first, columns),
                      .dropout = pass->attention_dropout},
        .sides = {[OWN] = {.edges = &stage->block->local,
                           .rows = rows,
                           .nodes = pass->plan->nodes,
                           .own = true},
                  [REMOTE] = {.edges = &stage->block->apply, .nodes = stage->halo_nodes}},
        .first_head = first / head_width(pass)};
    piece.attention.dropout.first_column = (uint32_t)piece.first_head;
    piece.attention.records = of_piece(stage->saved.extra[RECORDS], &piece);
    piece.sides[OWN].scores = of_piece(stage->saved.extra[SCORES], &piece);
    return piece;
}

static void score_remote_rows(Engine *engine, Piece *piece, Tensor rows) {
    AttentionSide *remote = &piece->sides[REMOTE];
    remote->rows = rows;
    remote->scores =
        engine_take_shape(engine, tensor_packed(TYPE_F32, rows.rows, piece->attention.heads));
    ops_attention_scores(&engine->device, &piece->attention, remote);
}

static void give_remote_rows(Engine *engine, const Piece *piece) {
    engine_give(engine, piece->sides[REMOTE].rows);
    engine_give(engine, piece->sides[REMOTE].scores);
}

static void give_attention(const LayerPass *pass) {
    const SavedTensors *saved = &pass->stage->saved;
    engine_give(pass->engine, saved->extra[SCORES]);
    engine_give(pass->engine, saved->extra[RECORDS]);
}

/* Returns the heads side by side. Remote rows that come in one piece stay for the backward pass. */
static Tensor attend(const LayerPass *pass, const Epilogue *epilogue) {
    Engine *engine = pass->engine;
    const Device *device = &engine->device;
    Stage *stage = pass->stage;
    SavedTensors *saved = &stage->saved;
    HaloPieces pieces = halo_pieces_make(engine, stage->block, route_forward(stage->block),
                                         saved->transformed, pass->rows_halo, head_width(pass));
    int64_t all = saved->transformed.columns, columns = pieces.columns;
    saved->extra[SCORES] = heads_take_floats(pass, stage->sources, 1);
    saved->extra[RECORDS] = heads_take_floats(pass, stage->targets, RECORD_FIELDS);
    Tensor out = heads_take_output(pass);

    bool receives = stage->block->apply.forward.columns > 0;
    for (int64_t first = 0; first < all; first += columns) {
        halo_pieces_send(engine, &pieces);
        Piece piece = piece_at(pass, first, columns);
        Tensor result = halo_piece(out, first, columns);
        Epilogue last = halo_piece_epilogue(epilogue, first, columns);
        ops_attention_scores(device, &piece.attention, &piece.sides[OWN]);
        ops_attend(device, result, &piece.attention, &piece.sides[OWN], receives ? NULL : &last,
                   engine_poll(engine));
        score_remote_rows(engine, &piece, halo_pieces_receive(engine, &pieces));
        if (receives)
            ops_attend(device, result, &piece.attention, &piece.sides[REMOTE], &last,
                       engine_poll(engine));
        if (pass->training && columns == all) {
            saved->extra[REMOTE_ROWS] = piece.sides[REMOTE].rows;
            saved->extra[REMOTE_SCORES] = piece.sides[REMOTE].scores;
        } else {
            give_remote_rows(engine, &piece);
        }
    }
    return out;
}

/* Memory peaks in the last layer. Where its transformed rows are narrow, they overwrite the leading
 * ones of the layer before, which that makes again, unless its input is wide. */
static Tensor take_transformed(const LayerPass *pass) {
    const Layer *layer = pass->layer;
    Tensor shape = tensor_padded(pass->engine->rows_type, pass->stage->sources,
                                 layer->neighbours.weight.value.rows);
    if (!pass->training || !layer->is_last ||
        pass->stage == &pass->plan->stages[pass->plan->first_layer] ||
        layer[-1].type != layer->type)
        return engine_take_shape(pass->engine, shape);
    SavedTensors *before = &pass->stage[-1].saved;
    Tensor wider = before->transformed;
    if (2 * shape.stride > wider.stride || layer[-1].in > wider.columns)
        return engine_take_shape(pass->engine, shape);
    before->extra[OVERWRITTEN] =
        tensor_rows(wider, 0, divide_up(shape.rows * shape.stride, wider.stride));
    shape.data = wider.data;
    return shape;
}

static Tensor gat_forward(const LayerPass *pass, Epilogue epilogue) {
    Engine *engine = pass->engine;
    const Layer *layer = pass->layer;
    SavedTensors *saved = &pass->stage->saved;
    Tensor weight = layer->neighbours.weight.value;
    saved->transformed = take_transformed(pass);
    linear_layer_multiply(pass, saved->transformed, weight, NO_TENSOR, PLAIN_EPILOGUE);

    Epilogue of_heads = heads_epilogue(pass, epilogue);
    Tensor heads = attend(pass, &of_heads);
    if (!pass->training) {
        give_attention(pass);
        engine_give(engine, saved->transformed);
    }
    return heads_end_forward(pass, heads, epilogue);
}

/* Sends a piece of the transformed rows as the forward pass did, so the same numbers arrive. */
static HaloExchange send_again(const LayerPass *pass, int64_t first, int64_t columns) {
    return halo_exchange_send(pass->engine, route_forward(pass->stage->block),
                              halo_piece(pass->stage->saved.transformed, first, columns),
                              halo_piece_mode(pass->rows_halo, first));
}

/* out = the gradient of the piece's own rows. The remote rows' leaves once `under_way`, if there is
 * one, has arrived. */
static void undo_piece(const LayerPass *pass, Tensor out, const Piece *piece,
                       const AttentionGradients *gradients, const HaloExchange *under_way) {
    Engine *engine = pass->engine;
    const Device *device = &engine->device;
    const Attention *attention = &piece->attention;
    ops_attend_backward_targets(device, attention, piece->sides, SIDE_COUNT, gradients);
    Route route = route_backward(pass->stage->block);
    HaloExchange exchange = halo_exchange_take(
        engine, route, gradients->out,
        halo_piece_mode(pass->gradients_halo, piece->first_head * head_width(pass)));
    ops_attend_backward_sources(device, exchange.send, attention, &piece->sides[REMOTE], gradients,
                                engine_poll(engine));
    give_remote_rows(engine, piece);
    if (under_way != NULL)
        halo_exchange_wait(engine, under_way);
    halo_exchange_start(engine, &exchange);
    ops_attend_backward_sources(device, out, attention, &piece->sides[OWN], gradients,
                                engine_poll(engine));
    halo_exchange_wait(engine, &exchange);
    if (exchange.receive.rows > 0)
        ops_spmm(device, out, route.apply, exchange.receive,
                 &(Epilogue){.addend = out, .activation = ACTIVATION_NONE}, (Poll){0});
    engine_give(engine, exchange.receive);
}

/* Replaces saved.transformed with its gradient, which on the host overwrites it. */
static void undo_attention(const LayerPass *pass, Tensor of_heads) {
    Engine *engine = pass->engine;
    const Device *device = &engine->device;
    const AttentionParameters *parameters = pass->layer->state;
    SavedTensors *saved = &pass->stage->saved;
    Tensor rows = saved->transformed, target_scores = heads_take_floats(pass, of_heads.rows, 1);
    Tensor out = device_is_host(device) ? rows : engine_take(engine, rows.rows, rows.columns);
    ops_zero(device, parameters->source_vector.gradient);
    ops_zero(device, parameters->target_vector.gradient);

    int64_t columns =
        halo_piece_columns(engine, pass->stage->block, rows, pass->rows_halo, head_width(pass));
    HaloExchange fetch = {0};
    if (columns < rows.columns) {
        fetch = send_again(pass, 0, columns);
        halo_exchange_wait(engine, &fetch);
    }
    for (int64_t first = 0; first < rows.columns; first += columns) {
        Piece piece = piece_at(pass, first, columns);
        Tensor remote_rows = fetch.receive;
        bool is_last = first + columns >= rows.columns;
        if (!is_last)
            fetch = send_again(pass, first + columns, columns);
        if (columns < rows.columns) {
            score_remote_rows(engine, &piece, remote_rows);
        } else {
            piece.sides[REMOTE].rows = saved->extra[REMOTE_ROWS];
            piece.sides[REMOTE].scores = saved->extra[REMOTE_SCORES];
        }
        AttentionGradients gradients = {
            .out = halo_piece(of_heads, first, columns),
            .target_scores = of_piece(target_scores, &piece),
            .source_vector = halo_piece(parameters->source_vector.gradient, first, columns),
            .target_vector = halo_piece(parameters->target_vector.gradient, first, columns)};
        undo_piece(pass, halo_piece(out, first, columns), &piece, &gradients,
                   is_last ? NULL : &fetch);
    }
    if (!device_is_host(device))
        engine_give(engine, rows);
    saved->transformed = out;
    engine_give(engine, target_scores);
}

static Tensor gat_backward(const LayerPass *pass, Tensor gradient, const Epilogue *gate) {
    Engine *engine = pass->engine;
    Tensor overwritten = pass->stage->saved.extra[OVERWRITTEN];
    if (tensor_present(overwritten))
        linear_layer_multiply(pass, overwritten, pass->layer->neighbours.weight.value, NO_TENSOR,
                              PLAIN_EPILOGUE);
    Tensor of_heads = heads_spread_gradient(pass, gradient);
    undo_attention(pass, of_heads);
    engine_give(engine, of_heads);
    give_attention(pass);
    return linear_layer_undo_products(pass, pass->stage->saved.transformed, gradient, gate);
}

const LayerType gat_layer = {
    .options = (const char *const[]){"heads", "out-heads", "attn-dropout", NULL},
    .aggregation = {.uses_edges = true, .adds_loops = true, .per_edge = true},
    .order = ORDER_TRANSFORM_FIRST,
    .declare = declare,
    .state_size = sizeof(AttentionParameters),
    .make_constants = heads_make_averaging,
    .free_constants = heads_free_averaging,
    .forward = gat_forward,
    .backward = gat_backward,
};
