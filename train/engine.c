#include "train/engine.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/timer.h"
#include "train/comm.h"
#include "train/cores.h"

const char *const PRECISION_NAMES[] = {
    [TYPE_F32] = "fp32", [TYPE_BF16] = "bf16", [TYPE_F16] = "fp16", NULL};

Status engine_open(Engine *engine, int64_t threads, ElementType rows_type) {
    *engine = (Engine){.rows_type = rows_type,
                       .layer = NO_LAYER,
                       .transport = transport_open_mpi(),
                       .workspace.device = &engine->device};
    const char *kernels = getenv("HALOGRAPH_KERNELS");
    TRY(comm_agree(device_open(kernels != NULL && *kernels ? kernels : NULL, &engine->device)));
    engine->threads = cores_claim(threads);
    return STATUS_OK;
}

void engine_close(Engine *engine) {
    profile_free(engine->profile);
    workspace_free(&engine->workspace);
    if (engine->transport.close != NULL)
        engine->transport.close(engine->transport.state);
}

void engine_announce(const Engine *engine) {
    double extremes[2] = {-engine->threads, engine->threads};
    comm_max_numbers(extremes, 2);
    int fewest = (int)-extremes[0], most = (int)extremes[1], ranks = comm_size();
    char range[24] = "";
    if (fewest < most)
        (void)snprintf(range, sizeof range, "%d to ", fewest);
    log_info("%d rank%s, %s%d thread%s%s, %s (%s), %s", ranks, ranks > 1 ? "s" : "", range, most,
             most > 1 ? "s" : "", ranks > 1 ? " each" : "", engine->device.backend->device,
             engine->device.backend->kernels, PRECISION_NAMES[engine->rows_type]);
}

static void observe(void *context, Work work, double start) {
    Engine *engine = context;
    if (engine->profile != NULL)
        profile_add(engine->profile, engine->clock.current, engine->layer, work, start);
}

void engine_set_profile(Engine *engine, int layers) {
    profile_free(engine->profile);
    engine->profile = layers > 0 ? profile_new(layers) : NULL;
    engine->device.observer = (Observer){layers > 0 ? observe : NULL, engine};
}

void engine_run(Engine *engine, Ledger *ledger, Pass *pass, void *context) {
    workspace_begin(&engine->workspace, ledger);
    pass(context);
    workspace_end(&engine->workspace);
}

void engine_rehearse(Engine *engine, Ledger *ledger, Pass *pass, void *context) {
    engine->device.rehearsing = true;
    engine_run(engine, ledger, pass, context);
    engine->device.rehearsing = false;
}

Tensor engine_take(Engine *engine, int64_t rows, int64_t columns) {
    return engine_take_shape(engine, tensor_padded(engine->rows_type, rows, columns));
}

Tensor engine_take_shape(Engine *engine, Tensor shape) {
    return workspace_take(&engine->workspace, shape);
}

void engine_give(Engine *engine, Tensor tensor) {
    workspace_give(&engine->workspace, tensor);
}

void engine_enter(Engine *engine, Phase phase) {
    if (!engine->device.rehearsing)
        (void)phase_enter(&engine->clock, phase);
}

void engine_exchange_start(Engine *engine, const Exchange *exchange) {
    if (engine->device.rehearsing || comm_size() == 1)
        return;
    double start = timer_now();
    engine->halo_bytes += tensor_bytes(exchange->send);
    engine->transport.exchange_start(engine->transport.state, exchange);
    observe(engine, (Work){.kind = WORK_EXCHANGE_START}, start);
}

Poll engine_exchange_poll(Engine *engine) {
    return (Poll){engine->transport.exchange_poll, engine->transport.state};
}

void engine_exchange_finish(Engine *engine) {
    if (engine->device.rehearsing || comm_size() == 1)
        return;
    /* Only a training step's waits are a phase of their own. */
    Phase phase = engine->clock.current;
    double start = timer_now();
    if (phase == PHASE_FORWARD || phase == PHASE_BACKWARD)
        engine_enter(engine, PHASE_HALO_WAIT);
    engine->transport.exchange_finish(engine->transport.state);
    phase_resume(&engine->clock, phase);
    observe(engine, (Work){.kind = WORK_EXCHANGE_WAIT}, start);
}

void engine_all_reduce(Engine *engine, Tensor values) {
    if (engine->device.rehearsing || comm_size() == 1)
        return;
    double start = timer_now();
    int64_t bytes = engine->transport.all_reduce(engine->transport.state, values);
    engine->reduce_bytes += bytes;
    observe(engine, (Work){WORK_ALL_REDUCE, 0, (double)bytes}, start);
}

void engine_all_gather(Engine *engine, Tensor mine, const int64_t *starts, Tensor all) {
    if (engine->device.rehearsing)
        return;
    double start = timer_now();
    engine->transport.all_gather(engine->transport.state, mine, starts, all);
    observe(engine, (Work){WORK_ALL_GATHER, 0, (double)tensor_bytes(all)}, start);
}
