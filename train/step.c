#include "train/step.h"

#include "train/streams.h"

static bool reuses_halos(const TrainOptions *options, int64_t epoch) {
    return epoch > 1 && epoch > options->stale_warmup &&
           (epoch - options->stale_warmup) % options->stale != 0;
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
        .dropout_key = random_at(stream_key(options->seed, STREAM_DROPOUT), step->epoch),
        .reuse_halos = reuses_halos(options, step->epoch),
    };
    engine_enter(engine, PHASE_FORWARD);
    Tensor logits = network_forward(&network);

    engine_enter(engine, PHASE_LOSS);
    Tensor losses = engine_take(engine, logits.rows, 1);
    Tensor loss = tensor_columns(model->gradients, model->trained, 1);
    ops_loss(device, &(Loss){.logits = logits,
                             .labels = step->labels,
                             .weights = step->weights,
                             .scale = (float)(1 / step->loss_divisor),
                             .losses = losses,
                             .gradient = logits});
    ops_column_sum(device, loss, losses);
    engine_give(engine, losses);

    engine_enter(engine, PHASE_BACKWARD);
    network_backward(&network, logits);
    engine_enter(engine, PHASE_ALL_REDUCE);
    engine_all_reduce(engine, model->gradients);
    engine_enter(engine, PHASE_OPTIMIZER);
    optimizer_step(&step->optimizer, device, model, step->epoch);
    device_download(device, &step->loss, loss);
    engine_enter(engine, PHASE_OTHER);
}

void step_init(Step *step, Engine *engine, const TrainOptions *options, Plan *plan,
               const RankGraph *graph, const Targets *targets, const LossWeights *weights) {
    const Device *device = &engine->device;
    *step = (Step){.engine = engine,
                   .options = options,
                   .plan = plan,
                   .labels = plan_labels(plan, device, graph, targets->trained),
                   .loss_divisor = weights->divisor,
                   .epoch = 1};
    if (weights->values != NULL)
        step->weights = device_tensor_from(
            device, tensor_packed(TYPE_F32, 1, graph->set.schema.classes), weights->values);
    optimizer_init(&step->optimizer, device, plan->model, &options->optimizer, options->epochs);
    engine_rehearse(engine, &step->ledger, step_pass, step);
}

double step_take(Step *step, int64_t epoch) {
    step->epoch = epoch;
    engine_run(step->engine, &step->ledger, step_pass, step);
    return step->loss;
}

void step_free(Step *step, const Device *device) {
    ledger_free(&step->ledger);
    device_free(device, &step->labels);
    device_free(device, &step->weights);
    optimizer_free(&step->optimizer, device);
}
