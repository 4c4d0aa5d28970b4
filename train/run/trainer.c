/* Making a trainer, part by part, and freeing it. */
#include "train/run/trainer_private.h"

#include "base/log.h"
#include "base/memory.h"
#include "train/comm/comm.h"
#include "train/model/model_init.h"
#include "train/run/settings_check.h"

static Status read_given_values(Trainer *trainer) {
    const Device *device = &trainer->engine->device;
    const char *path = trainer->options->init_model;
    ModelCard now = {.spec = trainer->model.spec,
                     .schema = trainer->data->graph.set.schema,
                     .scaling.kind = trainer->options->scaling};
    trainer->given_path = text_copy(path);
    TRY(comm_agree(memory_try_alloc((void *)&trainer->given_values, trainer->model.values.columns,
                                    sizeof(float))));
    TRY(model_init_values(path, &trainer->model, &now, device, trainer->given_values));
    device_upload(device, trainer->model.values, trainer->given_values);
    return STATUS_OK;
}

void trainer_claim_engine(const Trainer *trainer) {
    Engine *engine = trainer->engine;
    const RankGraph *graph = &trainer->graph;
    int ranks = rank_graph_is_counted(graph) ? graph->counts.ranks : comm_size();
    engine->device.unfused = trainer->options->no_fuse;
    if (engine->precision == PRECISION_FP16)
        engine->rows_type = trainer->rows_type;
    engine->piece_bytes = savings_piece_bytes(trainer->savings, trainer->options,
                                              graph->set.nodes / ranks, engine->rows_type);
}

Status trainer_build_model(Trainer *trainer, int32_t mean_width) {
    const ModelSpec *spec = &trainer->options->model;
    RankGraph *graph = &trainer->graph;
    int32_t beside = model_embeds(spec, &graph->set.schema) ? mean_width : 0;
    features_widen(graph, mean_width - beside, structure_width(spec->structure));
    return model_build(&trainer->model, &trainer->engine->device, spec, &graph->set.schema, beside);
}

Status trainer_set_up(Trainer *trainer, const LossWeights *weights) {
    Engine *engine = trainer->engine;
    const TrainOptions *options = trainer->options;
    const RankGraph *graph = &trainer->graph;
    trainer_claim_engine(trainer);
    TRY(trainer_make_plans(trainer));
    TRY(step_init(&trainer->step, engine, options, &trainer->training,
                  trainer->fanouts != NULL ? &trainer->batches : NULL, trainer_embeddings(trainer),
                  graph, &trainer->targets, weights));
    TRY(evaluator_new(engine, &trainer->evaluation, trainer->layerwise, graph, &trainer->targets,
                      settings_score_request(options, &graph->set.schema), &trainer->evaluator));
    Tensor values = trainer->model.values;
    counter_hold(engine->device.counter, PLACE_HOST, tensor_bytes(values));
    if (engine->device.counter == NULL)
        TRY(comm_agree(
            memory_try_alloc((void *)&trainer->best_values, values.columns, sizeof(float))));
    return STATUS_OK;
}

Status trainer_take_workspace(Trainer *trainer) {
    step_prepare(&trainer->step, trainer->savings.level);
    return comm_agree(workspace_reserve(&trainer->engine->workspace));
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

static Status make_room(Trainer *trainer, TrainingData *data) {
    const MemoryBudget *budget = data->budget;
    int64_t earlier = training_data_structure_bytes(data);
    if (earlier > 0 && earlier + memory_budget_free_need(budget, trainer->options) > budget->bytes)
        kept_structures_free_idle(&data->structures, trainer->options);
    memory_trim();
    return memory_budget_plan_set_up(budget, trainer->options, &trainer->savings);
}

Status trainer_new(Engine *engine, const TrainOptions *options, TrainingData *data,
                   bool takes_edges, Trainer **made) {
    Trainer *trainer = *made = NEW_ARRAY(Trainer, 1);
    *trainer = (Trainer){.engine = engine,
                         .options = options,
                         .data = data,
                         .graph = rank_graph_view(&data->graph, takes_edges),
                         .targets = data->targets};
    RankGraph *graph = &trainer->graph;
    TRY(settings_check(options, &graph->set.schema, &trainer->targets, data->name));
    const MemoryBudget *budget = data->budget;
    if (budget != NULL)
        TRY(make_room(trainer, data));
    model_notice_unused_weights(graph, &options->model);
    int32_t mean_width = 0;
    TRY(trainer_fit_edges(trainer, &mean_width));
    trainer->rows_type = model_choose_rows_type(engine, graph, &options->model);
    if (aggregation_sums(model_type(&options->model)->aggregation) && options->fanouts != NULL)
        log_notice("a sum over sampled neighbours is not rescaled, and so is smaller than the sum "
                   "over all that %s",
                   options->eval_fanouts != NULL ? "predict takes" : "evaluation and predict take");
    TRY(comm_agree(trainer_build_model(trainer, mean_width)));
    if (options->init_model != NULL)
        TRY(read_given_values(trainer));
    if (options->model.structure.kind != STRUCTURE_NONE)
        TRY(kept_structure_find(&data->structures, engine, &data->graph, graph, options,
                                &trainer->structure));
    TRY(weigh_and_set_up(trainer));
    if (budget != NULL)
        TRY(memory_budget_plan_step(budget, &trainer->step, &trainer->savings));
    TRY(trainer_take_workspace(trainer));
    log_detail("workspace: %s", text_bytes(engine->workspace.needed_bytes).text);
    if (trainer_embeddings(trainer) != NULL)
        log_info("%s nodes have no features, and get embeddings of width %lld",
                 text_count(trainer->inputs.embeddings.total).text,
                 (long long)trainer->inputs.width);
    if (options->model.label_input > 0)
        log_info("the train labels are inputs, so the train nodes are scored only at the end, each "
                 "with its own labels hidden");
    scaling_notice_large(&trainer->scaling, &data->graph.set.schema);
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
    if (trainer->structure != NULL)
        trainer->structure->users--;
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
    label_table_free(&trainer->label_table, device);
    inputs_free(&trainer->whole_inputs, device);
    free(trainer->given_path);
    model_free(&trainer->model, device);
    scaling_free(&trainer->scaling);
    edge_scaling_free(&trainer->edge_scaling);
    edge_means_free(&trainer->edge_means);
    rank_graph_free_edges(&trainer->graph);
    features_narrow(&trainer->graph);
    free(trainer->given_values);
    free(trainer->best_values);
    free(trainer->ranks);
    free(trainer);
}

const Scaling *trainer_scaling(const Trainer *trainer) {
    return &trainer->scaling;
}

const EdgeScaling *trainer_edge_scaling(const Trainer *trainer) {
    return &trainer->edge_scaling;
}

const KeptStructure *trainer_structure(const Trainer *trainer) {
    return trainer->structure;
}
