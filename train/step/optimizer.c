#include "train/step/optimizer.h"

#include <math.h>

#include "kernels/ops.h"

const char *const OPTIMIZER_NAMES[] = {"adam", "adamw", NULL};
const char *const SCHEDULE_NAMES[] = {"constant", "cosine", NULL};

static const double BETA1 = 0.9, BETA2 = 0.999, EPSILON = 1e-8;

Status optimizer_init(Optimizer *optimizer, const Device *device, const Model *model,
                      const OptimizerOptions *options, int64_t epochs, bool guarded) {
    Tensor flat = tensor_packed(TYPE_F32, 1, model->trained);
    *optimizer = (Optimizer){
        .options = *options, .epochs = epochs, .measures = guarded || options->clip > 0};
    TRY(device_try_tensor(device, flat, false, &optimizer->means));
    return device_try_tensor(device, flat, false, &optimizer->squares);
}

static double scheduled(const Optimizer *optimizer, double rate, int64_t epoch) {
    const OptimizerOptions *options = &optimizer->options;
    if (epoch <= options->warmup)
        return rate * (double)epoch / (double)options->warmup;
    if (options->schedule == SCHEDULE_CONSTANT)
        return rate;
    double done =
        (double)(epoch - 1 - options->warmup) / (double)(optimizer->epochs - options->warmup);
    return rate * (1 + cos(M_PI * done)) / 2;
}

double optimizer_rate(const Optimizer *optimizer, int64_t epoch) {
    return scheduled(optimizer, optimizer->options.lr, epoch);
}

void optimizer_step(const Optimizer *optimizer, const Device *device, const Model *model,
                    Moment now) {
    const OptimizerOptions *options = &optimizer->options;
    int64_t step = now.step;
    if (step == 1) {
        ops_zero(device, optimizer->means);
        ops_zero(device, optimizer->squares);
    }
    double rate = optimizer_rate(optimizer, now.epoch);
    bool decoupled = options->kind == OPTIMIZER_ADAMW;
    AdamStep adam = {
        .values = tensor_columns(model->values, 0, model->trained),
        .gradients = tensor_columns(model->gradients, 0, model->trained),
        .means = optimizer->means,
        .squares = optimizer->squares,
        .beta1_rest = (float)(1 - BETA1),
        .beta2_rest = (float)(1 - BETA2),
        .epsilon = (float)EPSILON,
        .decay = decoupled ? 0 : (float)options->weight_decay,
        .shrink = decoupled ? (float)(1 - rate * options->weight_decay) : 1,
        .step = (float)(rate / (1 - pow(BETA1, (double)step))),
        .square_scale = (float)(1 / sqrt(1 - pow(BETA2, (double)step))),
        .max_norm = options->clip > 0 ? (float)options->clip : INFINITY,
    };
    if (optimizer->measures) {
        Moments column = {.input = tensor_packed(TYPE_F32, model->trained, 1), .scale = 1};
        column.input.data = model->gradients.data;
        Tensor sums = tensor_packed(TYPE_F32, 2, 1);
        sums.data = tensor_address(model->gradients, 0, model->trained + AFTER_SUM);
        ops_moments(device, sums, &column);
        adam.square_norm = tensor_rows(sums, 1, 1);
    }
    ops_adam(device, &adam);
}

void optimizer_step_rows(const Optimizer *optimizer, const Device *device, const Model *model,
                         const Embeddings *embeddings, const RowPairs *rows, Tensor gradients,
                         double gradient_scale, Moment now) {
    const OptimizerOptions *options = &optimizer->options;
    double rate =
        scheduled(optimizer, options->sparse_lr > 0 ? options->sparse_lr : options->lr, now.epoch);
    SparseAdamStep adam = {
        .values = embeddings->values,
        .means = embeddings->means,
        .squares = embeddings->squares,
        .gradients = gradients,
        .rows = *rows,
        .beta1_rest = (float)(1 - BETA1),
        .beta2_rest = (float)(1 - BETA2),
        .epsilon = (float)EPSILON,
        .step = (float)(rate * sqrt(1 - pow(BETA2, (double)now.step)) /
                        (1 - pow(BETA1, (double)now.step))),
        .gradient_scale = (float)gradient_scale,
    };
    if (optimizer->measures)
        adam.square_norm = tensor_columns(model->gradients, model->trained + AFTER_SQUARE_NORM, 1);
    ops_sparse_adam(device, &adam);
}

void optimizer_free(Optimizer *optimizer, const Device *device) {
    device_free(device, &optimizer->means);
    device_free(device, &optimizer->squares);
}
