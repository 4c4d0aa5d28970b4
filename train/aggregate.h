/* Aggregation over a block, across ranks. Both calls are collective, and belong inside a pass. */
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

#endif
