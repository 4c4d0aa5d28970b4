/* Max aggregation across ranks. The target's rank finds which remote rows reach a maximum, by the
 * numbers that it received, so stale and quantised rows need no care. Rows that came in pieces are
 * fetched again for that. */
#include "train/graph/aggregate.h"

Tensor aggregate_max_forward(Engine *engine, Tensor out, Tensor ties, const Block *block,
                             Tensor input, HaloMode mode) {
    Route route = route_forward(block);
    HaloPieces pieces = halo_pieces_make(engine, block, route, input, mode, 0);
    int64_t columns = pieces.columns;
    bool receives = route.apply->columns > 0;
    for (int64_t first = 0; first < input.columns; first += columns) {
        halo_pieces_send(engine, &pieces);
        Maxima maxima = {.values = halo_piece(out, first, columns),
                         .ties = halo_piece(ties, first, columns),
                         .is_first = true,
                         .is_last = !receives};
        ops_maxima(&engine->device, &maxima, route.local, halo_piece(input, first, columns),
                   engine_poll(engine));
        Tensor received = halo_pieces_receive(engine, &pieces);
        maxima.is_first = false;
        maxima.is_last = true;
        if (receives)
            ops_maxima(&engine->device, &maxima, route.apply, received, engine_poll(engine));
        if (tensor_present(ties) && columns == input.columns)
            return received;
        engine_give(engine, received);
    }
    return NO_TENSOR;
}

/* As the forward pass did, so the same numbers arrive. */
static HaloExchange send_again(Engine *engine, const Block *block, MaxSources sources,
                               int64_t first, int64_t columns) {
    return halo_exchange_send(engine, route_forward(block),
                              halo_piece(sources.input, first, columns),
                              halo_piece_mode(sources.mode, first));
}

void aggregate_max_backward(Engine *engine, Tensor out, const Block *block, MaxSources sources,
                            MaximaGradient gradient, const Epilogue *epilogue, HaloMode mode) {
    const Device *device = &engine->device;
    Route route = route_backward(block);
    int64_t columns = halo_piece_columns(engine, block, sources.input, sources.mode, 0);
    HaloExchange fetch = {.receive = sources.received};
    if (columns < out.columns) {
        fetch = send_again(engine, block, sources, 0, columns);
        halo_exchange_wait(engine, &fetch);
    }
    for (int64_t first = 0; first < out.columns; first += columns) {
        Tensor remote = fetch.receive, result = halo_piece(out, first, columns);
        bool is_last = first + columns >= out.columns, applies = route.apply->columns > 0;
        if (!is_last)
            fetch = send_again(engine, block, sources, first + columns, columns);
        MaximaGradient piece = {{.values = halo_piece(gradient.maxima.values, first, columns),
                                 .ties = halo_piece(gradient.maxima.ties, first, columns)},
                                halo_piece(gradient.shares, first, columns)};
        HaloExchange exchange =
            halo_exchange_take(engine, route, result, halo_piece_mode(mode, first));
        if (!mode.reuse)
            ops_maxima_backward(device, exchange.send, &block->apply, remote, &piece, NULL,
                                engine_poll(engine));
        engine_give(engine, remote);
        if (!is_last)
            halo_exchange_wait(engine, &fetch);
        halo_exchange_start(engine, &exchange);

        Epilogue last = halo_piece_epilogue(epilogue, first, columns), adding = PLAIN_EPILOGUE;
        adding.addend = last.addend;
        piece.maxima.is_first = true;
        ops_maxima_backward(device, result, &block->local,
                            halo_piece(sources.input, first, columns), &piece,
                            applies ? &adding : &last, engine_poll(engine));
        halo_exchange_wait(engine, &exchange);
        last.addend = result;
        if (applies)
            ops_spmm(device, result, route.apply, exchange.receive, &last, engine_poll(engine));
        engine_give(engine, exchange.receive);
    }
}
