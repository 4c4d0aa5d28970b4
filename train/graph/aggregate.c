#include "train/graph/aggregate.h"

#include "base/numbers.h"

/* A piece starts where a GPU can load whole vectors. */
enum { PIECE_STEP = 8 };
/* Where nothing sets the size. A small exchange gains too little from pieces, and narrow ones are
 * slow: each takes a pass over the edges, and has a header for its levels. */
enum { SMALL_EXCHANGE_BYTES = 16 << 20, FAST_COLUMNS = 32, LEAST_LEVELLED_COLUMNS = 64 };
/* Attention in pieces fetches its rows twice, so it stays whole until it is this much larger. */
enum { ATTENTION_FACTOR = 4 };

Route route_forward(const Block *block) {
    return (Route){.send = &block->send.forward,
                   .local = &block->local.forward,
                   .apply = &block->apply.forward,
                   .send_starts = block->send_starts,
                   .receive_starts = block->receive_starts};
}

Route route_backward(const Block *block) {
    return (Route){.send = &block->apply.backward,
                   .local = &block->local.backward,
                   .apply = &block->send.backward,
                   .send_starts = block->receive_starts,
                   .receive_starts = block->send_starts};
}

HaloExchange halo_exchange_take(Engine *engine, Route route, Tensor input, HaloMode mode) {
    Tensor send =
        engine_take_shape(engine, tensor_packed(input.type, route.send->rows, input.columns));
    Tensor receive = mode.kept;
    if (!tensor_present(receive))
        receive = engine_take_shape(engine,
                                    tensor_packed(input.type, route.apply->columns, input.columns));
    Exchange wire = {send, receive, route.send_starts, route.receive_starts};
    int64_t packed_bytes = quantisation_row_bytes(mode.quantisation.bits, input.columns);
    if (packed_bytes >= tensor_row_bytes(send))
        mode.quantisation.bits = 0; /* a very narrow row would only grow */
    if (mode.quantisation.bits > 0) {
        wire.send = engine_take_shape(engine, tensor_packed(TYPE_I8, send.rows, packed_bytes));
        wire.receive =
            engine_take_shape(engine, tensor_packed(TYPE_I8, receive.rows, packed_bytes));
    }
    return (HaloExchange){send, receive, wire, mode};
}

void halo_exchange_start(Engine *engine, const HaloExchange *exchange) {
    if (exchange->mode.reuse)
        return;
    if (exchange->mode.quantisation.bits > 0)
        ops_pack(&engine->device, exchange->wire.send, exchange->send, exchange->mode.quantisation);
    if (exchange->mode.drift != NULL)
        halo_drift_start(engine, exchange->mode.drift, &exchange->wire, exchange->mode.drift_rule);
    else
        engine_exchange_start(engine, &exchange->wire);
}

HaloExchange halo_exchange_send(Engine *engine, Route route, Tensor input, HaloMode mode) {
    HaloExchange exchange = halo_exchange_take(engine, route, input, mode);
    if (!mode.reuse)
        ops_spmm(&engine->device, exchange.send, route.send, input, NULL, engine_poll(engine));
    halo_exchange_start(engine, &exchange);
    return exchange;
}

void halo_exchange_wait(Engine *engine, const HaloExchange *exchange) {
    int bits = exchange->mode.quantisation.bits;
    if (exchange->mode.drift != NULL)
        halo_drift_finish(engine, exchange->mode.drift, exchange->receive);
    else if (!exchange->mode.reuse)
        engine_exchange_finish(engine);
    if (!exchange->mode.reuse && bits > 0)
        ops_unpack(&engine->device, exchange->receive, exchange->wire.receive, bits);
    if (bits > 0) {
        engine_give(engine, exchange->wire.send);
        engine_give(engine, exchange->wire.receive);
    }
    engine_give(engine, exchange->send);
}

static int64_t exchange_bytes(const Block *block, Tensor rows, int64_t columns) {
    return block->halo_size.most_rows * columns * type_size(rows.type);
}

/* By default, two pieces take as much as the rank's own rows. */
static int64_t piece_bytes(const Engine *engine, const Block *block, Tensor rows) {
    int64_t own = block->halo_size.mean_nodes * rows.columns * type_size(rows.type);
    return engine->piece_bytes > 0 ? engine->piece_bytes : max_i64(own, SMALL_EXCHANGE_BYTES) / 2;
}

/* 0 where the exchange is one piece. */
static int64_t widest_piece(const Engine *engine, const Block *block, Tensor rows, HaloMode mode,
                            bool attends) {
    int64_t bytes = piece_bytes(engine, block, rows), whole_bytes = bytes, least = PIECE_STEP;
    if (engine->piece_bytes == 0) {
        whole_bytes *= attends ? 2 * ATTENTION_FACTOR : 2;
        bool has_levels = mode.quantisation.bits > 0 && mode.quantisation.bits < 16;
        least = has_levels ? LEAST_LEVELLED_COLUMNS : FAST_COLUMNS;
    }
    if (exchange_bytes(block, rows, rows.columns) <= whole_bytes || tensor_present(mode.kept))
        return 0;
    return max_i64(bytes / exchange_bytes(block, rows, 1), least);
}

/* Of pieces that are about equal, and of whole heads unless `head_columns` is 0. */
static int64_t divide_columns(int64_t columns, int64_t widest, int64_t head_columns) {
    int64_t step = head_columns > 0 ? head_columns : PIECE_STEP;
    while (step % PIECE_STEP != 0 ||
           (head_columns == 0 && 2 * step <= min_i64(widest, FAST_COLUMNS)))
        step *= 2;
    int64_t pieces = divide_up(columns, max_i64(widest / step, 1) * step);
    return min_i64(round_up(divide_up(columns, pieces), step), columns);
}

int64_t halo_piece_columns(const Engine *engine, const Block *block, Tensor rows, HaloMode mode,
                           int64_t head_columns) {
    int64_t widest = widest_piece(engine, block, rows, mode, head_columns > 0);
    return widest > 0 ? divide_columns(rows.columns, widest, head_columns) : rows.columns;
}

Tensor halo_piece(Tensor rows, int64_t first, int64_t columns) {
    return first < rows.columns
               ? tensor_columns(rows, first, min_i64(columns, rows.columns - first))
               : NO_TENSOR;
}

Epilogue halo_piece_epilogue(const Epilogue *epilogue, int64_t first, int64_t columns) {
    Epilogue piece = epilogue != NULL ? *epilogue : PLAIN_EPILOGUE;
    piece.addend = halo_piece(piece.addend, first, columns);
    piece.bias = halo_piece(piece.bias, first, columns);
    piece.gate = halo_piece(piece.gate, first, columns);
    piece.dropout.first_column += (uint32_t)first;
    return piece;
}

HaloMode halo_piece_mode(HaloMode mode, int64_t first) {
    if (first > 0 && mode.quantisation.bits > 0)
        mode.quantisation.key = random_at(random_mix(mode.quantisation.key), (uint64_t)first);
    return mode;
}

static bool holds_two(const Engine *engine, const Block *block, Tensor rows, int64_t columns) {
    return exchange_bytes(block, rows, columns) <= piece_bytes(engine, block, rows);
}

HaloPieces halo_pieces_make(const Engine *engine, const Block *block, Route route, Tensor input,
                            HaloMode mode, int64_t head_columns) {
    int64_t columns = halo_piece_columns(engine, block, input, mode, head_columns);
    return (HaloPieces){.route = route,
                        .input = input,
                        .mode = mode,
                        .columns = columns,
                        .holds_two = holds_two(engine, block, input, columns)};
}

HaloPieces halo_pieces_of_heads(const Engine *engine, const Block *block, Tensor input,
                                HaloMode mode, int64_t head_columns, int64_t first) {
    HaloPieces pieces =
        halo_pieces_make(engine, block, route_forward(block), input, mode, head_columns);
    int64_t widest = widest_piece(engine, block, input, mode, true);
    if (widest == 0 || widest >= head_columns)
        return pieces;
    pieces.input = tensor_columns(input, first, head_columns);
    pieces.mode = halo_piece_mode(mode, first);
    pieces.columns = divide_columns(head_columns, widest, 0);
    pieces.holds_two = holds_two(engine, block, input, pieces.columns);
    return pieces;
}

static HaloExchange fill_piece(Engine *engine, const HaloPieces *pieces, int64_t first) {
    Tensor rows = halo_piece(pieces->input, first, pieces->columns);
    HaloExchange exchange =
        halo_exchange_take(engine, pieces->route, rows, halo_piece_mode(pieces->mode, first));
    if (!exchange.mode.reuse)
        ops_spmm(&engine->device, exchange.send, pieces->route.send, rows, NULL,
                 engine_poll(engine));
    return exchange;
}

static bool holds_next(const HaloPieces *pieces) {
    return pieces->holds_two && pieces->first + pieces->columns < pieces->input.columns;
}

/* A link would idle between two pieces, so the host's transport has both under way. */
void halo_pieces_send(Engine *engine, HaloPieces *pieces) {
    if (pieces->first > 0 && pieces->holds_two) {
        pieces->exchange = pieces->next;
    } else {
        pieces->exchange = fill_piece(engine, pieces, pieces->first);
        halo_exchange_start(engine, &pieces->exchange);
    }
    if (!holds_next(pieces))
        return;
    pieces->next = fill_piece(engine, pieces, pieces->first + pieces->columns);
    if (device_is_host(&engine->device))
        halo_exchange_start(engine, &pieces->next);
}

Tensor halo_pieces_receive(Engine *engine, HaloPieces *pieces) {
    halo_exchange_wait(engine, &pieces->exchange);
    if (holds_next(pieces) && !device_is_host(&engine->device))
        halo_exchange_start(engine, &pieces->next);
    pieces->first += pieces->columns;
    return pieces->exchange.receive;
}

static bool goes_in_pieces(const Engine *engine, const Block *block, Tensor rows, HaloMode mode) {
    return halo_piece_columns(engine, block, rows, mode, 0) < rows.columns;
}

/* A piece's local sums have a tensor of their own, and so leave the gate and the input alone. */
bool aggregate_may_overwrite_gate(const Engine *engine, const Block *block, Tensor gradient,
                                  HaloMode mode) {
    return (block->send.forward.rows == 0 || goes_in_pieces(engine, block, gradient, mode)) &&
           !engine->device.unfused;
}

bool aggregate_may_overwrite_input(const Engine *engine, const Block *block, Tensor input,
                                   HaloMode mode) {
    const Sparse *local = &block_full(block)->local.forward;
    if (goes_in_pieces(engine, block, input, mode))
        return local->rows == local->columns;
    return ops_spmm_suits_in_place(&engine->device, local,
                                   engine->device.counter != NULL ? block->least_entries
                                                                  : sparse_entries(local));
}

static void follow(Engine *engine, Tensor out, const Block *block, Route route, Tensor input,
                   const Epilogue *epilogue, HaloMode mode) {
    const Device *device = &engine->device;
    HaloPieces pieces = halo_pieces_make(engine, block, route, input, mode, 0);
    int64_t columns = pieces.columns;
    bool is_whole = columns == input.columns, applies = !is_whole || route.apply->columns > 0;
    for (int64_t first = 0; first < input.columns; first += columns) {
        halo_pieces_send(engine, &pieces);
        Tensor result = halo_piece(out, first, columns);
        Tensor sums =
            is_whole ? out
                     : engine_take_shape(engine, tensor_padded(out.type, out.rows, result.columns));
        /* The local edges go while the rows travel. Whichever product is last does the finishing.
         */
        Epilogue last = halo_piece_epilogue(epilogue, first, columns), adding = PLAIN_EPILOGUE;
        adding.addend = last.addend;
        ops_spmm(device, sums, route.local, halo_piece(input, first, columns),
                 applies ? &adding : &last, engine_poll(engine));
        Tensor received = halo_pieces_receive(engine, &pieces);
        last.addend = sums;
        if (applies)
            ops_spmm(device, result, route.apply, received, &last, engine_poll(engine));
        engine_give(engine, received);
        if (!is_whole)
            engine_give(engine, sums);
    }
}

void aggregate_forward(Engine *engine, Tensor out, const Block *block, Tensor input,
                       const Epilogue *epilogue, HaloMode mode) {
    REQUIRE(!block->takes_max || epilogue == NULL);
    if (block->takes_max)
        (void)aggregate_max_forward(engine, out, NO_TENSOR, block, input, mode);
    else
        follow(engine, out, block, route_forward(block), input, epilogue, mode);
}

void aggregate_backward(Engine *engine, Tensor out, const Block *block, Tensor gradient,
                        const Epilogue *epilogue, HaloMode mode) {
    follow(engine, out, block, route_backward(block), gradient, epilogue, mode);
}
