#include "base/memory.h"
#include "train/transports.h"

typedef struct {
    void *data;
    int64_t bytes;
} Pinned;

typedef struct {
    const Accelerator *accelerator;
    Transport host;
    Pinned outgoing, incoming;
    Tensor destination, arriving; /* of the exchange under way: on the device, and on the host */
} State;

/* The tensor's shape in pinned memory. No copy may be using that. */
static Tensor mirror(const State *state, Pinned *pinned, Tensor tensor) {
    if (pinned->data == NULL || tensor_bytes(tensor) > pinned->bytes) {
        if (pinned->data != NULL)
            state->accelerator->release_pinned(pinned->data);
        pinned->bytes = tensor_bytes(tensor);
        pinned->data = state->accelerator->allocate_pinned(pinned->bytes);
    }
    tensor.data = pinned->data;
    return tensor;
}

/* Its wait also ends the last copy from `incoming`. */
static Tensor fetch(State *state, Tensor tensor) {
    Tensor copy = mirror(state, &state->outgoing, tensor);
    state->accelerator->copy_out(copy.data, tensor.data, tensor_bytes(tensor));
    state->accelerator->wait();
    return copy;
}

static void deliver(const State *state, Tensor to, Tensor from) {
    state->accelerator->copy_in(to.data, from.data, tensor_bytes(to));
}

static void exchange_start(void *opaque, const Exchange *exchange) {
    State *state = opaque;
    Exchange on_host = *exchange;
    on_host.send = fetch(state, exchange->send);
    on_host.receive = state->arriving = mirror(state, &state->incoming, exchange->receive);
    state->destination = exchange->receive;
    state->host.exchange_start(state->host.state, &on_host);
}

static void exchange_poll(void *opaque) {
    State *state = opaque;
    state->host.exchange_poll(state->host.state);
}

static void exchange_finish(void *opaque) {
    State *state = opaque;
    state->host.exchange_finish(state->host.state);
    deliver(state, state->destination, state->arriving);
}

static int64_t all_reduce(void *opaque, Tensor values) {
    State *state = opaque;
    Tensor copy = fetch(state, values);
    int64_t sent = state->host.all_reduce(state->host.state, copy);
    deliver(state, values, copy);
    state->accelerator->wait(); /* the next fetch may replace this memory */
    return sent;
}

static void all_gather(void *opaque, Tensor mine, const int64_t *starts, Tensor all) {
    State *state = opaque;
    Tensor own = fetch(state, mine), gathered = mirror(state, &state->incoming, all);
    state->host.all_gather(state->host.state, own, starts, gathered);
    deliver(state, all, gathered);
}

static void close_state(void *opaque) {
    State *state = opaque;
    state->accelerator->wait();
    if (state->outgoing.data != NULL)
        state->accelerator->release_pinned(state->outgoing.data);
    if (state->incoming.data != NULL)
        state->accelerator->release_pinned(state->incoming.data);
    state->host.close(state->host.state);
    free(state);
}

Transport transport_open_staged(const Accelerator *accelerator, double timeout) {
    State *state = NEW_ARRAY(State, 1);
    *state = (State){.accelerator = accelerator, .host = transport_open_mpi(timeout)};
    return (Transport){.name = "staged through the host",
                       .exchange_start = exchange_start,
                       .exchange_poll = exchange_poll,
                       .exchange_finish = exchange_finish,
                       .all_reduce = all_reduce,
                       .all_gather = all_gather,
                       .close = close_state,
                       .state = state};
}
