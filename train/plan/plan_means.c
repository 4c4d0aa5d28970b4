/* The means over relations whose sources never change, made once before the first epoch. */
#include "train/plan/plan.h"

#include "base/memory.h"
#include "train/comm/comm.h"

typedef struct {
    Engine *engine;
    const Plan *plan;
    ConstantMeans *first, *end;
} MeansPass;

static void take_means(void *context) {
    const MeansPass *pass = context;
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
static Status precompute(MeansPass *pass) {
    Engine *engine = pass->engine;
    const Device *device = &engine->device;
    bool has_means = false;
    for (ConstantMeans *means = pass->first; means < pass->end; means++) {
        if (means->targets == 0)
            continue;
        Tensor shape = tensor_padded(engine->rows_type, means->targets, pass->plan->input.width);
        TRY(device_try_tensor(device, shape, false, &means->rows));
        device_place(device, &means->matrix);
        has_means = true;
    }
    if (!has_means)
        return STATUS_OK;
    MemoryPlan memory_plan = {0};
    engine_trace(engine, &memory_plan, take_means, pass);
    Status status = workspace_reserve(&engine->workspace);
    if (status == STATUS_OK)
        engine_run(engine, &memory_plan, take_means, pass);
    device_wait(device);
    memory_plan_free(&memory_plan);
    for (ConstantMeans *means = pass->first; means < pass->end; means++)
        constant_means_free_matrix(means, device);
    return status;
}

Status plan_precompute_means(Plan *plan, Engine *engine) {
    const Block *block = plan->stages[0].block;
    if (block == NULL || block->segments == NULL)
        return STATUS_OK;
    ConstantMeans *constants = block->segments->constants;
    memory_trim();
    return comm_agree(
        precompute(&(MeansPass){engine, plan, constants, constants + block->segments->relations}));
}
