#include "train/sample/batch.h"

#include "base/memory.h"
#include "base/numbers.h"
#include "train/comm/comm.h"

BatchSource batch_source_make(const Stack *stack, const RankGraph *graph, const InputTables *inputs,
                              const int32_t *fanouts, bool training) {
    /* The nodes' scales, and the places of their loops. */
    counts_hold_per_node(&graph->counts, FLOAT_BYTES + INDEX_BYTES);
    return (BatchSource){.stack = stack,
                         .graph = graph,
                         .inputs = inputs,
                         .fanouts = fanouts,
                         .training = training,
                         .neighbour_sampler =
                             neighbour_sampler_make(&graph->shard, stack->aggregation),
                         .node_scales = block_node_scales(&graph->shard, stack->aggregation)};
}

void batch_source_drop_edges(BatchSource *source, double rate) {
    source->edge_dropout = rate;
    source->dataset_sources = dataset_sources_find(source->graph);
}

void batch_source_free(BatchSource *source) {
    neighbour_sampler_free(&source->neighbour_sampler);
    dataset_sources_free(&source->dataset_sources);
    free(source->node_scales);
    *source = (BatchSource){0};
}

void batch_open(Batch *batch, const BatchSource *source) {
    *batch = (Batch){.source = source, .plan = plan_empty(source->stack)};
    batch->plan.label_table = source->labels;
    batch->plan.order = rows_empty(&source->graph->shard);
    if (source->edge_dropout > 0 && source->stack->aggregation.norm == EDGE_NORM_SYMMETRIC)
        batch->kept_scales = kept_scales_make(source->graph);
}

static void clear(Batch *batch, const Device *device) {
    Plan *plan = &batch->plan;
    plan_clear(plan, device);
    for (int32_t row = 0; plan->order.node != NULL && row < plan->order.count; row++)
        plan->order.row[plan->order.node[row]] = -1;
    plan->order.count = 0;
    kept_scales_clear(&batch->kept_scales);
    neighbours_free(&batch->sampled);
    halo_free(&batch->halo);
    free(batch->halo_nodes);
    free(batch->nodes);
    batch->halo_nodes = batch->nodes = NULL;
}

void batch_close(Batch *batch, const Device *device) {
    clear(batch, device);
    plan_free(&batch->plan, device);
    kept_scales_free(&batch->kept_scales);
    device_recycle(device, false);
}

bool batch_reads_table(const BatchSource *source, const InputTables *inputs, int k) {
    const Stack *stack = source->stack;
    const InputTable *table = inputs->tables;
    bool is_changed =
             k == 0 && (stack->mean_columns > 0 || stack->label_columns > 0 || source->drops_input),
         learns = source->training && stack->learns_input;
    return stack_usual_order(stack, k) == ORDER_AGGREGATE_FIRST &&
           !stack->layers[k].aggregation.by_relation && !is_changed && !learns &&
           inputs->table_count == 1 && table->projection == NULL && !table->rows.pinned &&
           !tensor_present(table->cache);
}

/* For the layer being sampled. */
static bool reads_table(const Batch *batch) {
    return batch->layer == batch->plan.first_layer &&
           batch_reads_table(batch->source, batch->inputs, batch->layer);
}

void batch_begin(Batch *batch, const Device *device, uint64_t key, const InputTables *inputs,
                 int first_layer, int end_layer) {
    device_recycle(device, true);
    clear(batch, device);
    batch->key = key;
    batch->inputs = inputs;
    batch->plan.first_layer = first_layer;
    batch->layer = batch->plan.end_layer = end_layer;
}

static int32_t fanout_of(const Batch *batch) {
    return batch->source->fanouts != NULL ? batch->source->fanouts[batch->layer] : ALL_NEIGHBOURS;
}

static Status sample_layer(Batch *batch) {
    const BatchSource *source = batch->source;
    const RowOrder *order = &batch->plan.order;
    TRY(neighbours_sample(&source->neighbour_sampler, random_at(batch->key, batch->layer),
                          fanout_of(batch), order->node, order->count, &batch->sampled));
    if (source->edge_dropout > 0)
        thin_sample(&batch->sampled, order->node, &source->dataset_sources, batch->edge_dropout);
    batch->halo = halo_mark(source->graph, &batch->sampled);
    return STATUS_OK;
}

/* Once the order has the layer's sources. */
static BlockShape settle_stage(Batch *batch) {
    const BatchSource *source = batch->source;
    Stage *stage = &batch->plan.stages[batch->layer];
    stage->sources = batch->plan.order.count;
    /* No cost model is needed, since a batch has far fewer targets than sources. */
    stage->order = stack_usual_order(source->stack, batch->layer);
    BlockShape shape =
        plan_block_shape(&batch->plan, batch->layer,
                         &(PlanRequest){.training = source->training, .plain_halo = true});
    shape.is_sampled = true;
    shape.reads_table = reads_table(batch);
    if (shape.reads_table) {
        stage->table = batch->inputs->tables->rows;
        shape.sources = narrow_i32(stage->table.rows);
    }
    shape.with_backward &=
        batch->layer > 0 || source->stack->learns_input || stage->order == ORDER_TRANSFORM_FIRST;
    return shape;
}

/* The layer's own sources, and those that other ranks have asked for. */
static void meet_sources(const Batch *batch, RowOrder *order) {
    const Shard *shard = &batch->source->graph->shard;
    for (int64_t at = 0, end = batch->sampled.offsets[batch->sampled.rows]; at < end; at++) {
        int32_t node = shard_node(shard, batch->sampled.sources[at]);
        if (node >= 0)
            rows_add_node(order, node);
    }
    for (int64_t i = 0; i < batch->halo.send_starts[comm_size()]; i++)
        rows_add_node(order, batch->halo.requested[i]);
}

static void add_sources(Batch *batch) {
    const Shard *shard = &batch->source->graph->shard;
    RowOrder *order = &batch->plan.order;
    int32_t first = order->count;
    meet_sources(batch, order);
    /* The graph and the tables are then read in one sweep, and nearby rows share their sources. */
    rows_sort(order, first);
    if (batch->source->stack->aggregation.by_relation)
        type_segments_sort_rows(order, shard, first, order->count);
}

/* With edge dropout, only those of the layer's targets and sources are set. */
static const float *find_node_scales(Batch *batch) {
    KeptScales *kept = &batch->kept_scales;
    if (kept->scales == NULL)
        return batch->source->node_scales;
    for (int32_t row = 0; row < batch->sampled.rows; row++)
        rows_add_node(&kept->met, batch->plan.order.node[row]);
    meet_sources(batch, &kept->met);
    kept_scales_update(kept, &batch->source->dataset_sources, batch->edge_dropout);
    return kept->scales;
}

static Status end_layer(Batch *batch) {
    const BatchSource *source = batch->source;
    if (!reads_table(batch))
        add_sources(batch);
    RowOrder order = batch->plan.order;
    order.row = reads_table(batch) ? batch->inputs->places : order.row;
    Stage *stage = &batch->plan.stages[batch->layer];
    BlockShape shape = settle_stage(batch);
    TRY(block_check_room(source->graph, &batch->sampled, &batch->halo, shape));
    stage->block = stage->own_block = block_make(&source->graph->shard, &order, &batch->sampled,
                                                 &batch->halo, find_node_scales(batch), shape);
    stage->block->halo_nodes = batch->halo_nodes;
    batch->halo_nodes = NULL;
    neighbours_free(&batch->sampled);
    halo_free(&batch->halo);
    return STATUS_OK;
}

/* Goes back to the next graph layer and returns true, or else ends the batch. */
static bool next_graph_layer(Batch *batch) {
    const BatchSource *source = batch->source;
    Plan *plan = &batch->plan;
    const RowOrder *order = &plan->order;
    while (--batch->layer >= plan->first_layer) {
        plan->stages[batch->layer] =
            (Stage){.sources = order->count, .targets = order->count, .order = ORDER_DENSE};
        if (source->stack->layers[batch->layer].aggregation.uses_edges)
            return true;
    }
    batch->nodes = plan_list_nodes(plan, &source->graph->shard);
    const LayerShape *first = &source->stack->layers[plan->first_layer];
    bool needs_rows =
        first->reads_own_rows || !tensor_present(plan->stages[plan->first_layer].table);
    plan->input = input_rows_choose(
        batch->inputs, plan->first_layer == 0 ? stack_input_width(source->stack) : first->in,
        order->node, needs_rows ? order->count : 0, source->training);
    return false;
}

Status batch_take_turn(Batch *batch) {
    if (batch->layer < batch->plan.end_layer)
        TRY(end_layer(batch));
    return next_graph_layer(batch) ? sample_layer(batch) : STATUS_OK;
}

void batch_take_block(Batch *batch, Block *block) {
    REQUIRE(next_graph_layer(batch) && reads_table(batch));
    (void)settle_stage(batch);
    batch->plan.stages[batch->layer].block = block;
    REQUIRE(!next_graph_layer(batch));
}

void batch_count(Batch *batch, int level, int64_t all_seeds, int64_t seeds, int64_t most_edges) {
    const RankCounts *counts = &batch->source->graph->counts;
    RowOrder *order = &batch->plan.order;
    rows_count(order, counts, level);
    order->count = (int32_t)min_i64(order->count, seeds);
    for (int64_t all_rows = all_seeds; next_graph_layer(batch);) {
        int64_t fanout = fanout_of(batch) == ALL_NEIGHBOURS ? INT32_MAX : fanout_of(batch);
        Share all = counts_total(counts, order->level), share = counts_share(counts, order->level);
        all_rows = min_i64(all_rows, all.of[REACH_NODES]);
        int64_t all_edges =
            min_i64(all_rows * fanout, min_i64(all.of[REACH_EDGES], most_edges) * counts->ranks);
        int64_t rows = order->count, edges = min_i64(rows * fanout, most_edges);
        const int64_t most[REACH_FIELDS] = {
            [REACH_NODES] = rows,           [REACH_EDGES] = edges,
            [REACH_CUT_EDGES] = edges,      [REACH_HALO_NODES] = edges,
            [REACH_SENT_EDGES] = all_edges, [REACH_SENT_NODES] = all_edges};
        for (int field = 0; field < REACH_FIELDS; field++)
            share.of[field] = min_i64(share.of[field], most[field]);

        all_rows += all_edges;
        if (!reads_table(batch)) {
            rows_count(order, counts, counts_next_level(counts, order->level));
            order->count = (int32_t)min_i64(order->count, rows + all_edges);
        }
        Stage *stage = &batch->plan.stages[batch->layer];
        stage->block = stage->own_block =
            block_count(&batch->source->graph->set, counts, share, settle_stage(batch));
        /* The sampled edges, each with a weight or a relation, and perhaps its origin. */
        int64_t edge_bytes =
            INDEX_BYTES + FLOAT_BYTES +
            (batch->source->stack->aggregation.edge_features > 0 ? OFFSET_BYTES : 0);
        counter_hold(counts->memory, PLACE_HOST,
                     rows * OFFSET_BYTES + share.of[REACH_EDGES] * edge_bytes);
    }
    /* The rows' nodes, and the input's lists. */
    counter_hold(counts->memory, PLACE_HOST, (int64_t)order->count * 4 * INDEX_BYTES);
}

void batch_exchange(Batch *batch) {
    const BatchSource *source = batch->source;
    halo_request(&batch->halo, &source->graph->shard);
    if (source->training && source->stack->aggregation.per_edge)
        batch->halo_nodes =
            halo_fetch(&batch->halo, source->graph->shard.dataset_index, sizeof(Node));
}

void batch_upload(Batch *batch, const Engine *engine) {
    const Device *device = &engine->device;
    Plan *plan = &batch->plan;
    plan->nodes =
        device_tensor_from(device, tensor_packed(TYPE_I32, plan->order.count, 1), batch->nodes);
    input_rows_upload(&plan->input, device);
    for (int k = plan->first_layer; k < plan->end_layer; k++) {
        Stage *stage = &plan->stages[k];
        stage->all_targets = stage->targets;
        if (batch->source->training && plan->stack->layers[k].has_batch_norm)
            comm_sum_integers(&stage->all_targets, 1);
        if (stage->block != NULL)
            block_place(stage->block, device);
        if (batch->source->training)
            plan_upload_halo_nodes(plan, k, device);
    }
}
