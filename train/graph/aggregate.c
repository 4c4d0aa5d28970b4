#include "train/graph/aggregate.h"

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
    if (!exchange->mode.reuse)
        engine_exchange_finish(engine);
    if (!exchange->mode.reuse && bits > 0)
        ops_unpack(&engine->device, exchange->receive, exchange->wire.receive, bits);
    if (bits > 0) {
        engine_give(engine, exchange->wire.send);
        engine_give(engine, exchange->wire.receive);
    }
    engine_give(engine, exchange->send);
}

static void follow(Engine *engine, Tensor out, Route route, Tensor input, const Epilogue *epilogue,
                   HaloMode mode) {
    const Device *device = &engine->device;
    HaloExchange exchange = halo_exchange_send(engine, route, input, mode);

    /* The local edges go while the rows travel. Whichever product is last does the finishing. */
    bool receives = exchange.receive.rows > 0;
    Epilogue last = epilogue != NULL ? *epilogue : PLAIN_EPILOGUE, first = PLAIN_EPILOGUE;
    first.addend = last.addend;
    ops_spmm(device, out, route.local, input, receives ? &first : &last, engine_poll(engine));
    halo_exchange_wait(engine, &exchange);
    last.addend = out;
    if (receives)
        ops_spmm(device, out, route.apply, exchange.receive, &last, engine_poll(engine));
    engine_give(engine, exchange.receive);
}

void aggregate_forward(Engine *engine, Tensor out, const Block *block, Tensor input,
                       const Epilogue *epilogue, HaloMode mode) {
    follow(engine, out, route_forward(block), input, epilogue, mode);
}

void aggregate_backward(Engine *engine, Tensor out, const Block *block, Tensor gradient,
                        const Epilogue *epilogue, HaloMode mode) {
    follow(engine, out, route_backward(block), gradient, epilogue, mode);
}
