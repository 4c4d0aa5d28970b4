#include "train/plan.h"

#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "train/comm.h"

/* A layer that needs more than this share of the rows and of the edges takes them all. */
static const double WHOLE_SHARE = 0.85;

/* What moving one number costs, in the operations of a dense product that take as long. */
enum { GATHER_COST = 12, SEND_COST = 100 };

/* Features are aggregated this many columns at a time, which bounds the halo's buffers. */
enum { CONSTANT_COLUMNS = 128 };

bool plan_prunes(int64_t rows, int64_t all_rows, int64_t edges, int64_t all_edges) {
    return (double)rows < WHOLE_SHARE * (double)all_rows ||
           (double)edges < WHOLE_SHARE * (double)all_edges;
}

static bool worth_pruning(const RankGraph *graph, const RowOrder *order, const bool *seen) {
    const Shard *shard = &graph->shard;
    int64_t counts[4] = {order->count, 0, 0, shard->edges};
    for (int32_t node = 0; node < shard->nodes; node++)
        counts[1] += seen == NULL || seen[node];
    for (int32_t row = 0; row < order->count; row++)
        counts[2] += shard->offsets[order->node[row] + 1] - shard->offsets[order->node[row]];
    comm_sum_integers(counts, COUNT_OF(counts));
    return plan_prunes(counts[0], counts[1], counts[2], counts[3]);
}

/* From the last layer back, each layer's sources being the targets of the one before. */
static void choose_rows(Plan *plan, const RankGraph *graph, const PlanRequest *request) {
    RowOrder *order = &plan->order;
    *order = rows_empty(&graph->shard);
    rows_add(order, &graph->shard, request->wanted);
    int last = plan->model->layer_count - 1;
    bool whole = false;
    for (int k = last; k >= 0; k--) {
        const Layer *layer = &plan->model->layers[k];
        bool aggregates = layer->kind != LAYER_DENSE;
        bool needs_all = request->training && layer->norm.kind == NORM_BATCH;
        if (!whole && (needs_all || (aggregates && !worth_pruning(graph, order, request->seen)))) {
            whole = true;
            rows_add(order, &graph->shard, request->seen);
        }
        plan->stages[k].whole = whole;
        plan->stages[k].targets = order->count;
        if (!whole && aggregates)
            rows_add_sources(order, graph);
    }
    for (int k = 0; k <= last; k++)
        plan->stages[k].sources = k == 0 ? order->count : plan->stages[k - 1].targets;
}

/* R-GCN wants the rows of one type together, as far as the layers' targets allow. */
static void group_rows_by_type(Plan *plan, const Shard *shard) {
    int32_t first = 0;
    for (int k = plan->model->layer_count - 1; k >= 0; first = plan->stages[k--].targets)
        bands_sort_rows(&plan->order, shard, first, plan->stages[k].targets);
    bands_sort_rows(&plan->order, shard, first, plan->order.count);
}

static void build_blocks(Plan *plan, const Device *device, const RankGraph *graph,
                         const PlanRequest *request) {
    const Model *model = plan->model;
    for (int k = 0; k < model->layer_count; k++) {
        Stage *stage = &plan->stages[k];
        BlockShape shape = {.model = model,
                            .layer = k,
                            .sources = stage->sources,
                            .trains = request->training,
                            .is_constant = k == 0 && request->constant_input,
                            .with_backward = request->training,
                            .plain_halo = request->plain_halo};
        if (model->layers[k].kind == LAYER_DENSE)
            continue;
        /* R-GCN's block is made for a layer's widths, and so only hidden layers share one. */
        bool shares = stage->whole && (model->layers[k].kind != LAYER_RGCN ||
                                       (k > 0 && k < model->layer_count - 1));
        if (stage->whole && plan->lender != NULL && plan->lender->stages[k].whole)
            stage->block = plan->lender->stages[k].block;
        else if (shares && plan->whole_block != NULL)
            stage->block = plan->whole_block;
        else
            stage->block = stage->own_block =
                block_build(device, graph, &plan->order, stage->targets, shape);
        if (shares)
            plan->whole_block = stage->block;
    }
}

Node *plan_list_nodes(const Plan *plan, const Shard *shard) {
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

static void borrow_rows(Plan *plan, const Plan *lender) {
    plan->lender = lender;
    plan->order = lender->order;
    plan->nodes = lender->nodes;
    plan->whole_block = lender->whole_block;
    for (int k = 0; k < plan->model->layer_count; k++)
        plan->stages[k] =
            (Stage){.sources = lender->order.count, .targets = lender->order.count, .whole = true};
}

/* R-GCN's last layer costs too much to run on the whole graph. So it borrows only where the wanted
 * nodes lie near the start of the lender's order, as those of one type do. Collective. */
static bool borrow_typed_rows(Plan *plan, const Plan *lender, const bool *wanted) {
    const ModelSpec *spec = &plan->model->spec;
    int last = (int)(spec->pre_layers + spec->layers) - 1;
    if (last == 0 || !lender->stages[last - 1].whole)
        return false;
    int32_t end = 0;
    int64_t counts[2] = {0};
    for (int32_t row = 0; row < lender->order.count; row++) {
        if (wanted == NULL || wanted[lender->order.node[row]]) {
            counts[0]++;
            counts[1] = end = row + 1;
        }
    }
    comm_sum_integers(counts, COUNT_OF(counts));
    if (!lender->stages[last].whole && counts[1] > 2 * counts[0])
        return false;
    borrow_rows(plan, lender);
    for (int k = last; !lender->stages[last].whole && k < plan->model->layer_count; k++)
        plan->stages[k] = (Stage){.sources = k > last ? end : lender->order.count, .targets = end};
    return true;
}

static bool borrows_rows(Plan *plan, const Plan *lender, const bool *wanted) {
    if (lender == NULL || !lender->sees_all)
        return false;
    if (plan->model->spec.kind == MODEL_RGCN)
        return borrow_typed_rows(plan, lender, wanted);
    if (lender->whole_block != NULL)
        borrow_rows(plan, lender);
    return lender->whole_block != NULL;
}

static ProductOrder cheaper_order(const Layer *layer, const int64_t size[SIZE_COUNT], bool training,
                                  bool first) {
    double product = 2.0 * (double)layer->in * (double)layer->out;
    double column = GATHER_COST * (double)size[ENTRIES] + SEND_COST * (double)size[HALO_ROWS];
    /* The first layer passes no gradient on, which spares its aggregation's transpose too. */
    double products = !training ? 1 : first ? 2 : 3, passes = training ? 2 : 1;
    double transform_first =
        products * product * (double)size[SOURCES] + passes * column * (double)layer->out;
    double aggregate_first = products * product * (double)size[TARGETS] +
                             (first ? 1 : passes) * column * (double)layer->in;
    /* Aggregating first keeps one more tensor, so it has to win clearly. */
    return aggregate_first < 0.9 * transform_first ? ORDER_AGGREGATE_FIRST : ORDER_TRANSFORM_FIRST;
}

ProductOrder plan_choose_order(const Plan *plan, int k, const int64_t size[SIZE_COUNT],
                               const PlanRequest *request) {
    const Layer *layer = &plan->model->layers[k];
    if (layer->kind == LAYER_DENSE || layer->kind == LAYER_GAT)
        return layer->kind == LAYER_DENSE ? ORDER_DENSE : ORDER_TRANSFORM_FIRST;
    if (k == 0 && (plan->lender != NULL ? plan->lender->stages[0].order == ORDER_CONSTANT
                                        : request->constant_input))
        return ORDER_CONSTANT;
    if (layer->kind == LAYER_RGCN)
        return ORDER_AGGREGATE_FIRST;
    /* The order decides what goes stale, and so the result: it must not hang on a cost model. */
    if (request->stale)
        return layer->out <= layer->in ? ORDER_TRANSFORM_FIRST : ORDER_AGGREGATE_FIRST;
    return cheaper_order(layer, size, request->training, k == 0 && !plan->model->learns_input);
}

void plan_equip_stage(Plan *plan, int k, const Engine *engine, const PlanRequest *request) {
    const Device *device = &engine->device;
    Stage *stage = &plan->stages[k];
    const Layer *layer = &plan->model->layers[k];
    const Block *block = stage->block;
    int64_t received = block != NULL ? block->apply.forward.columns : 0;
    if (request->stale && block != NULL && stage->order != ORDER_CONSTANT) {
        int64_t width =
            stage->order == ORDER_TRANSFORM_FIRST ? layer->neighbours.weight.value.rows : layer->in;
        stage->stale_rows =
            device_tensor(device, tensor_packed(engine->rows_type, received, width));
        if (request->stale_gradients &&
            (k > 0 || plan->model->learns_input || stage->order == ORDER_TRANSFORM_FIRST))
            stage->stale_gradients = device_tensor(
                device, tensor_packed(engine->rows_type, block->send.forward.rows, width));
    }
    if (request->training && block != NULL && layer->kind == LAYER_GAT)
        stage->halo_nodes =
            device_tensor_from(device, tensor_packed(TYPE_I32, received, 1), block->halo_nodes);
}

static void settle_stage(Plan *plan, int k, const Engine *engine, const RankGraph *graph,
                         const PlanRequest *request) {
    static const char *const ORDER_NAMES[] = {"transform first", "aggregate first",
                                              "constant aggregation", "dense"};
    Stage *stage = &plan->stages[k];
    const Layer *layer = &plan->model->layers[k];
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
    plan_equip_stage(plan, k, engine, request);
    log_detail("%s layer %d: %lld -> %lld, %s, %s of %s rows, %s entries, %s halo rows",
               request->name, k, (long long)layer->in, (long long)layer->out,
               ORDER_NAMES[stage->order], text_count(size[TARGETS]).text,
               text_count(graph->set.nodes).text, text_count(size[ENTRIES]).text,
               text_count(size[HALO_ROWS]).text);
    if (block != NULL && block->bands != NULL)
        bands_log(block->bands);
}

static Plan empty_plan(const Model *model, const PlanRequest *request) {
    return (Plan){.model = model,
                  .stages = NEW_ZEROED(Stage, model->layer_count),
                  .end_layer = model->layer_count,
                  .sees_all = request->seen == NULL};
}

void plan_choose_rows(Plan *plan, const Model *model, const RankGraph *graph,
                      const PlanRequest *request) {
    *plan = empty_plan(model, request);
    choose_rows(plan, graph, request);
}

void plan_build(Plan *plan, Engine *engine, const Model *model, const RankGraph *graph,
                const PlanRequest *request, const Plan *other) {
    *plan = empty_plan(model, request);
    if (!borrows_rows(plan, other, request->wanted)) {
        choose_rows(plan, graph, request);
        if (model->spec.kind == MODEL_RGCN)
            group_rows_by_type(plan, &graph->shard);
        upload_nodes(plan, &engine->device, &graph->shard);
    }
    build_blocks(plan, &engine->device, graph, request);
    for (int k = 0; k < model->layer_count; k++)
        settle_stage(plan, k, engine, graph, request);
}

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

Tensor plan_aggregated_shape(const Plan *plan, int k, const Engine *engine) {
    const Layer *layer = &plan->model->layers[k];
    /* R-GCN reads several rows as one. */
    return (layer->kind == LAYER_RGCN ? tensor_packed : tensor_padded)(
        engine->rows_type, plan->stages[k].block->local.forward.rows, layer->in);
}

void plan_rehearse_constant(Plan *plan, Engine *engine, Ledger *ledger) {
    engine_rehearse(engine, ledger, aggregate_features, &(ConstantPass){engine, plan});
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
    Ledger ledger = {0};
    plan_rehearse_constant(plan, engine, &ledger);
    engine_run(engine, &ledger, aggregate_features, &pass);
    /* No rank should wait in MPI while its stream still holds messages for another. */
    device_wait(device);
    ledger_free(&ledger);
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

void plan_clear(Plan *plan, const Device *device) {
    for (int k = 0; plan->stages != NULL && k < plan->model->layer_count; k++) {
        Stage *stage = &plan->stages[k];
        block_free(stage->own_block, device);
        device_free(device, &stage->stale_rows);
        device_free(device, &stage->stale_gradients);
        device_free(device, &stage->halo_nodes);
        *stage = (Stage){0};
    }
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
    Tensor shape = schema->labels == LABELS_SINGLE ? tensor_packed(TYPE_I32, rows, 1)
                                                   : tensor_packed(TYPE_I8, rows, size);
    Tensor tensor = device_tensor_from(device, shape, labels);
    free(labels);
    return tensor;
}
