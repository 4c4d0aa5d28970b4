/* What a plan's rows are given: features or other inputs, and labels. */
#include "train/plan/plan.h"

#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"

typedef struct {
    Engine *engine;
    Plan *plan;
} ConstantPass;

static void aggregate_features(void *context) {
    ConstantPass *pass = context;
    const Plan *plan = pass->plan;
    for (int64_t first = 0; first < plan->features.columns; first += CONSTANT_COLUMNS) {
        int64_t count = min_i64(CONSTANT_COLUMNS, plan->features.columns - first);
        aggregate_forward(pass->engine, tensor_columns(plan->aggregated_features, first, count),
                          plan->stages[0].block, tensor_columns(plan->features, first, count), NULL,
                          (HaloMode){0});
    }
}

void plan_trace_constant(Plan *plan, Engine *engine, MemoryPlan *memory_plan) {
    engine_trace(engine, memory_plan, aggregate_features, &(ConstantPass){engine, plan});
}

Status plan_load_features(Plan *plan, Engine *engine, const RankGraph *graph,
                          const Scaling *scaling) {
    if (plan->lender != NULL) {
        plan->features = plan->lender->features;
        plan->aggregated_features = plan->lender->aggregated_features;
        return STATUS_OK;
    }
    const Device *device = &engine->device;
    const Layer *layer = &plan->model->layers[0];
    const Stage *stage = &plan->stages[0];
    memory_trim();
    plan->features =
        device_tensor(device, tensor_padded(engine->rows_type, stage->sources, layer->in));
    TRY(features_load(device, plan->features, graph, (FeatureGroup){.type = ALL_TYPES},
                      plan->order.row, scaling));
    if (stage->order != ORDER_CONSTANT)
        return STATUS_OK;

    memory_trim();
    plan->aggregated_features = device_tensor(device, plan_aggregated_shape(plan, 0, engine));
    ConstantPass pass = {engine, plan};
    MemoryPlan memory_plan = {0};
    plan_trace_constant(plan, engine, &memory_plan);
    engine_run(engine, &memory_plan, aggregate_features, &pass);
    /* No rank should wait in MPI while its stream still holds messages for another. */
    device_wait(device);
    memory_plan_free(&memory_plan);
    if (layer->own_count == 0)
        device_free(device, &plan->features);
    return STATUS_OK;
}

void plan_take_inputs(Plan *plan, const Device *device, const Inputs *inputs) {
    if (plan->lender != NULL) {
        plan->input = plan->lender->input;
        return;
    }
    plan->input = input_rows_choose(inputs, plan->order.node, plan->stages[0].sources);
    input_rows_upload(&plan->input, device);
    plan->remakes_input = plan->model->layer_count > 1;
    for (int i = 0; i < inputs->table_count; i++)
        plan->remakes_input &= inputs->tables[i].projection == NULL;
}

Tensor plan_labels_shape(const Plan *plan, const Schema *schema) {
    return schema->labels == LABELS_SINGLE
               ? tensor_packed(TYPE_I32, plan_outputs(plan), 1)
               : tensor_packed(TYPE_I8, plan_outputs(plan), schema->classes);
}

Tensor plan_labels(const Plan *plan, const Device *device, const RankGraph *graph,
                   const bool *wanted) {
    const Schema *schema = &graph->set.schema;
    int64_t rows = plan_outputs(plan), size = schema_label_bytes(schema);
    char *labels = memory_alloc(rows, (size_t)size);
    for (int64_t row = 0; row < rows; row++) {
        int32_t node = plan->order.node[row];
        if (wanted[node])
            memcpy(labels + row * size, (const char *)graph->shard.labels + node * size,
                   (size_t)size);
        else
            memset(labels + row * size, LABEL_UNKNOWN, (size_t)size);
    }
    Tensor tensor = device_tensor_from(device, plan_labels_shape(plan, schema), labels);
    free(labels);
    return tensor;
}
