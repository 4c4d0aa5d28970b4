/* A trainer's plans and their inputs, for the whole graph or for batches. */
#include "train/model/fanouts.h"
#include "train/run/trainer_private.h"

#include <math.h>

#include "base/numbers.h"
#include "train/comm/comm.h"
#include "train/model/model_init.h"

enum { LEAST_CHUNK_EDGES = 256, MOST_WHOLE_LAYER_VALUES = 1 << 20 };

static Status find_scaling(Trainer *trainer) {
    const TrainOptions *options = trainer->options;
    RankGraph stored = features_stored(&trainer->graph);
    const Schema *schema = &stored.set.schema;
    if (rank_graph_is_counted(&trainer->graph)) {
        if (options->scaling == SCALING_QUANTILE)
            quantiles_count_memory(&stored);
        features_count_scan(&stored);
        /* A model's statistics may be of any kind. */
        bool is_given = options->scaling == SCALING_AUTO && options->init != NULL;
        trainer->scaling.kind = is_given ? SCALING_STANDARD : options->scaling;
        return STATUS_OK;
    }
    if (options->scaling != SCALING_AUTO || options->init == NULL)
        return scaling_fit(&trainer->scaling, options->scaling, &stored);
    return comm_agree(options->scaling_file != NULL
                          ? scaling_file_read(options->scaling_file, schema, &trainer->scaling)
                          : model_init_scaling(options->init_model, schema, &trainer->scaling));
}

DenseUse trainer_dense_use(const TrainOptions *options) {
    return (DenseUse){aggregation_is_constant(options) && options->fanouts == NULL,
                      keeps_stale_rows(options), options->halo_bits != HALO_FULL};
}

/* Whether steps and evaluation have other features. */
static bool has_two_inputs(const Trainer *trainer) {
    return trainer->options->inductive && trainer->graph.added.width > 0;
}

/* The same of the means beside embeddings, where one input has both kinds. */
static bool has_step_means(const Trainer *trainer) {
    return trainer->options->inductive && trainer->model.stack.mean_columns > 0;
}

/* For the features that are loaded next. */
static void choose_added(Trainer *trainer, bool for_steps) {
    const KeptStructure *kept = trainer->structure;
    const EdgeMeans *means = &trainer->edge_means;
    trainer->graph.added.means =
        for_steps && means->of_seen != NULL ? means->of_seen : means->of_all;
    if (kept != NULL)
        trainer->graph.added.rows = for_steps && kept->inductive ? kept->step_rows : kept->rows;
}

static Inputs *evaluation_inputs(Trainer *trainer) {
    return has_two_inputs(trainer) ? &trainer->whole_inputs : &trainer->inputs;
}

static Status open_inputs(Trainer *trainer) {
    const TrainOptions *options = trainer->options;
    const Device *device = &trainer->engine->device;
    bool is_gpu = device->counter != NULL ? device->counter->platform.gpu
                                          : device->backend->accelerator != NULL;
    bool can_cache = is_gpu && feature_columns(&trainer->graph.set.schema) > 0;
    InputRequest request = {.trains = true,
                            .dense = options->dense_features,
                            .on_host = options->features_on == FEATURES_ON_HOST,
                            .cache_share = can_cache ? options->feature_cache : 0,
                            .trained = &trainer->graph.set.schema,
                            .means = trainer->edge_means,
                            .has_step_means = has_step_means(trainer)};
    choose_added(trainer, true);
    TRY(inputs_open(&trainer->inputs, trainer->engine, &trainer->model.stack, &trainer->graph,
                    &trainer->scaling, &request));
    if (!has_two_inputs(trainer))
        return STATUS_OK;
    choose_added(trainer, false);
    return inputs_open(&trainer->whole_inputs, trainer->engine, &trainer->model.stack,
                       &trainer->graph, &trainer->scaling, &request);
}

/* NULL where the model takes no labels. */
static const LabelTable *label_table(const Trainer *trainer) {
    return trainer->model.stack.label_columns > 0 ? &trainer->label_table : NULL;
}

static const RankGraph *training_graph(const Trainer *trainer) {
    return trainer->options->inductive ? &trainer->inductive.graph : &trainer->graph;
}

static Status make_full_plans(Trainer *trainer, const PlanRequest *training,
                              const PlanRequest *evaluation) {
    Engine *engine = trainer->engine;
    RankGraph *graph = &trainer->graph;
    TRY(plan_build(&trainer->training, engine, &trainer->model.stack, training_graph(trainer),
                   training, NULL));
    inductive_graph_free(&trainer->inductive);
    TRY(plan_build(&trainer->evaluation, engine, &trainer->model.stack, graph, evaluation,
                   has_two_inputs(trainer) || has_step_means(trainer) ? NULL : &trainer->training));
    trainer->training.label_table = label_table(trainer);
    plan_take_labels(&trainer->evaluation, &engine->device, label_table(trainer));
    rank_graph_free_edges(graph);
    if (stack_input_is_tensor(&trainer->model.stack)) {
        choose_added(trainer, true);
        TRY(plan_load_features(&trainer->training, engine, graph, &trainer->scaling));
        choose_added(trainer, false);
        return plan_load_features(&trainer->evaluation, engine, graph, &trainer->scaling);
    }
    TRY(open_inputs(trainer));
    TRY(plan_take_inputs(&trainer->training, &engine->device, &trainer->inputs));
    TRY(plan_take_inputs(&trainer->evaluation, &engine->device, evaluation_inputs(trainer)));
    inputs_free_sparse_rows(&trainer->inputs, &engine->device);
    inputs_free_sparse_rows(&trainer->whole_inputs, &engine->device);
    return plan_precompute_means(&trainer->training, engine);
}

/* About what a rank has in a batch, so that evaluation needs no more of the device than a step. */
static int64_t batch_edges(const Trainer *trainer) {
    const PartSet *set = &trainer->graph.set;
    int ranks = rank_graph_is_counted(&trainer->graph) ? trainer->graph.counts.ranks : comm_size();
    double edges = (double)trainer->options->batch_size / ranks;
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
        width = max_i64(width, max_i64(stack_dense_width(&trainer->model.stack, k),
                                       trainer->model.layers[k].out));
    return options->eval_fanouts != NULL || options->features_on == FEATURES_ON_HOST ||
           trainer->graph.set.nodes * width > MOST_WHOLE_LAYER_VALUES;
}

static Status make_sampled_plans(Trainer *trainer, const PlanRequest *evaluation) {
    const TrainOptions *options = trainer->options;
    const Model *model = &trainer->model;
    const RankGraph *graph = &trainer->graph;
    TRY(fanouts_parse("fanouts", options->fanouts, &model->spec, &trainer->fanouts));
    if (options->eval_fanouts != NULL)
        TRY(fanouts_parse("eval-fanouts", options->eval_fanouts, &model->spec,
                          &trainer->eval_fanouts));
    TRY(open_inputs(trainer));
    trainer->training = plan_empty(&model->stack);
    trainer->batches = batch_source_make(&model->stack, training_graph(trainer),
                                         &trainer->inputs.stored, trainer->fanouts, true);
    trainer->batches.labels = label_table(trainer);
    trainer->batches.drops_input = options->dropout.input > 0;
    if (options->dropout.edges > 0)
        batch_source_drop_edges(&trainer->batches, options->dropout.edges);
    if (options->features_on == FEATURES_ON_HOST)
        neighbour_sampler_use_device(&trainer->batches.neighbour_sampler, &trainer->engine->device);
    if (!evaluates_in_chunks(trainer)) {
        TRY(plan_build(&trainer->evaluation, trainer->engine, &model->stack, graph, evaluation,
                       NULL));
        TRY(plan_take_inputs(&trainer->evaluation, &trainer->engine->device,
                             evaluation_inputs(trainer)));
        plan_take_labels(&trainer->evaluation, &trainer->engine->device, label_table(trainer));
        return STATUS_OK;
    }
    plan_choose_rows(&trainer->evaluation, &model->stack, graph, evaluation);
    trainer->chunks = batch_source_make(&model->stack, graph, &evaluation_inputs(trainer)->stored,
                                        trainer->eval_fanouts, false);
    trainer->chunks.labels = label_table(trainer);
    if (options->features_on == FEATURES_ON_HOST)
        neighbour_sampler_use_device(&trainer->chunks.neighbour_sampler, &trainer->engine->device);
    return comm_agree(layerwise_new(trainer->engine, &trainer->chunks, &trainer->evaluation,
                                    batch_edges(trainer), true, &trainer->layerwise));
}

/* Whether the features would be sparse, had the user not asked to centre them. */
static bool centres_sparse_features(const Trainer *trainer) {
    const PartSet *set = &trainer->graph.set;
    return trainer->options->scaling == SCALING_STANDARD && trainer->model.has_plain_input &&
           !trainer->model.stack.has_sparse_input &&
           feature_group_is_sparse(set, feature_group(&set->schema, 0), 0);
}

Status trainer_make_plans(Trainer *trainer) {
    const TrainOptions *options = trainer->options;
    TRY(find_scaling(trainer));
    if (options->inductive)
        TRY(inductive_graph_make(&trainer->inductive, &trainer->graph));
    GivenLabels given = {&trainer->graph.set.schema, trainer->graph.shard.labels,
                         trainer->targets.trained, &trainer->targets.scale};
    if (label_table(trainer) != NULL)
        TRY(comm_agree(label_table_make(&trainer->label_table, trainer->engine, &trainer->graph,
                                        given, options->features_on == FEATURES_ON_HOST)));
    DenseUse use = trainer_dense_use(options);
    bool constant_input = use.constant_input && trainer->model.has_plain_input;
    bool drifts = options->stale == STALE_AUTO;
    bool drops_edges = options->dropout.edges > 0;
    /* A stale partial sum would be over the edges of an earlier step. */
    bool plain_halo = options->plain_halo || (drops_edges && use.stale);
    PlanRequest training = {.name = "training",
                            .wanted = trainer->targets.trained,
                            .seen = trainer->inductive.seen,
                            .training = true,
                            .stale = use.stale,
                            .stale_gradients = options->stale_gradients || drifts,
                            .drifts = drifts,
                            .plain_halo = plain_halo,
                            .drops_edges = drops_edges,
                            .constant_input = constant_input,
                            .constant_types =
                                aggregation_is_constant(options) && label_table(trainer) == NULL};
    PlanRequest evaluation = {.name = "evaluation",
                              .wanted = trainer->targets.evaluated,
                              .plain_halo = plain_halo,
                              .constant_input = constant_input};
    if (!options->dense_features)
        stack_choose_input(&trainer->model.stack, &trainer->graph, &trainer->scaling, use);
    Status status = options->fanouts != NULL ? make_sampled_plans(trainer, &evaluation)
                                             : make_full_plans(trainer, &training, &evaluation);
    if (status == STATUS_NO_MEMORY && centres_sparse_features(trainer))
        return FAIL(status,
                    "%s; standard scaling makes these sparse features dense, so use "
                    "--normalize-features auto or row",
                    error_message());
    return status;
}
