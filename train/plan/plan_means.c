/* The means over relations whose sources never change, made once before the first epoch. */
#include "train/plan/plan.h"

#include "base/memory.h"
#include "train/comm/comm.h"

typedef struct {
    Engine *engine;
    const Plan *plan;
    ConstantMeans *first, *end;
    bool has_means; /* on this rank */
} MeansPass;

static void take_means(void *context) {
    const MeansPass *pass = context;
    if (!pass->has_means)
        return;
    const InputRows *rows = &pass->plan->input;
    Tensor input = engine_take(pass->engine, rows->rows, rows->width);
    input_rows_forward(rows, pass->engine, input);
    for (const ConstantMeans *means = pass->first; means < pass->end; means++)
        if (means->targets > 0)
            ops_spmm(&pass->engine->device, means->rows, &means->matrix.forward, input, NULL,
                     (Poll){0});
    engine_give(pass->engine, input);
}

/* Local. */
static Status make_room(MeansPass *pass) {
    const Engine *engine = pass->engine;
    for (ConstantMeans *means = pass->first; means < pass->end; means++) {
        if (means->targets == 0)
            continue;
        Tensor shape = tensor_padded(engine->rows_type, means->targets, pass->plan->input.width);
        TRY(device_try_tensor(&engine->device, shape, false, &means->rows));
        device_place(&engine->device, &means->matrix);
        pass->has_means = true;
    }
    return STATUS_OK;
}

Status plan_precompute_means(Plan *plan, Engine *engine) {
    const Block *block = plan->stages[0].block;
    if (block == NULL || block->segments == NULL)
        return STATUS_OK;
    ConstantMeans *constants = block->segments->constants;
    MeansPass pass = {.engine = engine,
                      .plan = plan,
                      .first = constants,
                      .end = constants + block->segments->relations};
    memory_trim();
    TRY(comm_agree(make_room(&pass)));
    TRY(engine_run_once(engine, take_means, &pass));
    for (ConstantMeans *means = pass.first; means < pass.end; means++)
        constant_means_free_matrix(means, &engine->device);
    return STATUS_OK;
}
