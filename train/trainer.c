/* Preparing a trainer: the graph, the model and the plans. */
#include "train/trainer_private.h"

#include "base/log.h"
#include "base/memory.h"
#include "train/comm.h"
#include "train/inductive.h"
#include "train/model_file.h"

static Status read_given_values(Trainer *trainer) {
    const Device *device = &trainer->engine->device;
    char *path = NULL;
    Status status = run_folder_model_path(trainer->options->init, &path);
    ModelCard now = {.spec = trainer->model.spec,
                     .schema = trainer->graph.set.schema,
                     .scaling.kind = trainer->options->scaling};
    status = comm_agree(
        status == STATUS_OK ? model_file_check_fit(path, &trainer->model, &now, device) : status);
    if (status == STATUS_OK)
        status = model_file_load(path, &trainer->model, device);
    free(path);
    TRY(status);
    trainer->given_values = NEW_ARRAY(float, trainer->model.values.columns);
    device_download(device, trainer->given_values, trainer->model.values);
    return STATUS_OK;
}

static bool can_rank(const Trainer *trainer, Metric metric) {
    const Schema *schema = &trainer->graph.set.schema;
    bool binary = schema->labels == LABELS_SINGLE && schema->classes == 2;
    const LabelCounts *counts = trainer->targets.counts[SPLIT_VAL];
    for (int32_t c = binary; c < schema->classes; c++)
        if (counts[c].positive > 0 && (counts[c].negative > 0 || metric != METRIC_ROC_AUC))
            return true;
    return false;
}

static Status check_validation(const Trainer *trainer, const char *data_name) {
    const TrainOptions *options = trainer->options;
    if (options->tune_threshold && trainer->graph.set.schema.labels != LABELS_MULTI)
        return FAIL_INPUT("--tune-threshold is for a label matrix, and %s has one class per node; "
                          "leave it out",
                          data_name);
    bool validates = trainer->targets.nodes[SPLIT_VAL] > 0;
    if (!validates && (options->tune_threshold || options->patience > 0))
        return FAIL_INPUT("--%s needs validation nodes with a known label, and %s has none; leave "
                          "it out, or import the data with another split",
                          options->tune_threshold ? "tune-threshold" : "patience", data_name);
    if (validates && (METRIC_BIT(options->select) & RANKING_METRICS) &&
        !can_rank(trainer, options->select))
        return FAIL_INPUT("--select %s cannot be computed: no class has both positive and negative "
                          "validation nodes in %s; select by another metric",
                          METRIC_NAMES[options->select], data_name);
    return STATUS_OK;
}

static Status make_plans(Trainer *trainer) {
    const TrainOptions *options = trainer->options;
    Engine *engine = trainer->engine;
    RankGraph *graph = &trainer->graph;
    InductiveGraph inductive =
        options->inductive ? inductive_graph_make(graph) : (InductiveGraph){0};
    PlanRequest training = settings_training_request(options),
                evaluation = settings_evaluation_request(options);
    training.wanted = trainer->targets.trained;
    training.seen = inductive.seen;
    evaluation.wanted = trainer->targets.evaluated;
    plan_build(&trainer->training, engine, &trainer->model,
               options->inductive ? &inductive.graph : graph, &training, NULL);
    inductive_graph_free(&inductive);
    plan_build(&trainer->evaluation, engine, &trainer->model, graph, &evaluation,
               &trainer->training);
    shard_free_edges(&graph->shard);
    TRY(scaling_fit(&trainer->scaling, options->scaling, graph));
    TRY(plan_load_features(&trainer->training, engine, graph, &trainer->scaling));
    return plan_load_features(&trainer->evaluation, engine, graph, &trainer->scaling);
}

static Status make_step(Trainer *trainer) {
    LossWeights weights;
    Status status =
        loss_weights_find(&weights, trainer->options, &trainer->graph, &trainer->targets);
    if (status == STATUS_OK)
        status = make_plans(trainer);
    if (status == STATUS_OK)
        step_init(&trainer->step, trainer->engine, trainer->options, &trainer->training,
                  &trainer->graph, &trainer->targets, &weights);
    free(weights.values);
    return status;
}

Status trainer_new(Engine *engine, const TrainOptions *options, const char *parts_path,
                   const char *data_name, Trainer **made) {
    Trainer *trainer = *made = NEW_ZEROED(Trainer, 1);
    trainer->engine = engine;
    trainer->options = options;
    engine->device.unfused = options->no_fuse;
    RankGraph *graph = &trainer->graph;
    TRY(rank_graph_load(graph, parts_path, data_name));
    TRY(targets_find(&trainer->targets, graph, data_name));
    TRY(check_validation(trainer, data_name));
    rank_graph_notice_unused_weights(graph, &options->model);
    const Schema *schema = &graph->set.schema;
    model_build(&trainer->model, &engine->device, &options->model, schema->features,
                schema->classes);
    if (options->init != NULL && !options->has_checkpoint)
        TRY(read_given_values(trainer));
    TRY(make_step(trainer));

    unsigned metrics = USUAL_METRICS | options->metrics | METRIC_BIT(options->select) |
                       (options->tune_threshold ? TUNED_METRICS : 0);
    trainer->evaluator =
        evaluator_new(engine, &trainer->evaluation, graph, &trainer->targets, metrics);
    trainer->best_values = NEW_ARRAY(float, trainer->model.values.columns);
    trainer->ranks = NEW_ARRAY(RankEpoch, comm_size());
    trainer->pace = (Pace){.time_limit = options->time_limit_seconds,
                           .checkpoint_every = options->checkpoint_every,
                           .checkpoint_bytes = checkpoint_bytes(&trainer->step)};
    log_detail("workspace: %s", text_bytes(engine->workspace.needed_bytes).text);
    workspace_reserve(&engine->workspace);
    return STATUS_OK;
}

void trainer_free(Trainer *trainer) {
    if (trainer == NULL)
        return;
    const Device *device = &trainer->engine->device;
    evaluator_free(trainer->evaluator);
    step_free(&trainer->step, device);
    plan_free(&trainer->evaluation, device);
    plan_free(&trainer->training, device);
    model_free(&trainer->model, device);
    scaling_free(&trainer->scaling);
    targets_free(&trainer->targets);
    rank_graph_free(&trainer->graph);
    free(trainer->given_values);
    free(trainer->best_values);
    free(trainer->ranks);
    free(trainer);
}

const Targets *trainer_targets(const Trainer *trainer) {
    return &trainer->targets;
}

const Fingerprint *trainer_fingerprint(const Trainer *trainer) {
    return &trainer->graph.set.data_fingerprint;
}
