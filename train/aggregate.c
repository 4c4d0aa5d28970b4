#include "train/aggregate.h"

/* out = local * input + apply * exchange(send * input) */
typedef struct {
    const Sparse *send, *local, *apply;
    const int64_t *send_starts, *receive_starts;
} Route;

static void follow(Engine *engine, Tensor out, Route route, Tensor input, const Finish *finish,
                   HaloCache cache) {
    const Device *device = &engine->device;
    Exchange exchange = {
        .send = engine_take_shape(engine, tensor_packed(input.type, route.send->rows, out.columns)),
        .receive = tensor_present(cache.rows)
                       ? cache.rows
                       : engine_take_shape(
                             engine, tensor_packed(input.type, route.apply->columns, out.columns)),
        .send_starts = route.send_starts,
        .receive_starts = route.receive_starts,
    };
    if (!cache.reuse) {
        ops_spmm(device, exchange.send, route.send, input, NULL, (Poll){0});
        engine_exchange_start(engine, &exchange);
    }

    /* The local edges go while the rows travel. Whichever product is last does the finishing. */
    bool receives = exchange.receive.rows > 0;
    Finish last = finish != NULL ? *finish : PLAIN_FINISH, first = PLAIN_FINISH;
    first.addend = last.addend;
    ops_spmm(device, out, route.local, input, receives ? &first : &last,
             engine_exchange_poll(engine));
    if (!cache.reuse)
        engine_exchange_finish(engine);
    last.addend = out;
    if (receives)
        ops_spmm(device, out, route.apply, exchange.receive, &last, (Poll){0});
    engine_give(engine, exchange.send);
    engine_give(engine, exchange.receive);
}

void aggregate_forward(Engine *engine, Tensor out, const Block *block, Tensor input,
                       const Finish *finish, HaloCache cache) {
    Route route = {&block->send.forward, &block->local.forward, &block->apply.forward,
                   block->send_starts, block->receive_starts};
    follow(engine, out, route, input, finish, cache);
}

void aggregate_backward(Engine *engine, Tensor out, const Block *block, Tensor gradient,
                        const Finish *finish) {
    Route route = {&block->apply.backward, &block->local.backward, &block->send.backward,
                   block->receive_starts, block->send_starts};
    follow(engine, out, route, gradient, finish, (HaloCache){0});
}
