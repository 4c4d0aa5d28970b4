/* Preparing a trainer: the graph, the model and the plans. */
#include "train/trainer_private.h"

#include <math.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "train/comm.h"
#include "train/model_file.h"

enum { LEAST_CHUNK_EDGES = 256, MOST_WHOLE_LAYER_VALUES = 1 << 20 };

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
    trainer->given_path = path;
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

static Status check_input_options(const Trainer *trainer, const char *data_name) {
    const TrainOptions *options = trainer->options;
    const Schema *schema = &trainer->graph.set.schema;
    const char *idle = NULL, *why = "all nodes have features";
    if (options->optimizer.sparse_lr > 0 && !schema_lacks_features(schema))
        idle = "sparse-lr";
    if (options->model.embedding_dim > 0 && schema->features > 0)
        idle = "embedding-dim";
    if (feature_columns(schema) == 0 &&
        (options->scaling != SCALING_NONE || options->feature_cache > 0)) {
        idle = options->feature_cache > 0 ? "feature-cache" : "normalize-features";
        why = "no node has features";
    }
    if (idle != NULL)
        return FAIL_INPUT("--%s has no effect on %s, where %s; leave it out", idle, data_name, why);
    if (options->feature_cache > 0 && trainer->engine->device.backend->accelerator == NULL)
        return FAIL_INPUT(
            "--feature-cache is for a GPU, and this job runs on the CPU; leave it out");
    return settings_check_halo_options(options, schema);
}

static Status open_inputs(Trainer *trainer) {
    const TrainOptions *options = trainer->options;
    InputRequest request = {true, options->features_on == FEATURES_ON_HOST, options->feature_cache,
                            &trainer->graph.set.schema};
    TRY(inputs_open(&trainer->inputs, trainer->engine, &trainer->model, &trainer->graph,
                    &trainer->scaling, &request));
    if (embeddings_exist(&trainer->inputs.embeddings))
        log_info("%s nodes have no features, and get embeddings of width %lld",
                 text_count(trainer->inputs.embeddings.total).text,
                 (long long)trainer->inputs.width);
    return STATUS_OK;
}

static Status make_full_plans(Trainer *trainer, PlanRequest *training, PlanRequest *evaluation) {
    Engine *engine = trainer->engine;
    RankGraph *graph = &trainer->graph;
    bool is_plain = trainer->model.has_plain_input;
    evaluation->constant_input = training->constant_input &= is_plain;
    plan_build(&trainer->training, engine, &trainer->model,
               trainer->options->inductive ? &trainer->inductive.graph : graph, training, NULL);
    inductive_graph_free(&trainer->inductive);
    plan_build(&trainer->evaluation, engine, &trainer->model, graph, evaluation,
               &trainer->training);
    shard_free_edges(&graph->shard);
    TRY(scaling_fit(&trainer->scaling, trainer->options->scaling, graph));
    if (is_plain) {
        TRY(plan_load_features(&trainer->training, engine, graph, &trainer->scaling));
        return plan_load_features(&trainer->evaluation, engine, graph, &trainer->scaling);
    }
    TRY(open_inputs(trainer));
    plan_take_inputs(&trainer->training, &engine->device, &trainer->inputs);
    plan_take_inputs(&trainer->evaluation, &engine->device, &trainer->inputs);
    return STATUS_OK;
}

/* About what a rank has in a batch, so that evaluation needs no more of the device than a step. */
static int64_t batch_edges(const Trainer *trainer) {
    const PartSet *set = &trainer->graph.set;
    double edges = (double)trainer->options->batch_size / comm_size();
    for (int k = 0; k < trainer->model.layer_count; k++)
        edges *=
            1 + (trainer->fanouts[k] == ALL_NEIGHBOURS ? (double)set->edges / (double)set->nodes
                                                       : trainer->fanouts[k]);
    return (int64_t)fmin(fmax(edges, LEAST_CHUNK_EDGES), INT32_MAX);
}

/* On a small graph, chunks cost more time than they save memory. */
static bool evaluates_in_chunks(const Trainer *trainer) {
    const TrainOptions *options = trainer->options;
    int64_t width = 0;
    for (int k = 0; k < trainer->model.layer_count; k++)
        width = max_i64(width, max_i64(trainer->model.layers[k].in, trainer->model.layers[k].out));
    return options->eval_fanouts != NULL || options->features_on == FEATURES_ON_HOST ||
           trainer->graph.set.nodes * width > MOST_WHOLE_LAYER_VALUES;
}

static Status make_sampled_plans(Trainer *trainer, PlanRequest *evaluation) {
    const TrainOptions *options = trainer->options;
    const Model *model = &trainer->model;
    const RankGraph *graph = &trainer->graph;
    TRY(fanouts_parse("fanouts", options->fanouts, &model->spec, &trainer->fanouts));
    if (options->eval_fanouts != NULL)
        TRY(fanouts_parse("eval-fanouts", options->eval_fanouts, &model->spec,
                          &trainer->eval_fanouts));
    TRY(scaling_fit(&trainer->scaling, options->scaling, graph));
    TRY(open_inputs(trainer));
    trainer->training = plan_empty(model);
    trainer->batches =
        batch_source_make(model, options->inductive ? &trainer->inductive.graph : graph,
                          &trainer->inputs, trainer->fanouts, true);
    if (options->features_on == FEATURES_ON_HOST)
        urn_hand_to(&trainer->batches.urn, &trainer->engine->device);
    if (!evaluates_in_chunks(trainer)) {
        evaluation->constant_input = false;
        plan_build(&trainer->evaluation, trainer->engine, model, graph, evaluation, NULL);
        plan_take_inputs(&trainer->evaluation, &trainer->engine->device, &trainer->inputs);
        return STATUS_OK;
    }
    plan_choose_rows(&trainer->evaluation, model, graph, evaluation);
    trainer->chunks =
        batch_source_make(model, graph, &trainer->inputs, trainer->eval_fanouts, false);
    if (options->features_on == FEATURES_ON_HOST)
        urn_hand_to(&trainer->chunks.urn, &trainer->engine->device);
    trainer->sweep =
        sweep_new(trainer->engine, &trainer->chunks, &trainer->evaluation, batch_edges(trainer));
    return STATUS_OK;
}

static Status make_plans(Trainer *trainer) {
    const TrainOptions *options = trainer->options;
    if (options->inductive)
        trainer->inductive = inductive_graph_make(&trainer->graph);
    PlanRequest training = settings_training_request(options),
                evaluation = settings_evaluation_request(options);
    training.wanted = trainer->targets.trained;
    training.seen = trainer->inductive.seen;
    evaluation.wanted = trainer->targets.evaluated;
    return options->fanouts != NULL ? make_sampled_plans(trainer, &evaluation)
                                    : make_full_plans(trainer, &training, &evaluation);
}

static Status make_step(Trainer *trainer) {
    LossWeights weights;
    Status status =
        loss_weights_find(&weights, trainer->options, &trainer->graph, &trainer->targets);
    if (status == STATUS_OK)
        status = make_plans(trainer);
    if (status == STATUS_OK)
        step_init(&trainer->step, trainer->engine, trainer->options, &trainer->training,
                  trainer->fanouts != NULL ? &trainer->batches : NULL, trainer_embeddings(trainer),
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
    TRY(rank_graph_load(graph, parts_path));
    TRY(targets_find(&trainer->targets, graph, data_name));
    TRY(check_validation(trainer, data_name));
    rank_graph_notice_unused_weights(graph, &options->model);
    TRY(check_input_options(trainer, data_name));
    if (options->save_gradients && options->fanouts != NULL &&
        options->batch_size < trainer->targets.nodes[SPLIT_TRAIN])
        return FAIL_INPUT(
            "--save-gradients needs one step per epoch; leave it out, or raise --batch-size");
    rank_graph_forget_relations(graph, &options->model);
    model_build(&trainer->model, &engine->device, &options->model, &graph->set.schema);
    if (options->init != NULL && !options->has_checkpoint)
        TRY(read_given_values(trainer));
    TRY(make_step(trainer));
    scaling_notice_large(&trainer->scaling, &graph->set.schema);

    unsigned metrics = USUAL_METRICS | options->metrics | METRIC_BIT(options->select) |
                       (options->tune_threshold ? TUNED_METRICS : 0);
    trainer->evaluator = evaluator_new(engine, &trainer->evaluation, trainer->sweep, graph,
                                       &trainer->targets, metrics);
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
    sweep_free(trainer->sweep);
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
