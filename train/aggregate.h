/* Aggregation over a block, across ranks. Calls with an engine are collective, and belong inside a
 * pass. */
#ifndef TRAIN_AGGREGATE_H
#define TRAIN_AGGREGATE_H

#include "train/block.h"
#include "train/engine.h"

/* Where a layer keeps the rows that it last received. */
typedef struct {
    Tensor rows; /* packed [rows received, width]; absent where nothing is kept */
    bool reuse;  /* skip the exchange, on every rank */
} HaloCache;

/* out[targets] = finish(the aggregation of input[sources]) */
void aggregate_forward(Engine *engine, Tensor out, const Block *block, Tensor input,
                       const Finish *finish, HaloCache cache);
/* out[sources] = finish(the transposed aggregation of gradient[targets]). The gate is not `out`. */
void aggregate_backward(Engine *engine, Tensor out, const Block *block, Tensor gradient,
                        const Finish *finish);

/* For aggregations that are no product. out = local * input + apply * exchange(send * input) */
typedef struct {
    const Sparse *send, *local, *apply;
    const int64_t *send_starts, *receive_starts;
} Route;

Route route_forward(const Block *block);
Route route_backward(const Block *block);

/* Takes the tensors of an exchange of rows like those of `input`. */
Exchange halo_buffers(Engine *engine, Route route, Tensor input, HaloCache cache);
/* Takes them, and starts to send. */
Exchange halo_send(Engine *engine, Route route, Tensor input, HaloCache cache);
/* Gives back the rows sent. Those received are the caller's to give back. */
void halo_wait(Engine *engine, const Exchange *exchange, HaloCache cache);

#endif
