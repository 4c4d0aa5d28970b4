/* What a plan's rows are given: the precomputed aggregation of their features, and labels. */
#include "train/plan/plan.h"

#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "train/comm/comm.h"

/* Features are aggregated this many columns at a time, which bounds the buffers. */
enum { CONSTANT_COLUMNS = 64 };

typedef struct {
    Engine *engine;
    Plan *plan;
    bool in_place; /* the result takes the features' memory */
} ConstantPass;

static void aggregate_features(void *context) {
    ConstantPass *pass = context;
    const Plan *plan = pass->plan;
    int64_t width = stack_input_width(plan->stack);
    for (int64_t first = 0; first < width; first += CONSTANT_COLUMNS) {
        int64_t count = min_i64(CONSTANT_COLUMNS, width - first);
        Tensor columns = tensor_columns(plan->aggregated_features, first, count);
        Tensor out = pass->in_place ? engine_take(pass->engine, columns.rows, count) : columns;
        aggregate_forward(pass->engine, out, plan->stages[0].block,
                          tensor_columns(plan->features, first, count), NULL, (HaloMode){0});
        if (pass->in_place) {
            ops_map(&pass->engine->device, columns, out, NULL);
            engine_give(pass->engine, out);
        }
    }
}

Status plan_precompute_aggregation(Plan *plan, Engine *engine) {
    const Device *device = &engine->device;
    memory_trim();
    Tensor shape = plan_aggregated_shape(plan, 0, engine);
    bool keeps_features = plan->stack->layers[0].reads_own_rows;
    ConstantPass pass = {engine, plan,
                         !keeps_features && shape.rows == plan->features.rows &&
                             shape.stride == plan->features.stride};
    TRY(comm_agree(pass.in_place
                       ? STATUS_OK
                       : device_try_tensor(device, shape, false, &plan->aggregated_features)));
    if (pass.in_place)
        plan->aggregated_features = plan->features;
    Status status = engine_run_once(engine, aggregate_features, &pass);
    if (pass.in_place)
        plan->features = NO_TENSOR;
    if (!keeps_features)
        device_free(device, &plan->features);
    return status;
}

void plan_show_labels(Plan *plan, const Device *device, LabelMask mask) {
    const LabelTable *table = plan->label_table;
    if (table == NULL || plan->first_layer > 0)
        return;
    int32_t count = plan->stages[0].sources;
    if (!tensor_present(plan->label_rows))
        plan->label_rows = device_tensor(device, tensor_packed(TYPE_I32, count, 1));
    if (table->places == NULL)
        return;
    int32_t *rows = NEW_ARRAY(int32_t, count);
    for (int32_t row = 0; row < count; row++) {
        int32_t node = plan->order.node[row], place = table->places[node];
        bool shows = place != 0 && !label_mask_hides(mask, table->shard->dataset_index[node]) &&
                     (!mask.train_alone || table->shard->split[node] == SPLIT_TRAIN);
        rows[row] = shows ? place : 0;
    }
    device_upload(device, plan->label_rows, rows);
    free(rows);
}

static Tensor label_columns(const Plan *plan, Tensor rows) {
    return tensor_columns(rows, rows.columns - plan->stack->label_columns,
                          plan->stack->label_columns);
}

void plan_write_labels(const Plan *plan, Engine *engine, Tensor input) {
    if (plan->stack->label_columns == 0 || plan->first_layer > 0)
        return;
    REQUIRE(tensor_present(plan->label_rows));
    RowPairs shown = {.count = plan->label_rows.rows, .from = plan->label_rows};
    Tensor table = plan->label_table->rows;
    if (tensor_present(input))
        ops_copy_rows(&engine->device, label_columns(plan, input), table, &shown);
    if (plan->stages[0].order != ORDER_CONSTANT)
        return;
    /* Narrow rows that lie together are gathered faster than the ends of wide ones. */
    Tensor labels = engine_take(engine, shown.count, table.columns);
    ops_copy_rows(&engine->device, labels, table, &shown);
    aggregate_forward(engine, label_columns(plan, plan->aggregated_features), plan->stages[0].block,
                      labels, NULL, (HaloMode){0});
    engine_give(engine, labels);
}

Status plan_labels(const Plan *plan, const Device *device, const RankGraph *graph,
                   const bool *wanted, const TargetScale *scale, Tensor *tensor) {
    const Schema *schema = &graph->set.schema;
    int64_t rows = plan_outputs(plan), size = schema_label_bytes(schema);
    ElementType type = schema_is_regression(schema)                    ? TYPE_F32
                       : schema_label_format(schema)->value_bytes == 1 ? TYPE_I8
                                                                       : TYPE_I32;
    Tensor shape = tensor_packed(type, rows, schema_label_width(schema));
    if (!tensor_present(*tensor))
        TRY(device_try_tensor(device, shape, false, tensor));
    if (rank_graph_is_counted(graph))
        return STATUS_OK;
    char *labels = NULL;
    TRY_ARRAY(labels, rows * size);
    for (int64_t row = 0; row < rows; row++) {
        int32_t node = plan->order.node[row];
        if (wanted[node])
            memcpy(labels + row * size, schema_label_row(schema, graph->shard.labels, node),
                   (size_t)size);
        else
            memset(labels + row * size, LABEL_UNKNOWN, (size_t)size);
        target_scale_apply(scale, (float *)(void *)labels + row * scale->targets);
    }
    device_upload(device, *tensor, labels);
    free(labels);
    return STATUS_OK;
}
