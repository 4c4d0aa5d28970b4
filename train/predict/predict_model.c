#include "train/predict/predict_model.h"

#include "base/memory.h"
#include "train/comm/comm.h"
#include "train/graph/split_choice.h"
#include "train/model/network.h"
#include "train/predict/predict_match.h"
#include "train/step/layerwise.h"

Status loaded_model_open(LoadedModel *loaded, Engine *engine, const PredictRequest *request) {
    *loaded = (LoadedModel){.engine = engine, .request = request};
    const ModelCard *card = request->card;
    RankGraph *graph = &loaded->graph;
    TRY(rank_graph_load(graph, request->parts_path, request->feature_file));
    if (request->import->split_index == NULL)
        TRY(split_choice_follow(graph, &card->schema.splits, request->choice.splits != 0,
                                request->data_name));
    TRY(predict_match(request, engine->rows_type, graph, &loaded->structure.edge_means));
    TRY(features_count_entries(graph));
    model_notice_unused_weights(graph, &card->spec);
    engine->rows_type = model_choose_rows_type(engine, graph, &card->spec);
    TRY(predict_structure_add(&loaded->structure, engine, request, &loaded->graph));
    TRY(comm_agree(model_build(&loaded->model, &engine->device, &card->spec,
                               &loaded->structure.trained,
                               model_mean_columns(&card->spec, &card->schema))));
    stack_choose_input(&loaded->model.stack, graph, &card->scaling, (DenseUse){0});
    return model_file_load(request->model_path, &loaded->model, &engine->device);
}

static Status open_inputs(LoadedModel *loaded) {
    const PredictRequest *request = loaded->request;
    const Embeddings *embeddings = &loaded->inputs.embeddings;
    TRY(inputs_open(&loaded->inputs, loaded->engine, &loaded->model.stack, &loaded->graph,
                    &request->card->scaling,
                    &(InputRequest){.on_host = request->on_host,
                                    .trained = &loaded->structure.trained,
                                    .means = loaded->structure.edge_means}));
    return embeddings_exist(embeddings)
               ? model_file_load_embeddings(request->model_path, embeddings,
                                            &loaded->engine->device)
               : STATUS_OK;
}

/* NULL where the model takes no labels. */
static const LabelTable *label_table(const LoadedModel *loaded) {
    return loaded->model.stack.label_columns > 0 ? &loaded->labels.table : NULL;
}

Status loaded_model_prepare(LoadedModel *loaded, const bool *wanted) {
    Engine *engine = loaded->engine;
    Plan *plan = &loaded->plan;
    loaded->wanted = wanted;
    if (label_table(loaded) != NULL)
        TRY(predict_labels_open(&loaded->labels, engine, loaded->request, &loaded->graph));
    PlanRequest rows = {.name = "prediction",
                        .wanted = wanted,
                        .constant_input =
                            label_table(loaded) != NULL && loaded->model.has_plain_input};
    if (loaded->request->on_host) {
        plan_choose_rows(plan, &loaded->model.stack, &loaded->graph, &rows);
        return open_inputs(loaded);
    }
    TRY(plan_build(plan, engine, &loaded->model.stack, &loaded->graph, &rows, NULL));
    plan->label_table = label_table(loaded);
    shard_free_edges(&loaded->graph.shard);
    if (stack_input_is_tensor(&loaded->model.stack))
        return plan_load_features(plan, engine, &loaded->graph, &loaded->request->card->scaling);
    TRY(open_inputs(loaded));
    TRY(plan_take_inputs(plan, &engine->device, &loaded->inputs));
    inputs_free_sparse_rows(&loaded->inputs, &engine->device);
    return STATUS_OK;
}

/* One pass */

typedef struct {
    LoadedModel *loaded;
    LabelMask mask;
    OutputUse *use;
    void *context;
    Status status;
} Run;

static Status use_tensors(const Run *run, Tensor logits, Tensor hidden) {
    const LoadedModel *loaded = run->loaded;
    OutputRows rows = output_rows_of_pass(&loaded->engine->device, loaded->plan.order.row, logits,
                                          hidden, &loaded->request->card->target_scale);
    return run->use(run->context, &rows);
}

/* The rows are used while they are allocated here, which spares a copy of them. */
static void whole_pass(void *context) {
    Run *run = context;
    Engine *engine = run->loaded->engine;
    Tensor hidden = NO_TENSOR;
    Tensor logits = network_forward(
        &(Network){.engine = engine,
                   .plan = &run->loaded->plan,
                   .last_input = run->loaded->request->embeddings ? &hidden : NULL});
    device_wait(&engine->device);
    if (!engine->device.tracing)
        run->status = use_tensors(run, logits, hidden);
    engine_give(engine, hidden);
    engine_give(engine, logits);
}

static Status run_at_once(Run *run) {
    Engine *engine = run->loaded->engine;
    plan_show_labels(&run->loaded->plan, &engine->device, run->mask);
    TRY(engine_run_once(engine, whole_pass, run));
    return run->status;
}

static Status run_in_chunks(const Run *run) {
    LoadedModel *loaded = run->loaded;
    BatchSource source = batch_source_make(&loaded->model.stack, &loaded->graph,
                                           &loaded->inputs.stored, NULL, false);
    source.labels = label_table(loaded);
    neighbour_sampler_use_device(&source.neighbour_sampler, &loaded->engine->device);
    Layerwise *layerwise = NULL;
    Status status = comm_agree(
        layerwise_new(loaded->engine, &source, &loaded->plan, INT32_MAX, false, &layerwise));
    if (status == STATUS_OK) {
        layerwise_show_labels(layerwise, run->mask);
        status = layerwise_run(layerwise, 0);
    }
    if (status == STATUS_OK)
        status =
            use_tensors(run, layerwise_logits(layerwise),
                        loaded->request->embeddings ? layerwise_last_input(layerwise) : NO_TENSOR);
    layerwise_free(layerwise);
    batch_source_free(&source);
    return status;
}

static Status run_once(Run run) {
    return run.loaded->request->on_host ? run_in_chunks(&run) : run_at_once(&run);
}

/* All passes */

typedef struct {
    const OutputRows *kept;
    int32_t *nodes; /* those that the pass is for */
    int64_t count;
} Keeping;

static Status keep_rows(void *context, const OutputRows *outputs) {
    const Keeping *keeping = context;
    output_rows_copy(keeping->kept, outputs, keeping->nodes, keeping->count);
    return STATUS_OK;
}

static Status keep_pass(LoadedModel *loaded, int pass, Keeping *keeping) {
    keeping->count = 0;
    for (int32_t node = 0; node < loaded->graph.shard.nodes; node++)
        if (loaded->wanted[node] && predict_labels_pass(&loaded->labels, node) == pass)
            keeping->nodes[keeping->count++] = node;
    int64_t all = keeping->count;
    comm_sum_integers(&all, 1);
    if (all == 0)
        return STATUS_OK;
    return run_once((Run){loaded, predict_labels_mask(pass), keep_rows, keeping, STATUS_OK});
}

Status loaded_model_keep(LoadedModel *loaded, OutputRows *kept) {
    const Layer *last = &loaded->model.layers[loaded->model.layer_count - 1];
    int32_t nodes = loaded->graph.shard.nodes;
    TRY(comm_agree(output_rows_keep(kept, loaded->wanted, nodes, last->out,
                                    loaded->request->embeddings ? last->in : 0)));
    Keeping keeping = {.kept = kept, .nodes = NEW_ARRAY(int32_t, nodes)};
    Status status = STATUS_OK;
    for (int pass = 0; pass < LABEL_PASSES && status == STATUS_OK; pass++)
        status = keep_pass(loaded, pass, &keeping);
    free(keeping.nodes);
    return status;
}

Status loaded_model_run(LoadedModel *loaded, OutputUse *use, void *context) {
    if (label_table(loaded) == NULL)
        return run_once((Run){.loaded = loaded, .use = use, .context = context});
    OutputRows kept;
    Status status = loaded_model_keep(loaded, &kept);
    if (status == STATUS_OK)
        status = use(context, &kept);
    output_rows_free(&kept);
    return status;
}

void loaded_model_unload(LoadedModel *loaded) {
    if (loaded->engine == NULL)
        return;
    const Device *device = &loaded->engine->device;
    plan_free(&loaded->plan, device);
    inputs_free(&loaded->inputs, device);
    label_table_free(&loaded->labels.table, device);
    model_free(&loaded->model, device);
    shard_free_edges(&loaded->graph.shard);
}

void loaded_model_free(LoadedModel *loaded) {
    loaded_model_unload(loaded);
    predict_structure_free(&loaded->structure, &loaded->graph);
    rank_graph_free(&loaded->graph);
}
