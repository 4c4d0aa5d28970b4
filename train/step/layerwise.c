#include "train/step/layerwise.h"

#include "base/memory.h"
#include "base/numbers.h"
#include "train/comm/comm.h"
#include "train/model/network.h"

enum { CHUNK_VALUES = 1 << 26 };

struct Sweep {
    Engine *engine;
    const Plan *rows;
    int64_t most_edges;
    Batch batch;
    Ledger ledger;
    Tensor hidden[2]; /* the layers take turns */
    Tensor logits;
    Tensor out; /* the chunk's rows of the layer's output */
};

Sweep *sweep_new(Engine *engine, const BatchSource *source, const Plan *rows, int64_t most_edges) {
    const Model *model = source->model;
    int last = model->layer_count - 1;
    Sweep *sweep = NEW_ARRAY(Sweep, 1);
    *sweep = (Sweep){.engine = engine, .rows = rows, .most_edges = most_edges};
    batch_open(&sweep->batch, source);
    /* No layer has more rows than those before it. */
    for (int k = 0; k < min_i64(last, 2); k++)
        sweep->hidden[k] = device_host_tensor(
            &engine->device,
            tensor_padded(engine->rows_type, rows->stages[k].targets, model->layers[k].out));
    sweep->logits = device_host_tensor(
        &engine->device, tensor_padded(TYPE_F32, plan_outputs(rows), model->layers[last].out));
    return sweep;
}

/* Adds the rows from `first` on until the chunk is full, and returns their end. */
static int32_t fill_chunk(Sweep *sweep, int k, int32_t first) {
    const BatchSource *source = sweep->batch.source;
    const int64_t *offsets = source->graph->shard.offsets;
    int64_t most = source->model->layers[k].kind == LAYER_DENSE ? 0
                   : source->fanouts != NULL && source->fanouts[k] != ALL_NEIGHBOURS
                       ? source->fanouts[k]
                       : INT64_MAX;
    const Layer *layer = &source->model->layers[k];
    int64_t room =
        min_i64(sweep->most_edges, divide_up(CHUNK_VALUES, max_i64(layer->in, layer->out)));
    int32_t row = first;
    for (int64_t edges = 0; row < sweep->rows->stages[k].targets && edges < room; row++) {
        int32_t node = sweep->rows->order.node[row];
        rows_add_node(&sweep->batch.plan.order, node);
        edges += 1 + min_i64(most, offsets[node + 1] - offsets[node]);
    }
    return row;
}

static void chunk_pass(void *context) {
    Sweep *sweep = context;
    Tensor result =
        network_forward(&(Network){.engine = sweep->engine, .plan = &sweep->batch.plan});
    ops_map(&sweep->engine->device, sweep->out, result, NULL);
    engine_give(sweep->engine, result);
}

static void run_layer(Sweep *sweep, int k, uint64_t key) {
    Engine *engine = sweep->engine;
    Batch *batch = &sweep->batch;
    Plan *plan = &batch->plan;
    InputTable input = {.rows = sweep->hidden[(k + 1) % 2]};
    Tensor output = k == plan->model->layer_count - 1 ? sweep->logits : sweep->hidden[k % 2];
    /* A rank that is done still serves the others' chunks. */
    for (int64_t first = 0, rows_left = 1; rows_left > 0;) {
        batch_begin(batch, &engine->device, key, k, k + 1);
        int32_t end = fill_chunk(sweep, k, (int32_t)first);
        for (batch_take_turn(batch); !batch_is_whole(batch); batch_take_turn(batch))
            batch_exchange(batch);
        if (k > 0)
            plan->input = input_rows_choose_from(&input, sweep->rows->order.row, plan->order.node,
                                                 plan->order.count);
        /* Drawn beside the last chunk, and no further ahead: this wait watches for stalls. */
        device_wait(&engine->device);
        batch_upload(batch, engine);
        sweep->out = tensor_rows(output, first, end - first);
        engine_rehearse(engine, &sweep->ledger, chunk_pass, sweep);
        engine_run(engine, &sweep->ledger, chunk_pass, sweep);
        first = end;
        rows_left = sweep->rows->stages[k].targets - end;
        comm_sum_integers(&rows_left, 1);
    }
}

void sweep_run(Sweep *sweep, uint64_t key) {
    for (int k = 0; k < sweep->rows->model->layer_count; k++)
        run_layer(sweep, k, key);
    device_wait(&sweep->engine->device);
}

Tensor sweep_logits(const Sweep *sweep) {
    return sweep->logits;
}

Tensor sweep_last_input(const Sweep *sweep) {
    int before = sweep->rows->model->layer_count - 2;
    REQUIRE(before >= 0);
    return tensor_rows(sweep->hidden[before % 2], 0, sweep->rows->stages[before].targets);
}

void sweep_free(Sweep *sweep) {
    if (sweep == NULL)
        return;
    const Device *device = &sweep->engine->device;
    batch_close(&sweep->batch, device);
    ledger_free(&sweep->ledger);
    device_free(device, &sweep->hidden[0]);
    device_free(device, &sweep->hidden[1]);
    device_free(device, &sweep->logits);
    free(sweep);
}
