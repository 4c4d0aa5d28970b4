#include "train/step/step.h"

#include <math.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/timer.h"
#include "train/comm/comm.h"
#include "train/engine/streams.h"

/* With fp16 the loss is scaled so that a logit's gradient starts at up to 256. After an overflow
 * the step is repeated at a lower scale, so that no epoch is lost; calm steps raise it again. */
static const double FIRST_GRADIENT = 0x1p8, LOWEST_GRADIENT = 0x1p-12, HIGHEST_GRADIENT = 0x1p15;
enum { CALM_STEPS = 100, WARM_UP_STEPS = 3 };

static const int HALO_BITS[] = {[HALO_FULL] = 0, [HALO_16] = 16, [HALO_8] = 8, [HALO_4] = 4};

/* The steps since the last one whose halo rows owe nothing to earlier steps. Those of --stale auto
 * start anew only so that --label-input can show other labels. */
static int64_t halo_age(const Step *step) {
    const TrainOptions *options = step->options;
    if (options->stale == STALE_AUTO)
        return step->hidden != NULL ? (step->epoch - 1) % DRIFT_MOST_AGE : step->epoch - 1;
    int64_t since_warmup = step->epoch - options->stale_warmup;
    return since_warmup > 0 ? since_warmup % options->stale : 0;
}

static void choose_reuse(Step *step) {
    step->reuses_rows = step->has_stale_rows && halo_age(step) > 0;
    step->reuses_gradients = step->reuses_rows && step->stale_scale == step->loss_scale;
    step->stale_scale = step->loss_scale;
}

static void step_pass(void *context) {
    Step *step = context;
    const TrainOptions *options = step->options;
    const Model *model = step->plan->model;
    Engine *engine = step->engine;
    const Device *device = &engine->device;
    Network network = {
        .engine = engine,
        .plan = step->plan,
        .training = true,
        .rates = options->dropout,
        .dropout_key = random_at(stream_key(options->seed, STREAM_DROPOUT), step->number),
        .reuse_rows = step->reuses_rows,
        .reuse_gradients = step->reuses_gradients,
        .drift = {.bound = step->epoch > options->stale_warmup ? options->stale_drift : 0,
                  .step = step->number},
        .quantisation = {HALO_BITS[options->halo_bits],
                         random_at(random_at(stream_key(options->seed, STREAM_QUANTISATION),
                                             step->number),
                                   comm_rank())},
        .repeated = step->repeated,
        .recomputation = step->recomputation,
    };
    engine_enter(engine, PHASE_FORWARD);
    plan_drop_edges(step->plan, device,
                    edge_dropout_of_step(options->seed, step->number, options->dropout.edges));
    Tensor logits = network_forward(&network);

    engine_enter(engine, PHASE_LOSS);
    Tensor losses = engine_take_shape(engine, tensor_packed(TYPE_F32, logits.rows, 1));
    bool in_place = logits.type == engine->rows_type;
    Tensor gradient = in_place ? logits : engine_take(engine, logits.rows, logits.columns);
    Tensor loss = tensor_columns(model->gradients, model->trained + AFTER_LOSS, 1);
    step->task->loss(device, &(Loss){.logits = logits,
                                     .labels = step->labels,
                                     .kind = (RegressionLoss)options->loss,
                                     .weights = step->weights,
                                     .scale = (float)(step->loss_scale / step->loss_divisor),
                                     .losses = losses,
                                     .gradient = gradient,
                                     .total = loss});
    ops_map(device, tensor_columns(model->gradients, model->trained + AFTER_OWN_LOSS, 1), loss,
            NULL);
    engine_give(engine, losses);
    if (!in_place)
        engine_give(engine, logits);

    engine_enter(engine, PHASE_BACKWARD);
    Tensor of_input = network_backward(&network, gradient);
    plan_restore_edges(step->plan, device);
    engine_enter(engine, PHASE_ALL_REDUCE);
    engine_reduce_finish(engine);
    engine_enter(engine, PHASE_OPTIMIZER);
    Tensor shared = tensor_columns(model->gradients, 0, model->trained + AFTER_SUM);
    if (step->loss_scale != 1)
        ops_blend(device, shared, (float)(1 / step->loss_scale), shared, 0);
    Moment now = {step->epoch, step->number};
    optimizer_step(&step->optimizer, device, model, now);
    const InputRows *input = &step->plan->input;
    if (step->embeddings != NULL)
        optimizer_step_rows(&step->optimizer, device, model, step->embeddings,
                            &input->picks[input->table_count - 1].stored, of_input,
                            1 / step->loss_scale, now);
    engine_give(engine, of_input);
    engine_enter(engine, PHASE_OTHER);
    device_download(device, step->results,
                    tensor_columns(model->gradients, model->trained, AFTER_GRADIENTS));
}

static void prepare_label_input(Step *step, const LossWeights *weights) {
    const RankGraph *graph = step->graph;
    step->hidden = NEW_ZEROED(bool, graph->shard.nodes);
    counts_hold_per_node(&graph->counts, sizeof *step->hidden);
    if (weights->is_mean)
        step->class_weights =
            memory_copy(weights->values, graph->set.schema.classes, sizeof(float));
}

/* Stale rows were made from the labels of the step that sent them. A node whose label was among
 * those must not take a loss, so the mask stays until the next exchange. */
static LabelMask choose_mask(const Step *step) {
    const TrainOptions *options = step->options;
    return label_mask_of_step(options->seed, step->number - halo_age(step),
                              options->model.label_input);
}

/* Gives the plan the labels that this step shows, and the loss the others. Local. */
static Status deal_labels(Step *step) {
    const Device *device = &step->engine->device;
    const bool *trained = step->targets->trained;
    Plan *plan = step->plan;
    if (step->hidden == NULL)
        return plan_labels(plan, device, step->graph, trained, &step->targets->scale,
                           &step->labels);
    LabelMask mask = choose_mask(step);
    plan_show_labels(plan, device, mask);
    for (int32_t row = 0; plan->order.node != NULL && row < plan_outputs(plan); row++) {
        int32_t node = plan->order.node[row];
        step->hidden[node] =
            trained[node] && label_mask_hides(mask, step->graph->shard.dataset_index[node]);
    }
    return plan_labels(plan, device, step->graph, step->hidden, &step->targets->scale,
                       &step->labels);
}

Status step_init(Step *step, Engine *engine, const TrainOptions *options, Plan *plan,
                 const BatchSource *batches, const Embeddings *embeddings, const RankGraph *graph,
                 const Targets *targets, const LossWeights *weights) {
    const Device *device = &engine->device;
    *step = (Step){.engine = engine,
                   .task = task_of(&graph->set.schema),
                   .options = options,
                   .plan = plan,
                   .embeddings = embeddings,
                   .graph = graph,
                   .targets = targets,
                   .loss_divisor = weights->divisor,
                   .epoch = 1,
                   .number = 1,
                   .loss_scale = 1};
    if (weights->values != NULL)
        step->weights = device_tensor_from(
            device, tensor_packed(TYPE_F32, 1, graph->set.schema.classes), weights->values);
    TRY(comm_agree(optimizer_init(&step->optimizer, device, plan->model, &options->optimizer,
                                  options->epochs, engine->rows_type == TYPE_F16)));
    if (options->model.label_input > 0)
        prepare_label_input(step, weights);
    /* No two such steps launch the same kernels. */
    if (options->stale == STALE_AUTO && comm_size() > 1)
        engine->uses_graphs = false;
    if (batches != NULL) {
        engine->workspace.varies = true;
        step->sampler =
            batch_sampler_new(batches, targets, weights->is_mean ? weights->values : NULL,
                              options->batch_size, options->model.label_input);
        if (device->counter == NULL)
            return STATUS_OK;
        step->plan = batch_sampler_count(step->sampler, engine);
    }
    return comm_agree(deal_labels(step));
}

void step_prepare(Step *step, int level) {
    step->recomputation = recomputation_at(level, step->plan->model->layer_count);
    if (step->sampler == NULL || step->engine->device.counter != NULL)
        step_trace(step);
}

int64_t step_count_per_epoch(const Step *step) {
    return step->sampler != NULL ? batch_sampler_steps_per_epoch(step->sampler) : 1;
}

void step_trace(Step *step) {
    engine_trace(step->engine, &step->memory_plan, step_pass, step);
}

static double take_one(Step *step) {
    bool scales = step->engine->rows_type == TYPE_F16;
    double unit = exp2(floor(log2(step->loss_divisor)));
    if (scales && step->number == 1) {
        step->loss_scale = FIRST_GRADIENT * unit;
        step->calm_steps = 0;
    }
    step->has_stale_rows &= step->number > 1;
    for (step->repeated = false;; step->repeated = true) {
        choose_reuse(step);
        engine_run(step->engine, &step->memory_plan, step_pass, step);
        if (isfinite(step->results[AFTER_SQUARE_NORM]) || !isfinite(step->results[AFTER_LOSS]))
            break;
        if (!scales || step->loss_scale < LOWEST_GRADIENT * unit)
            return step->results[AFTER_SQUARE_NORM];
        step->loss_scale /= 4;
        step->calm_steps = 0;
        log_detail("epoch %lld: fp16 gradients overflowed; repeating it with the loss scaled by %g",
                   (long long)step->epoch, step->loss_scale);
    }
    step->has_stale_rows = true;
    if (scales && ++step->calm_steps % CALM_STEPS == 0 &&
        step->loss_scale < HIGHEST_GRADIENT * unit)
        step->loss_scale *= 2;
    return step->results[AFTER_LOSS];
}

static void count_costs(Step *step, const PhaseClock *before, double start, double sampling) {
    StepCosts *costs = &step->costs;
    const InputRows *input = &step->plan->input;
    for (int i = 0; i < input->table_count - (step->embeddings != NULL); i++) {
        costs->cached_rows += input->picks[i].cached.count;
        costs->feature_rows += input->picks[i].cached.count + input->picks[i].stored.count;
    }
    if (++costs->steps <= WARM_UP_STEPS)
        return;
    const double *seconds = step->engine->clock.seconds;
    costs->timed_steps++;
    costs->seconds += timer_now() - start;
    costs->sampling += sampling;
    costs->forward += seconds[PHASE_FORWARD] - before->seconds[PHASE_FORWARD];
    costs->backward += seconds[PHASE_BACKWARD] - before->seconds[PHASE_BACKWARD];
}

/* Local. */
static Status prepare_batch(Step *step) {
    Engine *engine = step->engine;
    engine->workspace.varies = true; /* again, if it has been freed since */
    TRY(deal_labels(step));
    step_trace(step);
    return workspace_reserve(&engine->workspace);
}

/* Sets the batch's loss, and its weight in the epoch's. */
static Status take_batch(Step *step, double *loss, double *weight) {
    const Device *device = &step->engine->device;
    PhaseClock before = step->engine->clock;
    double start = timer_now();
    SampledBatch batch;
    TRY(batch_sampler_take(step->sampler, step->engine, step->options->seed, step->number, &batch));
    Plan *between = step->plan;
    step->plan = batch.plan;
    *weight = batch.loss_divisor;
    /* Class weights of 0 can leave a batch without any. */
    step->loss_divisor = batch.loss_divisor > 0 ? batch.loss_divisor : 1;
    TRY(comm_agree(prepare_batch(step)));
    *loss = take_one(step);
    device_free(device, &step->labels);
    count_costs(step, &before, start, batch.seconds);
    step->plan = between;
    return STATUS_OK;
}

/* For a step on the whole graph. */
static Status draw_labels(Step *step) {
    TRY(comm_agree(deal_labels(step)));
    double divisor = 0;
    for (int32_t node = 0; node < step->graph->shard.nodes; node++)
        if (step->hidden[node])
            divisor += loss_share(step->graph, step->class_weights, node);
    comm_sum_numbers(&divisor, 1);
    step->loss_divisor = divisor > 0 ? divisor : 1;
    return STATUS_OK;
}

Status step_take(Step *step, int64_t epoch, double *mean_loss) {
    int64_t steps = step_count_per_epoch(step);
    step->epoch = epoch;
    step->number = (epoch - 1) * steps + 1;
    if (step->sampler == NULL) {
        if (step->hidden != NULL)
            TRY(draw_labels(step));
        *mean_loss = take_one(step);
        return STATUS_OK;
    }
    double sum = 0, weights = 0;
    for (; step->number <= epoch * steps && isfinite(sum); step->number++) {
        double weight = 0, loss = 0;
        Status status = take_batch(step, &loss, &weight);
        if (status != STATUS_OK)
            return FAIL(status, "%s; lower --batch-size or --fanouts", error_message());
        sum += loss * weight;
        weights += weight;
    }
    *mean_loss = weights > 0 ? sum / weights : sum;
    return STATUS_OK;
}

void step_free(Step *step, const Device *device) {
    batch_sampler_free(step->sampler, device);
    memory_plan_free(&step->memory_plan);
    device_free(device, &step->labels);
    device_free(device, &step->weights);
    free(step->hidden);
    free(step->class_weights);
    optimizer_free(&step->optimizer, device);
}
