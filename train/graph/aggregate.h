/* Aggregation over a block, across ranks. Calls with an engine are collective, and belong inside a
 * pass. */
#ifndef TRAIN_GRAPH_AGGREGATE_H
#define TRAIN_GRAPH_AGGREGATE_H

#include "train/engine/engine.h"
#include "train/graph/block.h"
#include "train/graph/halo_drift.h"

/* How one exchange may depart from the exact one. Zeroed, it does not. */
typedef struct {
    Tensor kept; /* for the rows last received, packed; absent where none are kept */
    bool reuse;  /* skip the exchange, on every rank */
    Quantisation quantisation;
    HaloDrift *drift; /* or NULL. Needs `kept`, and takes the place of the two above */
    DriftRule drift_rule;
} HaloMode;

/* out[targets] = epilogue(the aggregation of input[sources]). A maximum takes no epilogue. */
void aggregate_forward(Engine *engine, Tensor out, const Block *block, Tensor input,
                       const Epilogue *epilogue, HaloMode mode);
/* out[sources] = epilogue(the transposed aggregation of gradient[targets]), for sums. */
void aggregate_backward(Engine *engine, Tensor out, const Block *block, Tensor gradient,
                        const Epilogue *epilogue, HaloMode mode);

/* aggregate_max.c: out[targets] = the maxima of input[sources]. With `ties`, which is optional,
 * this is for a backward pass, and returns the rows received, unless those came in pieces. */
Tensor aggregate_max_forward(Engine *engine, Tensor out, Tensor ties, const Block *block,
                             Tensor input, HaloMode mode);

/* The sources as a forward call saw them. */
typedef struct {
    Tensor input;
    Tensor received; /* its result, which the backward call gives back */
    HaloMode mode;
} MaxSources;

/* out[sources] = epilogue(the gradient of the input). `out` is no other tensor but the addend. */
void aggregate_max_backward(Engine *engine, Tensor out, const Block *block, MaxSources sources,
                            MaximaGradient gradient, const Epilogue *epilogue, HaloMode mode);

/* A large exchange goes in pieces, which are some columns of all its rows. Returns the columns of a
 * piece, for rows like `rows`: all of them, or whole heads of attention, where `head_columns` is
 * not 0. Local, and the same on all ranks. */
int64_t halo_piece_columns(const Engine *engine, const Block *block, Tensor rows, HaloMode mode,
                           int64_t head_columns);

/* Whether the gate of aggregate_backward may be `out`. Local. */
bool aggregate_may_overwrite_gate(const Engine *engine, const Block *block, Tensor gradient,
                                  HaloMode mode);
/* Whether the output of either call may be its input, which spares a tensor. Local. */
bool aggregate_may_overwrite_input(const Engine *engine, const Block *block, Tensor input,
                                   HaloMode mode);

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

/* The piece that starts at column `first`. It is absent past the last column. */
Tensor halo_piece(Tensor rows, int64_t first, int64_t columns);
Epilogue halo_piece_epilogue(const Epilogue *epilogue, int64_t first, int64_t columns);
HaloMode halo_piece_mode(HaloMode mode, int64_t first);

/* The exchange of `input`. For each piece in turn, send it, do local work, and receive it. */
typedef struct {
    Route route;
    Tensor input;
    HaloMode mode;
    int64_t first, columns; /* of the piece under way */
    bool holds_two;         /* unless even the narrowest piece is larger than it should be */
    HaloExchange exchange, next;
} HaloPieces;

HaloPieces halo_pieces_make(const Engine *engine, const Block *block, Route route, Tensor input,
                            HaloMode mode, int64_t head_columns);
/* The same along the forward route, for a layer that can cut its heads into slices. Where a head is
 * wider than a piece should be, these are the slices of the one that starts at column `first`, and
 * their input is its columns alone. */
HaloPieces halo_pieces_of_heads(const Engine *engine, const Block *block, Tensor input,
                                HaloMode mode, int64_t head_columns, int64_t first);
/* Where two are held, this fills the next piece too. */
void halo_pieces_send(Engine *engine, HaloPieces *pieces);
/* Returns the rows received, which are the
 * caller's to give back. From then on, that piece's columns of the input may change. */
Tensor halo_pieces_receive(Engine *engine, HaloPieces *pieces);

#endif
