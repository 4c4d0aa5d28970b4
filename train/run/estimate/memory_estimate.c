#include "train/run/estimate/memory_estimate.h"

#include "base/numbers.h"
#include "train/step/step.h"
#include "train/task/class_scores.h"

enum { INDEX = sizeof(int32_t), OFFSET = sizeof(int64_t), NUMBER = sizeof(float) };

/* Features pass through HDF5's chunks and two buffers; a checkpoint through smaller pieces. */
enum { FEATURE_BUFFER_BYTES = (6 + 2 * 4) << 20, FILE_BYTES = 3 << 20, PROFILE_BYTES = 48 << 20 };
/* For gaps between the allocator's blocks, and whole pages. */
enum { SLACK_DIVISOR = 50 };
/* Every mix of this many open orders is traced. */
enum { MOST_MIXED_ORDERS = 6 };

/* A device that only counts */

static int64_t counted_bytes;

/* NULL would mean a failure. A trace never follows the pointer. */
static void *count_allocation(int64_t bytes) {
    counted_bytes += bytes;
    return &counted_bytes;
}

static void release_nothing(void *data) {
    (void)data;
}

static const Backend COUNTING_BACKEND = {
    .device = "none", .allocate = count_allocation, .release = release_nothing};

/* A rank's memory as time passes */

typedef enum { HOST, DEVICE, PLACE_COUNT } Place;

typedef struct {
    const PartitionStatistics *statistics;
    int rank;
    const TrainOptions *options;
    const Platform *platform;
    Engine engine;
    Model model;
    int64_t held[PLACE_COUNT], peak[PLACE_COUNT];
    int64_t workspace, scratch; /* held on the device; they only grow */
    int64_t largest_exchange;
    MemoryEstimate result;
} Timeline;

/* Negative bytes are given back. */
static void hold(Timeline *line, Place place, int64_t bytes) {
    place = line->platform->gpu ? place : HOST;
    line->held[place] += bytes;
    line->peak[place] = max_i64(line->peak[place], line->held[place]);
}

static void hold_briefly(Timeline *line, Place place, int64_t bytes) {
    hold(line, place, bytes);
    hold(line, place, -bytes);
}

static void grow(Timeline *line, int64_t *size, int64_t needed) {
    hold(line, DEVICE, max_i64(needed - *size, 0));
    *size = max_i64(*size, needed);
}

/* What the counting device was asked for since the last call. */
static int64_t take_count(void) {
    int64_t bytes = counted_bytes;
    counted_bytes = 0;
    return bytes;
}

/* Returns the most scratch that a product with one of the blocks needs. */
static int64_t build_plan(Timeline *line, PlanEstimate *outline, const PlanRequest *request,
                          bool inductive, const PlanEstimate *other) {
    plan_estimate_build(outline, line->statistics, line->rank, &line->model, request, inductive,
                        other);
    Plan *plan = &outline->plan;
    int64_t rows = plan->stages[0].sources, scratch = 0;
    plan->nodes = tensor_packed(TYPE_I32, rows, 1);
    if (plan->lender != NULL)
        return 0;
    hold(line, HOST, 2 * line->result.nodes * INDEX);
    hold(line, DEVICE, tensor_bytes(plan->nodes));
    for (int k = 0; k < line->model.layer_count; k++) {
        if (!outline->stages[k].builds_block)
            continue;
        BlockBounds block =
            memory_bound_of_block(line->statistics, outline, k, request, line->platform);
        hold(line, HOST, block.host);
        hold_briefly(line, HOST, block.building + (line->platform->gpu ? block.host : 0));
        hold(line, DEVICE, line->platform->gpu ? block.gpu : 0);
        scratch = max_i64(scratch, block.scratch);
    }
    return scratch;
}

static void note_exchanges(Timeline *line) {
    line->largest_exchange = max_i64(line->largest_exchange, line->engine.traced.largest_exchange);
}

static void load_features(Timeline *line, Plan *plan, int64_t scratch) {
    if (plan->lender != NULL) {
        plan->features = plan->lender->features;
        plan->aggregated_features = plan->lender->aggregated_features;
        return;
    }
    const Layer *layer = &plan->model->layers[0];
    const Stage *stage = &plan->stages[0];
    plan->features = tensor_padded(line->engine.rows_type, stage->sources, layer->in);
    hold(line, DEVICE, tensor_bytes(plan->features));
    hold_briefly(line, HOST, FEATURE_BUFFER_BYTES + line->result.nodes * (INDEX + 1));
    if (stage->order != ORDER_CONSTANT)
        return;
    plan->aggregated_features = plan_aggregated_shape(plan, 0, &line->engine);
    hold(line, DEVICE, tensor_bytes(plan->aggregated_features));
    MemoryPlan memory_plan = {0};
    plan_trace_constant(plan, &line->engine, &memory_plan);
    note_exchanges(line);
    grow(line, &line->workspace, memory_plan.bytes);
    grow(line, &line->scratch, scratch);
    hold_briefly(line, HOST, FILE_BYTES);
    memory_plan_free(&memory_plan);
    if (layer->own_count == 0) {
        hold(line, DEVICE, -tensor_bytes(plan->features));
        plan->features = NO_TENSOR;
    }
}

/* Each returns the bytes of the workspace. */
typedef int64_t Trace(Timeline *line, Plan *plan);

static int64_t trace_step(Timeline *line, Plan *plan) {
    const TrainOptions *options = line->options;
    Engine *engine = &line->engine;
    Step step = {.engine = engine,
                 .options = options,
                 .plan = plan,
                 .task = task_of(&line->statistics->set->schema),
                 .labels = plan_labels_shape(plan, &line->statistics->set->schema),
                 .loss_divisor = 1,
                 .epoch = 1,
                 .loss_scale = 1};
    optimizer_init(&step.optimizer, &engine->device, plan->model, &options->optimizer,
                   options->epochs, engine->rows_type == TYPE_F16);
    step_trace(&step);
    note_exchanges(line);
    Traffic full = engine->traced;
    int64_t workspace = step.memory_plan.bytes, ranks = line->statistics->ranks;
    step.reuses_rows = step.reuses_gradients = true;
    if (options->stale > 1)
        step_trace(&step);
    memory_plan_free(&step.memory_plan);

    MemoryEstimate *result = &line->result;
    int64_t least = engine->traced.halo_bytes;
    result->halo_bytes = max_i64(result->halo_bytes, full.halo_bytes);
    result->mean_halo_bytes = max_i64(result->mean_halo_bytes,
                                      least + divide_up(full.halo_bytes - least, options->stale));
    /* A rank sends all but its own slice of each sum, and then that slice to all others. */
    int64_t slices = full.summed_values / ranks + full.sums;
    result->reduce_bytes = ranks > 1 ? (full.summed_values + (ranks - 2) * slices) * NUMBER : 0;
    return workspace;
}

/* The evaluated nodes, and the bytes of one's prediction. */
typedef struct {
    int64_t own, all, size;
} Evaluated;

static Evaluated count_evaluated(const Timeline *line) {
    const PartitionStatistics *statistics = line->statistics;
    const Schema *schema = &statistics->set->schema;
    int level = ORIGIN_EVALUATED * REACH_HOPS;
    return (Evaluated){
        .own = partition_statistics_share(statistics, line->rank, level).of[REACH_NODES],
        .all = statistics->totals[level].of[REACH_NODES],
        .size = eval_labels_prediction_bytes(schema)};
}

typedef struct {
    Network network;
    int64_t other_bytes; /* losses and predictions */
} EvaluationPass;

static void evaluation_pass(void *context) {
    EvaluationPass *pass = context;
    Engine *engine = pass->network.engine;
    Tensor logits = network_forward(&pass->network);
    engine_give(engine, engine_take_shape(engine, tensor_packed(TYPE_I8, pass->other_bytes, 1)));
    engine_give(engine, logits);
}

static int64_t trace_evaluation(Timeline *line, Plan *plan) {
    Evaluated nodes = count_evaluated(line);
    EvaluationPass pass = {{.engine = &line->engine, .plan = plan},
                           (int64_t)plan_outputs(plan) * NUMBER +
                               (nodes.own + nodes.all) * nodes.size};
    MemoryPlan memory_plan = {0};
    engine_trace(&line->engine, &memory_plan, evaluation_pass, &pass);
    note_exchanges(line);
    int64_t bytes = memory_plan.bytes;
    memory_plan_free(&memory_plan);
    return bytes;
}

/* Holds the plan's own tensors, and returns its workspace, for the worst orders that it may take.
 * With too many to mix, each tensor is in the pass with all first or with all second orders. */
static int64_t trace_passes(Timeline *line, PlanEstimate *outline, const PlanRequest *request,
                            Trace *trace) {
    bool mixes = outline->open_orders <= MOST_MIXED_ORDERS;
    uint64_t choices = mixes ? UINT64_C(1) << outline->open_orders : 2;
    int64_t workspace = 0, own = 0;
    MemoryEstimate *result = &line->result;
    for (uint64_t choice = 0; choice < choices; choice++) {
        plan_estimate_choose_orders(outline, mixes ? choice : 0 - choice);
        device_trace(&line->engine.device, true);
        for (int k = 0; k < line->model.layer_count; k++)
            plan_equip_stage(&outline->plan, k, &line->engine, request);
        int64_t earlier_halo = mixes ? 0 : result->halo_bytes;
        int64_t bytes = trace(line, &outline->plan);
        workspace = mixes ? max_i64(workspace, bytes) : workspace + bytes;
        own = max_i64(own, take_count());
        if (request->training) {
            result->halo_bytes += earlier_halo;
            result->mean_halo_bytes += earlier_halo;
        }
    }
    hold(line, DEVICE,
         own + tensor_bytes(plan_labels_shape(&outline->plan, &line->statistics->set->schema)));
    return workspace;
}

/* The true labels of all ranks; and for ranking, the scores of some classes and a sort in each
 * thread.
 */
static void make_evaluator(Timeline *line, const Plan *plan) {
    const TrainOptions *options = line->options;
    const Schema *schema = &line->statistics->set->schema;
    Evaluated nodes = count_evaluated(line);
    int64_t rows = plan_outputs(plan), classes = schema->classes;
    int64_t true_labels =
        nodes.all * (1 + (schema_label_format(schema)->is_matrix ? 2 : 1) * nodes.size);
    hold(line, HOST, true_labels + rows * (INDEX + NUMBER) + classes * 512);
    hold(line, DEVICE, true_labels + nodes.own * INDEX);
    if (((options->metrics | METRIC_BIT(options->select)) & RANKING_METRICS) ||
        options->tune_threshold) {
        int64_t gathered = class_scores_gathered(nodes.all);
        int64_t sorts = min_i64(line->platform->threads, 3 * gathered);
        hold(line, HOST,
             (rows * classes + (nodes.own + nodes.all) * gathered + 2 * sorts * nodes.all) *
                 NUMBER);
    }
}

static void follow_trainer(Timeline *line, PlanEstimate *training, PlanEstimate *evaluation) {
    const TrainOptions *options = line->options;
    const PartSet *set = line->statistics->set;
    int64_t nodes = line->result.nodes, values = tensor_bytes(line->model.values);
    int64_t edge_bytes =
        nodes * OFFSET + line->result.edges * (INDEX + (set->weighted ? NUMBER : 0));
    hold(line, HOST, memory_bound_of_program(line->platform, line->statistics->ranks));
    hold(line, HOST, edge_bytes + nodes * (INDEX + 3 + schema_label_bytes(&set->schema)));
    hold(line, DEVICE, take_count());
    hold(line, HOST, options->init != NULL ? values : 0);

    PlanRequest trains = settings_training_request(options),
                evaluates = settings_evaluation_request(options);
    int64_t inductive_bytes = options->inductive ? edge_bytes + nodes * (2 * INDEX + 1) : 0;
    hold(line, HOST, inductive_bytes);
    int64_t scratch = build_plan(line, training, &trains, options->inductive, NULL);
    hold(line, HOST, -inductive_bytes);
    scratch = max_i64(scratch, build_plan(line, evaluation, &evaluates, false, training));
    hold(line, HOST, -edge_bytes);
    load_features(line, &training->plan, scratch);
    load_features(line, &evaluation->plan, scratch);

    int64_t workspace = trace_passes(line, training, &trains, trace_step);
    workspace = max_i64(workspace, trace_passes(line, evaluation, &evaluates, trace_evaluation));
    make_evaluator(line, &evaluation->plan);
    grow(line, &line->workspace, workspace);
    int64_t products = memory_bound_of_products(&line->model, nodes, line->platform);
    grow(line, &line->scratch, scratch + products);
    /* The best values, sampled ones or gradients on their way, and the other ranks' shares of a
     * sum.
     */
    hold(line, HOST, (line->statistics->ranks > 1 ? 3 : 2) * values + FILE_BYTES);
    hold(line, HOST, options->profile ? PROFILE_BYTES : 0);
    /* Without NCCL, messages pass through pinned memory. */
    if (line->platform->gpu && line->statistics->ranks > 1) {
        Evaluated evaluated = count_evaluated(line);
        hold(line, HOST,
             values + 2 * max_i64(line->largest_exchange, evaluated.all * evaluated.size));
    }
}

MemoryEstimate estimate_rank(const PartitionStatistics *statistics, int rank,
                             const TrainOptions *options, const Platform *platform) {
    Share all = partition_statistics_share(statistics, rank, LEVEL_ALL);
    Timeline line = {.statistics = statistics,
                     .rank = rank,
                     .options = options,
                     .platform = platform,
                     .engine = {.device = {.backend = &COUNTING_BACKEND,
                                           .tracing = true,
                                           .unfused = options->no_fuse},
                                .rows_type = platform->rows_type,
                                .layer = NO_LAYER},
                     .result = {.nodes = all.of[REACH_NODES],
                                .edges = all.of[REACH_EDGES],
                                .halo_nodes = all.of[REACH_HALO_NODES]}};
    Engine *engine = &line.engine;
    engine->workspace.device = &engine->device;
    model_build(&line.model, &engine->device, &options->model, &statistics->set->schema);
    PlanEstimate training, evaluation;
    follow_trainer(&line, &training, &evaluation);
    plan_estimate_free(&evaluation);
    plan_estimate_free(&training);
    model_free(&line.model, &engine->device);
    line.result.host_bytes = line.peak[HOST] + line.peak[HOST] / SLACK_DIVISOR;
    if (platform->gpu)
        line.result.gpu_bytes = line.peak[DEVICE] + line.peak[DEVICE] / SLACK_DIVISOR +
                                memory_bound_of_cuda(statistics->ranks);
    return line.result;
}
