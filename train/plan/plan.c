/* A plan's stages: their blocks and their tensors. */
#include "train/plan/plan.h"

#include "base/log.h"
#include "base/memory.h"
#include "train/comm/comm.h"

Plan plan_empty(const Stack *stack) {
    return (Plan){.stack = stack,
                  .model = stack->model,
                  .stages = NEW_ZEROED(Stage, stack->layer_count),
                  .end_layer = stack->layer_count};
}

Node *plan_list_nodes(const Plan *plan, const Shard *shard) {
    if (plan->order.node == NULL)
        return NULL;
    Node *nodes = NEW_ARRAY(Node, plan->order.count);
    for (int32_t row = 0; row < plan->order.count; row++)
        nodes[row] = shard->dataset_index[plan->order.node[row]];
    return nodes;
}

static void upload_nodes(Plan *plan, const Device *device, const Shard *shard) {
    Node *nodes = plan_list_nodes(plan, shard);
    plan->nodes = device_tensor_from(device, tensor_packed(TYPE_I32, plan->order.count, 1), nodes);
    free(nodes);
}

BlockShape plan_block_shape(const Plan *plan, int k, const PlanRequest *request) {
    const Stack *stack = plan->stack;
    return (BlockShape){.aggregation = stack->layers[k].aggregation,
                        .sources = plan->stages[k].sources,
                        .whole = plan->stages[k].whole,
                        .trains = request->training,
                        .is_constant = k == 0 && request->constant_input,
                        .with_backward = request->training,
                        .plain_halo = request->plain_halo,
                        .is_thinned = request->drops_edges,
                        .relations = stack->relations,
                        .in = stack->layers[k].in,
                        .out = stack->layers[k].out,
                        .fixed_types = request->training && k == 0 ? stack->fixed_types : NULL,
                        .keeps_means = k == 0 && request->constant_types,
                        .reads_products = k == 0 && stack->has_sparse_input &&
                                          stack->layers[k].aggregation.by_relation};
}

static void thin_block(Plan *plan, int k, const Device *device, const DatasetSources *sources,
                       BlockShape shape) {
    Stage *stage = &plan->stages[k];
    ThinnedBlockRequest request = {sources,          &plan->order, plan->nodes,
                                   stage->own_block, shape,        NULL};
    for (int before = 0; before < k && request.lender == NULL; before++)
        request.lender = plan->stages[before].thinned;
    stage->thinned = thinned_block_new(device, &request);
    stage->block = thinned_block_of(stage->thinned);
}

static Status build_block(Plan *plan, int k, const Device *device, const RankGraph *graph,
                          const PlanRequest *request, const DatasetSources *sources) {
    Stage *stage = &plan->stages[k];
    BlockShape shape = plan_block_shape(plan, k, request);
    shape.halo_size = graph->halo_size;
    for (int before = 0; before < k && !shape.aggregation.by_relation; before++)
        if (plan->stages[before].block != NULL)
            shape.lender = block_full(plan->stages[before].block);
    if (rank_graph_is_counted(graph)) {
        Share share = counts_share(&graph->counts, stage->level);
        share.of[REACH_NODES] = stage->targets;
        stage->own_block = block_count(&graph->set, &graph->counts, share, shape);
    } else {
        TRY(block_build(device, graph, &plan->order, stage->targets, shape, &stage->own_block));
    }
    stage->block = stage->own_block;
    if (shape.is_thinned && rank_graph_is_counted(graph))
        thinned_block_count(graph, stage->block, shape, stage->level, plan->order.level);
    else if (shape.is_thinned)
        thin_block(plan, k, device, sources, shape);
    return STATUS_OK;
}

static Status build_blocks(Plan *plan, const Device *device, const RankGraph *graph,
                           const PlanRequest *request, const DatasetSources *sources) {
    const Stack *stack = plan->stack;
    for (int k = 0; k < stack->layer_count; k++) {
        Stage *stage = &plan->stages[k];
        Aggregation aggregation = stack->layers[k].aggregation;
        if (!aggregation.uses_edges)
            continue;
        /* A block by relation is made for a layer's widths, and so only hidden layers share one. */
        bool shares =
            stage->whole && (!aggregation.by_relation || (k > 0 && k < stack->layer_count - 1));
        if (stage->whole && plan->lender != NULL && plan->lender->stages[k].whole) {
            stage->block = plan->lender->stages[k].block;
        } else if (shares && plan->whole_block != NULL) {
            stage->block = plan->whole_block;
        } else {
            TRY(build_block(plan, k, device, graph, request, sources));
        }
        if (!request->drops_edges && stage->block->full != NULL)
            stage->block = stage->block->full;
        if (shares)
            plan->whole_block = stage->block;
    }
    return STATUS_OK;
}

static Status make_stale_tensors(Plan *plan, int k, const Engine *engine, bool with_gradients) {
    Stage *stage = &plan->stages[k];
    const LayerShape *layer = &plan->stack->layers[k];
    if (stage->block == NULL || stage->order == ORDER_CONSTANT || stage->exact_halo)
        return STATUS_OK;
    bool transforms = stage->order == ORDER_TRANSFORM_FIRST;
    Tensor shape = tensor_packed(engine->rows_type, stage->block->apply.forward.columns,
                                 transforms ? layer->transformed : layer->in);
    TRY(device_try_tensor(&engine->device, shape, false, &stage->stale_rows));
    shape.rows = stage->block->send.forward.rows;
    if (with_gradients && (k > 0 || plan->stack->learns_input || transforms))
        TRY(device_try_tensor(&engine->device, shape, false, &stage->stale_gradients));
    return STATUS_OK;
}

static Status make_drifts(Stage *stage, const Device *device, const RankGraph *graph) {
    int ranks = rank_graph_is_counted(graph) ? graph->counts.ranks : comm_size();
    if (tensor_present(stage->stale_rows))
        TRY(halo_drift_make(&stage->rows_drift, device, stage->block->send.forward.rows,
                            stage->stale_rows, ranks));
    if (tensor_present(stage->stale_gradients))
        TRY(halo_drift_make(&stage->gradients_drift, device, stage->stale_rows.rows,
                            stage->stale_gradients, ranks));
    return STATUS_OK;
}

void plan_upload_halo_nodes(Plan *plan, int k, const Device *device) {
    Stage *stage = &plan->stages[k];
    if (stage->block != NULL && plan->stack->layers[k].aggregation.per_edge)
        stage->halo_nodes = device_tensor_from(
            device, tensor_packed(TYPE_I32, stage->block->apply.forward.columns, 1),
            stage->block->halo_nodes);
}

static void settle_stage(Plan *plan, int k, const RankGraph *graph, const PlanRequest *request) {
    static const char *const ORDER_NAMES[] = {"dense", "transform first", "aggregate first",
                                              "constant aggregation"};
    Stage *stage = &plan->stages[k];
    const LayerShape *layer = &plan->stack->layers[k];
    stage->exact_halo = k == 0 && plan->stack->has_sparse_input && request->constant_input &&
                        layer->order == ORDER_AGGREGATE_FIRST;
    if (rank_graph_is_counted(graph)) {
        stage->all_targets = graph->set.nodes;
        stage->order = plan_choose_counted_order(plan, k, &graph->counts, request);
        return;
    }
    const Block *block = stage->block;
    int64_t received = block != NULL ? block->apply.forward.columns : 0;
    int64_t size[SIZE_COUNT] = {stage->sources, stage->targets, 0, received};
    if (block != NULL)
        size[ENTRIES] = sparse_entries(&block->local.forward) +
                        sparse_entries(&block->apply.forward) +
                        sparse_entries(&block->send.forward) - block->send.forward.rows;
    comm_sum_integers(size, SIZE_COUNT);
    stage->all_targets = size[TARGETS];
    stage->order = plan_choose_order(plan, k, size, request);
    log_detail("%s layer %d: %lld -> %lld, %s, %s of %s rows, %s entries, %s halo rows",
               request->name, k, (long long)layer->in, (long long)layer->out,
               ORDER_NAMES[stage->order], text_count(size[TARGETS]).text,
               text_count(graph->set.nodes).text, text_count(size[ENTRIES]).text,
               text_count(size[HALO_ROWS]).text);
    if (block != NULL && block->segments != NULL)
        type_segments_log(block->segments);
}

Status plan_build(Plan *plan, Engine *engine, const Stack *stack, const RankGraph *graph,
                  const PlanRequest *request, const Plan *other) {
    plan_arrange_rows(plan, stack, graph, request, other);
    plan->trains = request->training;
    if (plan->lender == NULL)
        upload_nodes(plan, &engine->device, &graph->shard);
    DatasetSources sources =
        request->drops_edges ? dataset_sources_find(graph) : (DatasetSources){0};
    Status status = build_blocks(plan, &engine->device, graph, request, &sources);
    dataset_sources_free(&sources);
    TRY(status);
    for (int k = 0; k < stack->layer_count; k++) {
        settle_stage(plan, k, graph, request);
        if (request->stale)
            TRY(comm_agree(make_stale_tensors(plan, k, engine, request->stale_gradients)));
        if (request->drifts)
            TRY(comm_agree(make_drifts(&plan->stages[k], &engine->device, graph)));
        if (request->training)
            plan_upload_halo_nodes(plan, k, &engine->device);
    }
    return STATUS_OK;
}

void plan_drop_edges(const Plan *plan, const Device *device, EdgeDropout dropout) {
    for (int k = 0; k < plan->stack->layer_count; k++)
        if (plan->stages[k].thinned != NULL)
            thinned_block_update(plan->stages[k].thinned, device, dropout);
}

void plan_restore_edges(const Plan *plan, const Device *device) {
    for (int k = 0; k < plan->stack->layer_count; k++)
        if (plan->stages[k].thinned != NULL && plan->stages[k].whole)
            thinned_block_restore(plan->stages[k].thinned, device);
}

Tensor plan_aggregated_shape(const Plan *plan, int k, const Engine *engine) {
    const LayerShape *layer = &plan->stack->layers[k];
    /* Several relations' rows are read as one. */
    return (layer->aggregation.by_relation ? tensor_packed : tensor_padded)(
        engine->rows_type, plan->stages[k].block->local.forward.rows, layer->in);
}

void plan_clear(Plan *plan, const Device *device) {
    for (int k = 0; plan->stages != NULL && k < plan->stack->layer_count; k++) {
        Stage *stage = &plan->stages[k];
        thinned_block_free(stage->thinned, device);
        block_free(stage->own_block, device);
        device_free(device, &stage->stale_rows);
        device_free(device, &stage->stale_gradients);
        halo_drift_free(&stage->rows_drift, device);
        halo_drift_free(&stage->gradients_drift, device);
        device_free(device, &stage->halo_nodes);
        *stage = (Stage){0};
    }
    device_free(device, &plan->label_rows);
    if (plan->lender != NULL)
        return;
    plan->whole_block = NULL;
    device_free(device, &plan->nodes);
    device_free(device, &plan->features);
    device_free(device, &plan->aggregated_features);
    input_rows_free(&plan->input, device);
}

void plan_free(Plan *plan, const Device *device) {
    plan_clear(plan, device);
    if (plan->lender == NULL)
        rows_free(&plan->order);
    free(plan->stages);
    *plan = (Plan){0};
}
