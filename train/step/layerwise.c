#include "train/step/layerwise.h"

#include "base/memory.h"
#include "base/numbers.h"
#include "train/comm/comm.h"
#include "train/model/network.h"

enum { CHUNK_VALUES = 1 << 26 };

/* A chunk takes all edges of its last row. No manifest has the degrees, so a count allows these. */
enum { COUNTED_HUB_EDGES = 1 << 16 };

struct Layerwise {
    Engine *engine;
    const Plan *rows;
    int64_t most_edges;
    LabelMask mask;
    Batch batch;
    MemoryPlan memory_plan;
    Tensor hidden[2]; /* the layers take turns */
    Tensor logits;
    InputTable before; /* the output of the layer before the one at work */
    Tensor out;        /* the chunk's rows of the layer's output */
};

/* The input of layer k. It lasts until the next call. */
static InputTables inputs_of(Layerwise *layerwise, int k) {
    if (k == 0)
        return *layerwise->batch.source->inputs;
    layerwise->before.rows =
        tensor_rows(layerwise->hidden[(k - 1) % 2], 0, layerwise->rows->stages[k].sources);
    return (InputTables){
        .tables = &layerwise->before, .table_count = 1, .places = layerwise->rows->order.row};
}

/* A last layer that narrows its rows multiplies them all before its chunks aggregate them. Gives
 * the shape of that product, or else nothing. */
static Tensor transformed_shape(Layerwise *layerwise, int k) {
    const BatchSource *source = layerwise->batch.source;
    const LayerShape *layer = &source->stack->layers[k];
    InputTables inputs = inputs_of(layerwise, k);
    if (k == 0 || k < source->stack->layer_count - 1 || layer->cost == NULL ||
        2 * layer->out > layer->in || !batch_reads_table(source, &inputs, k))
        return NO_TENSOR;
    return tensor_padded(layerwise->engine->rows_type, inputs.tables->rows.rows, layer->out);
}

Status layerwise_new(Engine *engine, const BatchSource *source, const Plan *rows,
                     int64_t most_edges, Layerwise **made) {
    const Stack *stack = source->stack;
    int last = stack->layer_count - 1;
    Layerwise *layerwise = *made = NEW_ARRAY(Layerwise, 1);
    *layerwise = (Layerwise){.engine = engine, .rows = rows, .most_edges = most_edges};
    batch_open(&layerwise->batch, source);
    /* No layer has more rows than those before it. */
    for (int k = 0; k < min_i64(last, 2); k++)
        TRY(device_try_tensor(
            &engine->device,
            tensor_padded(engine->rows_type, rows->stages[k].targets, stack->layers[k].out), true,
            &layerwise->hidden[k]));
    /* With more layers, that product takes the turn of a hidden one. */
    if (last == 1 && tensor_present(transformed_shape(layerwise, last)))
        TRY(device_try_tensor(&engine->device, transformed_shape(layerwise, last), true,
                              &layerwise->hidden[1]));
    TRY(device_try_tensor(&engine->device,
                          tensor_padded(TYPE_F32, plan_outputs(rows), stack->layers[last].out),
                          true, &layerwise->logits));
    if (engine->device.counter != NULL)
        TRY(layerwise_run(layerwise, 0)); /* its chunks count too */
    return STATUS_OK;
}

/* Makes a whole batch of the rows from `first` on until it is full, and sets their end. */
static Status fill_chunk(Layerwise *layerwise, int k, int32_t first, int32_t *end) {
    Batch *batch = &layerwise->batch;
    const BatchSource *source = batch->source;
    const int64_t *offsets = source->graph->shard.offsets;
    int64_t most = !source->stack->layers[k].aggregation.uses_edges ? 0
                   : source->fanouts != NULL && source->fanouts[k] != ALL_NEIGHBOURS
                       ? source->fanouts[k]
                       : INT64_MAX;
    const LayerShape *layer = &source->stack->layers[k];
    int64_t room =
        min_i64(layerwise->most_edges,
                divide_up(CHUNK_VALUES, max_i64(stack_dense_width(source->stack, k), layer->out)));
    if (rank_graph_is_counted(source->graph)) {
        batch_count(batch, layerwise->rows->stages[k].level, room * source->graph->counts.ranks,
                    room, room + min_i64(most, COUNTED_HUB_EDGES));
        *end = batch->plan.stages[k].targets;
        return STATUS_OK;
    }
    int32_t row = first;
    for (int64_t edges = 0; row < layerwise->rows->stages[k].targets && edges < room; row++) {
        int32_t node = layerwise->rows->order.node[row];
        rows_add_node(&batch->plan.order, node);
        edges += 1 + min_i64(most, offsets[node + 1] - offsets[node]);
    }
    *end = row;
    for (;;) {
        TRY(comm_agree(batch_take_turn(batch)));
        if (batch_is_whole(batch))
            return STATUS_OK;
        batch_exchange(batch);
    }
}

static void chunk_pass(void *context) {
    Layerwise *layerwise = context;
    Tensor result =
        network_forward(&(Network){.engine = layerwise->engine, .plan = &layerwise->batch.plan});
    ops_map(&layerwise->engine->device, layerwise->out, result, NULL);
    engine_give(layerwise->engine, result);
}

static Status run_layer(Layerwise *layerwise, int k, uint64_t key) {
    Engine *engine = layerwise->engine;
    Batch *batch = &layerwise->batch;
    Plan *plan = &batch->plan;
    InputTables inputs = inputs_of(layerwise, k);
    Tensor transformed = transformed_shape(layerwise, k);
    if (tensor_present(transformed)) {
        transformed.data = layerwise->hidden[k % 2].data;
        Term term = {inputs.tables->rows, plan->model->layers[k].neighbours.weight.value,
                     NO_TENSOR};
        ops_linear(&engine->device, transformed, &term, 1, NULL);
    }
    Tensor output =
        k == plan->stack->layer_count - 1 ? layerwise->logits : layerwise->hidden[k % 2];
    /* A rank that is done still serves the others' chunks. */
    for (int64_t first = 0, rows_left = 1; rows_left > 0;) {
        batch_begin(batch, &engine->device, key, &inputs, k, k + 1);
        int32_t end = 0;
        TRY(fill_chunk(layerwise, k, (int32_t)first, &end));
        if (tensor_present(transformed)) {
            plan->stages[k].table = transformed;
            plan->stages[k].order = ORDER_TRANSFORM_FIRST;
        }
        /* Sampled beside the last chunk, and no further ahead: this wait watches for stalls. */
        device_wait(&engine->device);
        batch_upload(batch, engine);
        plan_show_labels(plan, &engine->device, layerwise->mask);
        layerwise->out = tensor_rows(output, first, end - first);
        engine_trace(engine, &layerwise->memory_plan, chunk_pass, layerwise);
        TRY(comm_agree(workspace_reserve(&engine->workspace)));
        engine_run(engine, &layerwise->memory_plan, chunk_pass, layerwise);
        first = end;
        /* The largest chunk is all that a count needs. */
        rows_left = engine->device.counter == NULL ? layerwise->rows->stages[k].targets - end : 0;
        comm_sum_integers(&rows_left, 1);
    }
    return STATUS_OK;
}

void layerwise_show_labels(Layerwise *layerwise, LabelMask mask) {
    layerwise->mask = mask;
}

Status layerwise_run(Layerwise *layerwise, uint64_t key) {
    for (int k = 0; k < layerwise->rows->stack->layer_count; k++)
        TRY(run_layer(layerwise, k, key));
    device_wait(&layerwise->engine->device);
    return STATUS_OK;
}

Tensor layerwise_logits(const Layerwise *layerwise) {
    return layerwise->logits;
}

Tensor layerwise_last_input(const Layerwise *layerwise) {
    int before = layerwise->rows->stack->layer_count - 2;
    REQUIRE(before >= 0);
    return tensor_rows(layerwise->hidden[before % 2], 0, layerwise->rows->stages[before].targets);
}

void layerwise_free(Layerwise *layerwise) {
    if (layerwise == NULL)
        return;
    const Device *device = &layerwise->engine->device;
    batch_close(&layerwise->batch, device);
    memory_plan_free(&layerwise->memory_plan);
    device_free(device, &layerwise->hidden[0]);
    device_free(device, &layerwise->hidden[1]);
    device_free(device, &layerwise->logits);
    free(layerwise);
}
