/* What a rank computes with: its device, its link to the other ranks and its temporary memory. */
#ifndef TRAIN_ENGINE_H
#define TRAIN_ENGINE_H

#include "kernels/ops.h"
#include "train/profile.h"
#include "train/transport.h"
#include "train/workspace.h"

/* Must stay where it was opened. */
typedef struct {
    Device device;
    Transport transport;
    Workspace workspace;
    PhaseClock clock;
    int threads;
    ElementType rows_type;            /* of features, activations, their gradients and messages */
    Profile *profile;                 /* while one is taken */
    int layer;                        /* at work, or NO_LAYER */
    int64_t halo_bytes, reduce_bytes; /* sent so far */
} Engine;

/* As --precision spells the floating-point types; ends with NULL. */
extern const char *const PRECISION_NAMES[];

/* Collective. `threads` is --threads, or 0. Close it whatever the result. */
MUST_CHECK Status engine_open(Engine *engine, int64_t threads, ElementType rows_type);
/* Accepts a zeroed engine. */
void engine_close(Engine *engine);
/* Prints ranks, threads and kernels. Collective. */
void engine_announce(const Engine *engine);

/* Ends any profile, and starts a new one if there are layers. Collective. */
void engine_set_profile(Engine *engine, int layers);

/* A pass takes the same tensors in the same order whenever it runs. It is rehearsed once, without
 * computing or sending anything, and can then be run any number of times. */
typedef void Pass(void *context);
void engine_rehearse(Engine *engine, Ledger *ledger, Pass *pass, void *context);
void engine_run(Engine *engine, Ledger *ledger, Pass *pass, void *context);

/* The rest is for use inside a pass. */
Tensor engine_take(Engine *engine, int64_t rows, int64_t columns); /* of rows_type */
Tensor engine_take_shape(Engine *engine, Tensor shape);
void engine_give(Engine *engine, Tensor tensor);
void engine_enter(Engine *engine, Phase phase);

/* The transport's calls, counted and timed. */
void engine_exchange_start(Engine *engine, const Exchange *exchange);
Poll engine_exchange_poll(Engine *engine);
void engine_exchange_finish(Engine *engine);
void engine_all_reduce(Engine *engine, Tensor values);
void engine_all_gather(Engine *engine, Tensor mine, const int64_t *starts, Tensor all);

#endif
