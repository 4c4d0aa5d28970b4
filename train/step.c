#include "train/step.h"

#include <math.h>

#include "base/log.h"
#include "train/comm.h"
#include "train/streams.h"

/* With fp16 the loss is scaled so that a logit's gradient starts at up to 256. After an overflow
 * the step is repeated at a lower scale, so that no epoch is lost; calm steps raise it again. */
static const double FIRST_GRADIENT = 0x1p8, LOWEST_GRADIENT = 0x1p-12, HIGHEST_GRADIENT = 0x1p15;
enum { CALM_STEPS = 100 };

static const int HALO_BITS[] = {[HALO_FULL] = 0, [HALO_16] = 16, [HALO_8] = 8, [HALO_4] = 4};

static void choose_reuse(Step *step) {
    const TrainOptions *options = step->options;
    int64_t since_warmup = step->epoch - options->stale_warmup;
    step->reuses_rows =
        step->has_stale_rows && since_warmup > 0 && since_warmup % options->stale != 0;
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
        .dropout_key = random_at(stream_key(options->seed, STREAM_DROPOUT), step->epoch),
        .reuse_rows = step->reuses_rows,
        .reuse_gradients = step->reuses_gradients,
        .rounding = {HALO_BITS[options->halo_bits],
                     random_at(random_at(stream_key(options->seed, STREAM_ROUNDING), step->epoch),
                               comm_rank())},
        .repeated = step->repeated,
    };
    engine_enter(engine, PHASE_FORWARD);
    Tensor logits = network_forward(&network);

    engine_enter(engine, PHASE_LOSS);
    Tensor losses = engine_take_shape(engine, tensor_packed(TYPE_F32, logits.rows, 1));
    bool in_place = logits.type == engine->rows_type;
    Tensor gradient = in_place ? logits : engine_take(engine, logits.rows, logits.columns);
    Tensor loss = tensor_columns(model->gradients, model->trained + AFTER_LOSS, 1);
    ops_loss(device, &(Loss){.logits = logits,
                             .labels = step->labels,
                             .weights = step->weights,
                             .scale = (float)(step->loss_scale / step->loss_divisor),
                             .losses = losses,
                             .gradient = gradient});
    ops_column_sum(device, loss, losses);
    ops_column_sum(device, tensor_columns(model->gradients, model->trained + AFTER_OWN_LOSS, 1),
                   loss);
    engine_give(engine, losses);
    if (!in_place)
        engine_give(engine, logits);

    engine_enter(engine, PHASE_BACKWARD);
    network_backward(&network, gradient);
    engine_enter(engine, PHASE_ALL_REDUCE);
    engine_reduce_finish(engine);
    engine_enter(engine, PHASE_OPTIMIZER);
    Tensor shared = tensor_columns(model->gradients, 0, model->trained + AFTER_SUM);
    if (step->loss_scale != 1)
        ops_blend(device, shared, (float)(1 / step->loss_scale), shared, 0);
    optimizer_step(&step->optimizer, device, model, step->epoch);
    engine_enter(engine, PHASE_OTHER);
    device_download(device, step->results,
                    tensor_columns(model->gradients, model->trained, AFTER_GRADIENTS));
}

void step_init(Step *step, Engine *engine, const TrainOptions *options, Plan *plan,
               const RankGraph *graph, const Targets *targets, const LossWeights *weights) {
    const Device *device = &engine->device;
    *step = (Step){.engine = engine,
                   .options = options,
                   .plan = plan,
                   .labels = plan_labels(plan, device, graph, targets->trained),
                   .loss_divisor = weights->divisor,
                   .epoch = 1,
                   .loss_scale = 1};
    if (weights->values != NULL)
        step->weights = device_tensor_from(
            device, tensor_packed(TYPE_F32, 1, graph->set.schema.classes), weights->values);
    optimizer_init(&step->optimizer, device, plan->model, &options->optimizer, options->epochs,
                   engine->rows_type == TYPE_F16);
    step_rehearse(step);
}

void step_rehearse(Step *step) {
    engine_rehearse(step->engine, &step->ledger, step_pass, step);
}

double step_take(Step *step, int64_t epoch) {
    bool scales = step->engine->rows_type == TYPE_F16;
    double unit = exp2(floor(log2(step->loss_divisor)));
    if (scales && epoch == 1) {
        step->loss_scale = FIRST_GRADIENT * unit;
        step->calm_steps = 0;
    }
    step->epoch = epoch;
    step->has_stale_rows &= epoch > 1;
    for (step->repeated = false;; step->repeated = true) {
        choose_reuse(step);
        engine_run(step->engine, &step->ledger, step_pass, step);
        if (isfinite(step->results[AFTER_SQUARE_NORM]) || !isfinite(step->results[AFTER_LOSS]))
            break;
        if (!scales || step->loss_scale < LOWEST_GRADIENT * unit)
            return step->results[AFTER_SQUARE_NORM];
        step->loss_scale /= 4;
        step->calm_steps = 0;
        log_detail("epoch %lld: fp16 gradients overflowed; repeating it with the loss scaled by %g",
                   (long long)epoch, step->loss_scale);
    }
    step->has_stale_rows = true;
    if (scales && ++step->calm_steps % CALM_STEPS == 0 &&
        step->loss_scale < HIGHEST_GRADIENT * unit)
        step->loss_scale *= 2;
    return step->results[AFTER_LOSS];
}

void step_free(Step *step, const Device *device) {
    ledger_free(&step->ledger);
    device_free(device, &step->labels);
    device_free(device, &step->weights);
    optimizer_free(&step->optimizer, device);
}
