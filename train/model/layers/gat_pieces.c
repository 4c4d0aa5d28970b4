/* Attention across ranks, a piece of the exchange at a time.
 *
 * Where a piece is whole heads, only the transformed rows travel. Each rank makes the scores of the
 * rows that it receives, and sends back a gradient that already holds those scores' share.
 *
 * A wider head goes in slices. Its owner sends its scores first, and each slice then acts as a head
 * with those scores. Their gradients add up over the slices, and travel back last. GATv2's
 * scores need both ends' whole heads, so its heads are never sliced. */
#include "train/model/layers/gat.h"

#include "base/numbers.h"

enum { OWN, REMOTE, SIDE_COUNT };

typedef struct {
    Attention attention;
    AttentionSide sides[SIDE_COUNT];
    int64_t first, columns, first_head;
    bool is_slice;
} Piece;

static bool is_v2(const LayerPass *pass) {
    return tensor_present(pass->stage->saved.target_rows);
}

/* The pieces lie one after the other in a packed tensor of all heads. */
static Tensor of_piece(Tensor all, const Piece *piece) {
    int64_t fields = all.columns / piece->attention.all_heads;
    Tensor part = tensor_packed(all.type, all.rows, fields * piece->attention.heads);
    part.data = tensor_address(all, 0, piece->first_head * fields * all.rows);
    return part;
}

static Tensor piece_columns(Tensor all, const Piece *piece) {
    return halo_piece(all, piece->first, piece->columns);
}

static Tensor piece_edge_vectors(Tensor all, const Piece *piece) {
    return tensor_present(all) ? tensor_rows(all, piece->first_head, piece->attention.heads) : all;
}

/* Its remote side has no rows yet, and has scores only where those are saved. */
static Piece piece_at(const LayerPass *pass, int64_t first, int64_t columns) {
    const GatParameters *parameters = gat_parameters(pass);
    const Stage *stage = pass->stage;
    const SavedTensors *saved = &stage->saved;
    int64_t width = parameters->heads.width;
    Piece piece = {
        .attention = {.heads = divide_up(columns, width),
                      .all_heads = parameters->heads.count,
                      .dropout = pass->attention_dropout},
        .sides = {[OWN] = {.edges = &stage->block->local, .nodes = pass->plan->nodes, .own = true},
                  [REMOTE] = {.edges = &stage->block->apply, .nodes = stage->halo_nodes}},
        .first = first,
        .columns = columns,
        .first_head = first / width,
        .is_slice = columns < width};
    Attention *attention = &piece.attention;
    attention->source_vector = piece_columns(parameters->source_vector.value, &piece);
    attention->target_vector = piece_columns(parameters->target_vector.value, &piece);
    attention->edge_vectors = piece_edge_vectors(saved->extra[EDGE_VECTORS], &piece);
    if (is_v2(pass)) {
        attention->target_rows = piece_columns(saved->target_rows, &piece);
        attention->edge_weight = piece_columns(parameters->edge_weight.value, &piece);
    }
    attention->dropout.first_column = (uint32_t)piece.first_head;
    attention->records = of_piece(saved->extra[RECORDS], &piece);
    piece.sides[OWN].rows = piece_columns(saved->transformed, &piece);
    piece.sides[OWN].scores = of_piece(saved->extra[SCORES], &piece);
    piece.sides[REMOTE].scores = of_piece(saved->extra[REMOTE_SCORES], &piece);
    return piece;
}

/* The pieces of one head, or else of all. `start` is their first column. */
typedef struct {
    HaloPieces pieces;
    int64_t start, end;
    bool is_sliced, is_one_piece;
} Span;

static Span span_at(const LayerPass *pass, int64_t start) {
    Tensor rows = pass->stage->saved.transformed;
    int64_t width = heads_of(pass)->width;
    const Block *block = pass->stage->block;
    HaloPieces pieces = is_v2(pass) ? halo_pieces_make(pass->engine, block, route_forward(block),
                                                       rows, pass->rows_halo, width)
                                    : halo_pieces_of_heads(pass->engine, block, rows,
                                                           pass->rows_halo, width, start);
    return (Span){pieces, start, start + pieces.input.columns, pieces.columns < width,
                  pieces.columns == rows.columns};
}

static Piece piece_in(const LayerPass *pass, const Span *span, int64_t first) {
    return piece_at(pass, first, min_i64(span->pieces.columns, span->end - first));
}

static void take_remote_rows(Engine *engine, Piece *piece, Tensor rows) {
    AttentionSide *remote = &piece->sides[REMOTE];
    remote->rows = rows;
    if (tensor_present(remote->scores) || attention_is_v2(&piece->attention))
        return;
    remote->scores =
        engine_take_shape(engine, tensor_packed(TYPE_F32, rows.rows, piece->attention.heads));
    ops_attention_scores(&engine->device, &piece->attention, remote);
}

static void give_remote_rows(Engine *engine, const Piece *piece) {
    engine_give(engine, piece->sides[REMOTE].rows);
    engine_give(engine, piece->sides[REMOTE].scores);
}

/* Forward */

static void share_scores(const LayerPass *pass, const Span *span) {
    Engine *engine = pass->engine;
    Piece head = piece_at(pass, span->start, span->end - span->start);
    ops_attention_scores(&engine->device, &head.attention, &head.sides[OWN]);
    HaloExchange exchange = halo_exchange_send(engine, span->pieces.route, head.sides[OWN].scores,
                                               (HaloMode){.kept = head.sides[REMOTE].scores});
    halo_exchange_wait(engine, &exchange);
}

/* Remote rows that come in one piece stay for the backward pass. */
static void attend_span(const LayerPass *pass, Tensor out, const Epilogue *epilogue, Span *span) {
    Engine *engine = pass->engine;
    const Device *device = &engine->device;
    bool receives = pass->stage->block->apply.forward.columns > 0;
    for (int64_t first = span->start; first < span->end; first += span->pieces.columns) {
        halo_pieces_send(engine, &span->pieces);
        Piece piece = piece_in(pass, span, first);
        Tensor result = piece_columns(out, &piece);
        Epilogue last = halo_piece_epilogue(epilogue, first, piece.columns);
        if (!piece.is_slice && !is_v2(pass))
            ops_attention_scores(device, &piece.attention, &piece.sides[OWN]);
        ops_attend(device, result, &piece.attention, &piece.sides[OWN], receives ? NULL : &last,
                   engine_poll(engine));
        take_remote_rows(engine, &piece, halo_pieces_receive(engine, &span->pieces));
        if (receives)
            ops_attend(device, result, &piece.attention, &piece.sides[REMOTE], &last,
                       engine_poll(engine));
        if (pass->training && span->is_one_piece) {
            pass->stage->saved.extra[REMOTE_ROWS] = piece.sides[REMOTE].rows;
            pass->stage->saved.extra[REMOTE_SCORES] = piece.sides[REMOTE].scores;
        } else {
            give_remote_rows(engine, &piece);
        }
    }
}

void gat_attend(const LayerPass *pass, Tensor out, const Epilogue *epilogue) {
    Stage *stage = pass->stage;
    SavedTensors *saved = &stage->saved;
    if (!is_v2(pass))
        saved->extra[SCORES] = heads_take_floats(pass, stage->sources, 1);
    saved->extra[RECORDS] = heads_take_floats(pass, stage->targets, RECORD_FIELDS);
    if (span_at(pass, 0).is_sliced)
        saved->extra[REMOTE_SCORES] =
            heads_take_floats(pass, stage->block->apply.forward.columns, 1);
    for (Span span = {0}; span.end < out.columns;) {
        span = span_at(pass, span.end);
        if (span.is_sliced)
            share_scores(pass, &span);
        attend_span(pass, out, epilogue, &span);
    }
}

/* Backward */

/* The gradients of a span's work. */
typedef struct {
    Tensor of_heads, edge_vectors, target_rows; /* of the whole layer */
    Tensor rows;                                /* of the span's own rows */
    /* Of a sliced head's scores, summed over its slices. */
    Tensor target_scores, source_scores[SIDE_COUNT];
} SpanGradients;

/* Without those of the scores. */
static AttentionGradients piece_gradients(const LayerPass *pass, const Piece *piece,
                                          const SpanGradients *all) {
    const GatParameters *parameters = gat_parameters(pass);
    return (AttentionGradients){
        .out = piece_columns(all->of_heads, piece),
        .source_vector = piece_columns(parameters->source_vector.gradient, piece),
        .target_vector = piece_columns(parameters->target_vector.gradient, piece),
        .edge_vectors = piece_edge_vectors(all->edge_vectors, piece),
        .target_rows = piece_columns(all->target_rows, piece),
        .edge_weight =
            is_v2(pass) ? piece_columns(parameters->edge_weight.gradient, piece) : NO_TENSOR};
}

static Epilogue adding_to(Tensor out) {
    return (Epilogue){.addend = out, .activation = ACTIVATION_NONE};
}

/* Adds what the other ranks send back for this one's rows. */
static void finish_return(const LayerPass *pass, Tensor out, const HaloExchange *exchange) {
    Engine *engine = pass->engine;
    halo_exchange_wait(engine, exchange);
    Epilogue adding = adding_to(out);
    if (exchange->receive.rows > 0)
        ops_spmm(&engine->device, out, route_backward(pass->stage->block).apply, exchange->receive,
                 &adding, (Poll){0});
    engine_give(engine, exchange->receive);
}

/* out = the gradient of the piece's own rows. The remote rows' leaves once `under_way`, if there is
 * one, has arrived. */
static void undo_piece(const LayerPass *pass, Tensor out, const Piece *piece,
                       const SpanGradients *all, const HaloExchange *under_way) {
    Engine *engine = pass->engine;
    const Device *device = &engine->device;
    const Attention *attention = &piece->attention;
    AttentionGradients gradients = piece_gradients(pass, piece, all);
    if (!is_v2(pass))
        gradients.target_scores = engine_take_shape(
            engine, tensor_packed(TYPE_F32, all->of_heads.rows, attention->heads));
    ops_attend_backward_targets(device, attention, piece->sides, SIDE_COUNT, &gradients);
    Epilogue adding = adding_to(all->target_scores);
    if (piece->is_slice)
        ops_map(device, all->target_scores, gradients.target_scores, &adding);

    HaloExchange exchange =
        halo_exchange_take(engine, route_backward(pass->stage->block), gradients.out,
                           halo_piece_mode(pass->gradients_halo, piece->first));
    gradients.source_scores = all->source_scores[REMOTE];
    ops_attend_backward_sources(device, exchange.send, attention, &piece->sides[REMOTE], &gradients,
                                engine_poll(engine));
    give_remote_rows(engine, piece);
    if (under_way != NULL)
        halo_exchange_wait(engine, under_way);
    halo_exchange_start(engine, &exchange);
    gradients.source_scores = all->source_scores[OWN];
    ops_attend_backward_sources(device, out, attention, &piece->sides[OWN], &gradients,
                                engine_poll(engine));
    engine_give(engine, gradients.target_scores);
    finish_return(pass, out, &exchange);
}

/* Sends a piece of the transformed rows as the forward pass did, so the same numbers arrive. */
static HaloExchange send_again(Engine *engine, const Span *span, int64_t first) {
    const HaloPieces *pieces = &span->pieces;
    return halo_exchange_send(engine, pieces->route,
                              halo_piece(pieces->input, first - span->start, pieces->columns),
                              halo_piece_mode(pieces->mode, first - span->start));
}

static void undo_span(const LayerPass *pass, const Span *span, const SpanGradients *gradients) {
    Engine *engine = pass->engine;
    HaloExchange fetch = {.receive = pass->stage->saved.extra[REMOTE_ROWS]};
    if (!span->is_one_piece) {
        fetch = send_again(engine, span, span->start);
        halo_exchange_wait(engine, &fetch);
    }
    for (int64_t first = span->start; first < span->end; first += span->pieces.columns) {
        Piece piece = piece_in(pass, span, first);
        Tensor remote_rows = fetch.receive;
        bool is_last = first + piece.columns == span->end;
        if (!is_last)
            fetch = send_again(engine, span, first + piece.columns);
        take_remote_rows(engine, &piece, remote_rows);
        undo_piece(pass, tensor_columns(gradients->rows, first - span->start, piece.columns),
                   &piece, gradients, is_last ? NULL : &fetch);
    }
}

static Tensor take_zeros(Engine *engine, int64_t rows) {
    Tensor zeros = engine_take_shape(engine, tensor_packed(TYPE_F32, rows, 1));
    ops_zero(&engine->device, zeros);
    return zeros;
}

/* The vectors' gradients need the head's rows once all slices are done. Only then does its gradient
 * overwrite them. */
static void undo_sliced_head(const LayerPass *pass, const Span *span, SpanGradients sums) {
    Engine *engine = pass->engine;
    Piece head = piece_at(pass, span->start, span->end - span->start);
    Tensor rows = head.sides[OWN].rows;
    Route route = route_backward(pass->stage->block);
    sums.rows = engine_take(engine, rows.rows, rows.columns);
    sums.target_scores = take_zeros(engine, sums.of_heads.rows);
    sums.source_scores[OWN] = take_zeros(engine, rows.rows);
    HaloExchange back = halo_exchange_take(engine, route, sums.source_scores[OWN], (HaloMode){0});
    ops_zero(&engine->device, back.send);
    sums.source_scores[REMOTE] = back.send;
    undo_span(pass, span, &sums);
    halo_exchange_start(engine, &back);
    finish_return(pass, sums.source_scores[OWN], &back);

    AttentionGradients gradients = piece_gradients(pass, &head, &sums);
    gradients.target_scores = sums.target_scores;
    gradients.source_scores = sums.source_scores[OWN];
    ops_attention_scores_backward(&engine->device, rows, sums.rows, &head.attention,
                                  &head.sides[OWN], &gradients);
    engine_give(engine, sums.rows);
    engine_give(engine, sums.target_scores);
    engine_give(engine, sums.source_scores[OWN]);
}

void gat_undo_attention(const LayerPass *pass, Tensor of_heads, Tensor of_edge_vectors) {
    Engine *engine = pass->engine;
    Tensor rows = pass->stage->saved.transformed;
    SpanGradients gradients = {.of_heads = of_heads, .edge_vectors = of_edge_vectors, .rows = rows};
    Span span = span_at(pass, 0);
    if (span.is_sliced) {
        for (int64_t start = 0; start < rows.columns; start = span.end) {
            span = span_at(pass, start);
            undo_sliced_head(pass, &span, gradients);
        }
        return;
    }
    /* Only the host can overwrite the rows of whole heads as it goes. */
    if (!device_is_host(&engine->device))
        gradients.rows = engine_take(engine, rows.rows, rows.columns);
    if (is_v2(pass))
        gradients.target_rows = engine_take(engine, of_heads.rows, rows.columns);
    undo_span(pass, &span, &gradients);
    engine_give(engine, pass->stage->saved.target_rows);
    pass->stage->saved.target_rows = gradients.target_rows;
    if (!device_is_host(&engine->device))
        engine_give(engine, rows);
    pass->stage->saved.transformed = gradients.rows;
}
