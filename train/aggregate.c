#include "train/aggregate.h"

Route route_forward(const Block *block) {
    return (Route){&block->send.forward, &block->local.forward, &block->apply.forward,
                   block->send_starts, block->receive_starts};
}

Route route_backward(const Block *block) {
    return (Route){&block->apply.backward, &block->local.backward, &block->send.backward,
                   block->receive_starts, block->send_starts};
}

Exchange halo_buffers(Engine *engine, Route route, Tensor input, HaloCache cache) {
    Exchange exchange = {.receive = cache.rows,
                         .send_starts = route.send_starts,
                         .receive_starts = route.receive_starts};
    exchange.send =
        engine_take_shape(engine, tensor_packed(input.type, route.send->rows, input.columns));
    if (!tensor_present(cache.rows))
        exchange.receive = engine_take_shape(
            engine, tensor_packed(input.type, route.apply->columns, input.columns));
    return exchange;
}

Exchange halo_send(Engine *engine, Route route, Tensor input, HaloCache cache) {
    Exchange exchange = halo_buffers(engine, route, input, cache);
    if (!cache.reuse) {
        ops_spmm(&engine->device, exchange.send, route.send, input, NULL, (Poll){0});
        engine_exchange_start(engine, &exchange);
    }
    return exchange;
}

void halo_wait(Engine *engine, const Exchange *exchange, HaloCache cache) {
    if (!cache.reuse)
        engine_exchange_finish(engine);
    engine_give(engine, exchange->send);
}

static void follow(Engine *engine, Tensor out, Route route, Tensor input, const Finish *finish,
                   HaloCache cache) {
    const Device *device = &engine->device;
    Exchange exchange = halo_send(engine, route, input, cache);

    /* The local edges go while the rows travel. Whichever product is last does the finishing. */
    bool receives = exchange.receive.rows > 0;
    Finish last = finish != NULL ? *finish : PLAIN_FINISH, first = PLAIN_FINISH;
    first.addend = last.addend;
    ops_spmm(device, out, route.local, input, receives ? &first : &last,
             engine_exchange_poll(engine));
    halo_wait(engine, &exchange, cache);
    last.addend = out;
    if (receives)
        ops_spmm(device, out, route.apply, exchange.receive, &last, (Poll){0});
    engine_give(engine, exchange.receive);
}

void aggregate_forward(Engine *engine, Tensor out, const Block *block, Tensor input,
                       const Finish *finish, HaloCache cache) {
    follow(engine, out, route_forward(block), input, finish, cache);
}

void aggregate_backward(Engine *engine, Tensor out, const Block *block, Tensor gradient,
                        const Finish *finish) {
    follow(engine, out, route_backward(block), gradient, finish, (HaloCache){0});
}
