/* Making a trainer, part by part, and freeing it. */
#include "train/run/trainer_private.h"

#include "base/log.h"
#include "base/memory.h"
#include "train/comm/comm.h"
#include "train/model/model_file.h"
#include "train/run/init_nodes.h"
#include "train/run/overlap.h"
#include "train/run/settings_check.h"

static Status read_given_values(Trainer *trainer) {
    const Device *device = &trainer->engine->device;
    const char *path = trainer->options->init_model;
    ModelCard now = {.spec = trainer->model.spec,
                     .schema = trainer->graph.set.schema,
                     .scaling.kind = trainer->options->scaling};
    TRY(comm_agree(model_file_check_fit(path, &trainer->model, &now, device)));
    TRY(model_file_load(path, &trainer->model, device));
    trainer->given_path = text_copy(path);
    TRY(comm_agree(memory_try_alloc((void *)&trainer->given_values, trainer->model.values.columns,
                                    sizeof(float))));
    device_download(device, trainer->given_values, trainer->model.values);
    return STATUS_OK;
}

static void record_trained_nodes(Trainer *trainer, const int64_t *keys) {
    const NodeRecord *earlier = &trainer->init_nodes;
    trainer->trained_nodes.is_complete = earlier->is_complete;
    if (earlier->count > 0)
        node_record_add(&trainer->trained_nodes, earlier->keys, earlier->count);
    if (trainer->options->epochs > 0)
        node_record_add_shards(&trainer->trained_nodes, &trainer->graph.shard, keys);
}

/* Before any edges are merged, since the keys hold degrees. */
static Status find_targets(Trainer *trainer, const char *data_name) {
    const RankGraph *graph = &trainer->graph;
    int64_t *keys = NULL;
    bool positional = false, *left_out = NEW_ZEROED(bool, graph->shard.nodes);
    Status status = node_keys_of_shard(&graph->set, &graph->shard, &keys, &positional);
    if (status == STATUS_OK && comm_rank() == 0)
        status = init_nodes_find(trainer->options, &graph->set, &trainer->init_nodes);
    status = comm_agree(status);
    if (status == STATUS_OK)
        status = overlap_find(trainer->options, &trainer->init_nodes, &graph->shard, keys,
                              positional, left_out);
    if (status == STATUS_OK)
        status = targets_find(&trainer->targets, graph, left_out, data_name);
    if (status == STATUS_OK)
        record_trained_nodes(trainer, keys);
    free(keys);
    free(left_out);
    return status;
}

Status trainer_set_up(Trainer *trainer, const LossWeights *weights) {
    Engine *engine = trainer->engine;
    const TrainOptions *options = trainer->options;
    const RankGraph *graph = &trainer->graph;
    engine->device.unfused = options->no_fuse;
    TRY(trainer_make_plans(trainer));
    TRY(step_init(&trainer->step, engine, options, &trainer->training,
                  trainer->fanouts != NULL ? &trainer->batches : NULL, trainer_embeddings(trainer),
                  graph, &trainer->targets, weights));
    unsigned metrics = task_of(&graph->set.schema)->metrics | options->metrics |
                       METRIC_BIT(options->select) | (options->tune_threshold ? TUNED_METRICS : 0);
    TRY(evaluator_new(engine, &trainer->evaluation, trainer->layerwise, graph, &trainer->targets,
                      metrics, &trainer->evaluator));
    Tensor values = trainer->model.values;
    counter_hold(engine->device.counter, PLACE_HOST, tensor_bytes(values));
    if (engine->device.counter == NULL)
        TRY(comm_agree(
            memory_try_alloc((void *)&trainer->best_values, values.columns, sizeof(float))));
    log_detail("workspace: %s", text_bytes(engine->workspace.needed_bytes).text);
    return comm_agree(workspace_reserve(&engine->workspace));
}

static Status weigh_and_set_up(Trainer *trainer) {
    const Schema *schema = &trainer->graph.set.schema;
    const LossWeighting *weighting = &task_of(schema)->weighting;
    LossWeights weights;
    Status status =
        loss_weights_find(&weights, weighting, settings_loss_weights(trainer->options, weighting),
                          schema->classes, &trainer->targets);
    if (status == STATUS_OK)
        status = trainer_set_up(trainer, &weights);
    free(weights.values);
    return status;
}

Status trainer_new(Engine *engine, const TrainOptions *options, const char *parts_path,
                   const char *data_name, Trainer **made) {
    Trainer *trainer = *made = NEW_ZEROED(Trainer, 1);
    trainer->engine = engine;
    trainer->options = options;
    RankGraph *graph = &trainer->graph;
    TRY(rank_graph_load(graph, parts_path));
    TRY(find_targets(trainer, data_name));
    TRY(settings_check(options, &graph->set.schema, &trainer->targets, data_name));
    model_notice_unused_weights(graph, &options->model);
    model_merge_relations(graph, &options->model);
    TRY(comm_agree(
        model_build(&trainer->model, &engine->device, &options->model, &graph->set.schema)));
    if (options->init_model != NULL)
        TRY(read_given_values(trainer));
    TRY(weigh_and_set_up(trainer));
    if (trainer_embeddings(trainer) != NULL)
        log_info("%s nodes have no features, and get embeddings of width %lld",
                 text_count(trainer->inputs.embeddings.total).text,
                 (long long)trainer->inputs.width);
    scaling_notice_large(&trainer->scaling, &graph->set.schema);
    trainer->ranks = NEW_ARRAY(RankEpoch, comm_size());
    trainer->pace = (Pace){.time_limit = options->time_limit_seconds,
                           .checkpoint_every = options->checkpoint_every,
                           .checkpoint_bytes = checkpoint_bytes(&trainer->step)};
    return STATUS_OK;
}

void trainer_free(Trainer *trainer) {
    if (trainer == NULL)
        return;
    const Device *device = &trainer->engine->device;
    evaluator_free(trainer->evaluator);
    step_free(&trainer->step, device);
    layerwise_free(trainer->layerwise);
    batch_source_free(&trainer->chunks);
    batch_source_free(&trainer->batches);
    free(trainer->fanouts);
    free(trainer->eval_fanouts);
    inductive_graph_free(&trainer->inductive);
    plan_free(&trainer->evaluation, device);
    plan_free(&trainer->training, device);
    inputs_free(&trainer->inputs, device);
    free(trainer->given_path);
    model_free(&trainer->model, device);
    scaling_free(&trainer->scaling);
    targets_free(&trainer->targets);
    node_record_free(&trainer->init_nodes);
    node_record_free(&trainer->trained_nodes);
    rank_graph_free(&trainer->graph);
    free(trainer->given_values);
    free(trainer->best_values);
    free(trainer->ranks);
    free(trainer);
}

const Targets *trainer_targets(const Trainer *trainer) {
    return &trainer->targets;
}

const Scaling *trainer_scaling(const Trainer *trainer) {
    return &trainer->scaling;
}

const NodeRecord *trainer_init_nodes(const Trainer *trainer) {
    return &trainer->init_nodes;
}

const Schema *trainer_schema(const Trainer *trainer) {
    return &trainer->graph.set.schema;
}

const Fingerprint *trainer_fingerprint(const Trainer *trainer) {
    return &trainer->graph.set.data_fingerprint;
}
