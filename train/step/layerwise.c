#include "train/step/layerwise.h"

#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "train/comm/comm.h"
#include "train/model/jumps.h"
#include "train/model/network.h"

enum { CHUNK_VALUES = 1 << 26 };

/* A chunk takes all edges of its last row. No manifest has the degrees, so a count allows these. */
enum { COUNTED_HUB_EDGES = 1 << 16 };

typedef struct {
    int32_t end; /* of its rows */
    Block *block;
} Chunk;

typedef struct {
    Chunk *list;
    int64_t count, capacity;
} KeptChunks;

struct Layerwise {
    Engine *engine;
    const Plan *rows;
    int64_t most_edges;
    KeptChunks *kept; /* [layers], or NULL */
    LabelMask mask;
    Batch batch;
    MemoryPlan memory_plan;
    Tensor hidden[2]; /* the layers take turns */
    Jumps jumps;
    Tensor logits;
    InputTable before; /* the output of the layer before the one at work */
    int32_t first;     /* of the chunk's rows */
    Tensor out;        /* the chunk's rows of the layer's output */
};

static Tensor hidden_input(const Layerwise *layerwise, int k) {
    return jumps_lead_to(layerwise->rows->model, k)
               ? layerwise->jumps.joined
               : tensor_rows(layerwise->hidden[(k - 1) % 2], 0, layerwise->rows->stages[k].sources);
}

/* The input of layer k. It lasts until the next call. */
static InputTables inputs_of(Layerwise *layerwise, int k) {
    if (k == 0)
        return *layerwise->batch.source->inputs;
    layerwise->before.rows = hidden_input(layerwise, k);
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
        2 * layer->transformed > layer->in || !batch_reads_table(source, &inputs, k))
        return NO_TENSOR;
    return tensor_padded(layerwise->engine->rows_type, inputs.tables->rows.rows,
                         layer->transformed);
}

/* The edges of a chunk, with one more for each row. */
static int64_t chunk_room(const Layerwise *layerwise, int k) {
    const Stack *stack = layerwise->rows->stack;
    const LayerShape *layer = &stack->layers[k];
    int64_t width = max_i64(stack_dense_width(stack, k), layer->out);
    width = layer->has_inner_rows ? max_i64(width, layer->transformed) : width;
    return min_i64(layerwise->most_edges, divide_up(CHUNK_VALUES, width));
}

static bool samples(const BatchSource *source, int k) {
    return source->fanouts != NULL && source->fanouts[k] != ALL_NEIGHBOURS;
}

/* Kept blocks */

/* Blocks are a copy of the edges. That must not outweigh a layer's output, nor fill an accelerator.
 */
static bool keeps_blocks(Layerwise *layerwise, int k) {
    const BatchSource *source = layerwise->batch.source;
    const PartSet *set = &source->graph->set;
    InputTables inputs = inputs_of(layerwise, k);
    Tensor output = source->stack->layer_count > 1 ? layerwise->hidden[0] : layerwise->logits;
    return layerwise->kept != NULL && !output.pinned && !samples(source, k) &&
           batch_reads_table(source, &inputs, k) &&
           set->edges * (INDEX_BYTES + FLOAT_BYTES) <= set->nodes * tensor_row_bytes(output);
}

/* Whether a layer that keeps blocks can take those of the one before. Collective. */
static bool shares_blocks(Layerwise *layerwise, int k) {
    const Plan *rows = layerwise->rows;
    const BatchSource *source = layerwise->batch.source;
    if (k == 0 || !keeps_blocks(layerwise, k - 1) || !rows->stages[k].whole ||
        chunk_room(layerwise, k) < chunk_room(layerwise, k - 1))
        return false;
    if (k > 1)
        return true;
    /* The features lie in their own order, and a count does not know that. */
    int64_t differences = rank_graph_is_counted(source->graph) ||
                          memcmp(source->inputs->places, rows->order.row,
                                 (size_t)source->graph->shard.nodes * sizeof(int32_t)) != 0;
    comm_sum_integers(&differences, 1);
    return differences == 0;
}

/* NULL where the layer builds its blocks each time. Collective. */
static KeptChunks *find_kept(Layerwise *layerwise, int k) {
    if (!keeps_blocks(layerwise, k))
        return NULL;
    while (shares_blocks(layerwise, k))
        k--;
    return &layerwise->kept[k];
}

static void count_kept(const Layerwise *layerwise, int k) {
    const RankCounts *counts = &layerwise->batch.source->graph->counts;
    int level = layerwise->rows->stages[k].level;
    Share all = counts_total(counts, level);
    int64_t chunks = (all.of[REACH_NODES] + all.of[REACH_EDGES]) / chunk_room(layerwise, k) + 1;
    block_count_chunks(counts, counts_share(counts, level),
                       layerwise->rows->stack->layers[k].aggregation, chunks);
}

static void keep_chunk(KeptChunks *kept, Stage *stage, int32_t end) {
    kept->list = memory_reserve(kept->list, &kept->capacity, kept->count + 1, sizeof(Chunk));
    kept->list[kept->count++] = (Chunk){end, stage->own_block};
    stage->own_block = NULL;
}

static void reuse_chunk(Layerwise *layerwise, const Chunk *chunk) {
    for (int32_t row = layerwise->first; row < chunk->end; row++)
        rows_add_node(&layerwise->batch.plan.order, layerwise->rows->order.node[row]);
    batch_take_block(&layerwise->batch, chunk->block);
}

/* Runs */

Status layerwise_new(Engine *engine, const BatchSource *source, const Plan *rows,
                     int64_t most_edges, bool repeats, Layerwise **made) {
    const Stack *stack = source->stack;
    int last = stack->layer_count - 1;
    Layerwise *layerwise = *made = NEW_ARRAY(Layerwise, 1);
    *layerwise = (Layerwise){.engine = engine, .rows = rows, .most_edges = most_edges};
    layerwise->kept = repeats ? NEW_ZEROED(KeptChunks, stack->layer_count) : NULL;
    batch_open(&layerwise->batch, source);
    /* No layer has more rows than those before it. */
    for (int k = 0; k < min_i64(last, 2); k++)
        TRY(device_try_tensor(
            &engine->device,
            tensor_padded(engine->rows_type, rows->stages[k].targets, stack->layers[k].out), true,
            &layerwise->hidden[k]));
    if (rows->model->spec.jk != JK_NONE)
        TRY(device_try_tensor(&engine->device, jumps_shape(rows, engine->rows_type), true,
                              &layerwise->jumps.joined));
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

/* Makes a whole batch of the rows from the first on until it is full, and sets their end. */
static Status fill_chunk(Layerwise *layerwise, int k, int32_t *end) {
    Batch *batch = &layerwise->batch;
    const BatchSource *source = batch->source;
    const int64_t *offsets = source->graph->shard.offsets;
    int64_t most = !source->stack->layers[k].aggregation.uses_edges ? 0
                   : samples(source, k)                             ? source->fanouts[k]
                                                                    : INT64_MAX;
    int64_t room = chunk_room(layerwise, k);
    if (rank_graph_is_counted(source->graph)) {
        batch_count(batch, layerwise->rows->stages[k].level, room * source->graph->counts.ranks,
                    room, room + min_i64(most, COUNTED_HUB_EDGES));
        *end = batch->plan.stages[k].targets;
        return STATUS_OK;
    }
    int32_t row = layerwise->first;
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

/* Makes the layer's chunk of this number the batch. `kept` may be NULL. */
static Status take_chunk(Layerwise *layerwise, int k, KeptChunks *kept, int64_t number,
                         int32_t *end) {
    if (kept != NULL && number < kept->count) {
        reuse_chunk(layerwise, &kept->list[number]);
        *end = kept->list[number].end;
        return STATUS_OK;
    }
    TRY(fill_chunk(layerwise, k, end));
    if (kept != NULL && !rank_graph_is_counted(layerwise->batch.source->graph))
        keep_chunk(kept, &layerwise->batch.plan.stages[k], *end);
    else if (kept != NULL && kept == &layerwise->kept[k])
        count_kept(layerwise, k);
    return STATUS_OK;
}

/* Rows that lie in the device's own memory are read and written in their places. */
static void chunk_pass(void *context) {
    Layerwise *layerwise = context;
    Plan plan = layerwise->batch.plan;
    Stage *stage = &plan.stages[plan.first_layer];
    if (plan.first_layer > 0 && tensor_present(stage->table)) {
        plan.input = (InputRows){0};
        plan.features = tensor_rows(layerwise->before.rows, layerwise->first, stage->targets);
    }
    stage->output = layerwise->out.pinned ? NO_TENSOR : layerwise->out;
    Tensor result = network_forward(&(Network){.engine = layerwise->engine, .plan = &plan});
    if (result.allocation != 0)
        ops_map(&layerwise->engine->device, layerwise->out, result, NULL);
    engine_give(layerwise->engine, result);
}

static Status run_layer(Layerwise *layerwise, int k, uint64_t key) {
    Engine *engine = layerwise->engine;
    Batch *batch = &layerwise->batch;
    Plan *plan = &batch->plan;
    KeptChunks *kept = find_kept(layerwise, k);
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
    layerwise->first = 0;
    /* A rank that is done still serves the others' chunks. */
    for (int64_t number = 0, rows_left = 1; rows_left > 0; number++) {
        batch_begin(batch, &engine->device, key, &inputs, k, k + 1);
        int32_t end = 0;
        TRY(take_chunk(layerwise, k, kept, number, &end));
        if (tensor_present(transformed)) {
            plan->stages[k].table = transformed;
            plan->stages[k].order = ORDER_TRANSFORM_FIRST;
        }
        /* Sampled beside the last chunk, and no further ahead: this wait watches for stalls. */
        device_wait(&engine->device);
        batch_upload(batch, engine);
        plan_show_labels(plan, &engine->device, layerwise->mask);
        layerwise->out = tensor_rows(output, layerwise->first, end - layerwise->first);
        engine_trace(engine, &layerwise->memory_plan, chunk_pass, layerwise);
        TRY(comm_agree(workspace_reserve(&engine->workspace)));
        /* The largest chunk is all that a count needs. */
        rows_left = engine->device.counter == NULL ? layerwise->rows->stages[k].targets - end : 0;
        /* After the pass, this would wait for NCCL, and nothing would be sampled meanwhile. */
        comm_sum_integers(&rows_left, 1);
        engine_run(engine, &layerwise->memory_plan, chunk_pass, layerwise);
        layerwise->first = end;
    }
    if (jumps_leave(plan->model, k))
        jumps_add(&layerwise->jumps, &engine->device, plan->model, k, output);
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
    int last = layerwise->rows->stack->layer_count - 1;
    REQUIRE(last > 0);
    return hidden_input(layerwise, last);
}

void layerwise_free(Layerwise *layerwise) {
    if (layerwise == NULL)
        return;
    const Device *device = &layerwise->engine->device;
    for (int k = 0; layerwise->kept != NULL && k < layerwise->batch.plan.stack->layer_count; k++) {
        for (int64_t i = 0; i < layerwise->kept[k].count; i++)
            block_free(layerwise->kept[k].list[i].block, device);
        free(layerwise->kept[k].list);
    }
    free(layerwise->kept);
    batch_close(&layerwise->batch, device);
    memory_plan_free(&layerwise->memory_plan);
    device_free(device, &layerwise->hidden[0]);
    device_free(device, &layerwise->hidden[1]);
    device_free(device, &layerwise->jumps.joined);
    device_free(device, &layerwise->logits);
    free(layerwise);
}
