/* Aggregation over a block, across ranks. Calls with an engine are collective, and belong inside a
 * pass. */
#ifndef TRAIN_GRAPH_AGGREGATE_H
#define TRAIN_GRAPH_AGGREGATE_H

#include "train/engine/engine.h"
#include "train/graph/block.h"

/* How one exchange may depart from the exact one. Zeroed, it does not. */
typedef struct {
    Tensor kept; /* for the rows last received, packed; absent where none are kept */
    bool reuse;  /* skip the exchange, on every rank */
    Quantisation quantisation;
} HaloMode;

/* out[targets] = epilogue(the aggregation of input[sources]) */
void aggregate_forward(Engine *engine, Tensor out, const Block *block, Tensor input,
                       const Epilogue *epilogue, HaloMode mode);
/* out[sources] = epilogue(the transposed aggregation of gradient[targets]). */
void aggregate_backward(Engine *engine, Tensor out, const Block *block, Tensor gradient,
                        const Epilogue *epilogue, HaloMode mode);
/* Whether the gate of that call may be `out`: where it takes a single product. Local. */
static inline bool aggregate_may_overwrite_gate(const Engine *engine, const Block *block) {
    return block->send.forward.rows == 0 && !engine->device.unfused;
}

/* Whether the output of either call may be its input, which spares a tensor. Local. */
static inline bool aggregate_may_overwrite_input(const Engine *engine, const Block *block) {
    const Sparse *local = &block->local.forward;
    return ops_spmm_suits_in_place(&engine->device, local,
                                   engine->device.counter != NULL ? block->least_entries
                                                                  : sparse_entries(local));
}

/* For aggregations that are no product. out = local * input + apply * exchange(send * input) */
typedef struct {
    const Sparse *send, *local, *apply;
    const int64_t *send_starts, *receive_starts;
} Route;

Route route_forward(const Block *block);
Route route_backward(const Block *block);

typedef struct {
    Tensor send, receive;
    Exchange wire; /* the same tensors, unless they travel in fewer bits */
    HaloMode mode;
} HaloExchange;

/* Takes the tensors of an exchange of rows like those of `input`. */
HaloExchange halo_exchange_take(Engine *engine, Route route, Tensor input, HaloMode mode);
/* Once `send` is filled. */
void halo_exchange_start(Engine *engine, const HaloExchange *exchange);
/* Does both, and fills `send` between them. */
HaloExchange halo_exchange_send(Engine *engine, Route route, Tensor input, HaloMode mode);
/* Gives back all but the rows received, which are the caller's to give back. */
void halo_exchange_wait(Engine *engine, const HaloExchange *exchange);

#endif
