#include "train/optimizer.h"

#include <math.h>

#include "kernels/ops.h"

static const double BETA1 = 0.9, BETA2 = 0.999, EPSILON = 1e-8;

void optimizer_init(Optimizer *optimizer, const Device *device, const Model *model,
                    const OptimizerOptions *options) {
    *optimizer = (Optimizer){.options = *options,
                             .means = device_tensor(device, model->values),
                             .squares = device_tensor(device, model->values)};
    ops_zero(device, optimizer->means);
    ops_zero(device, optimizer->squares);
}

void optimizer_step(const Optimizer *optimizer, const Device *device, const Model *model,
                    int64_t step) {
    AdamStep adam = {
        .values = model->values,
        .gradients = tensor_columns(model->gradients, 0, model->values.columns),
        .means = optimizer->means,
        .squares = optimizer->squares,
        .beta1_rest = (float)(1 - BETA1),
        .beta2_rest = (float)(1 - BETA2),
        .epsilon = (float)EPSILON,
        .decay = (float)optimizer->options.weight_decay,
        .shrink = 1,
        .step = (float)(optimizer->options.lr / (1 - pow(BETA1, (double)step))),
        .square_scale = (float)(1 / sqrt(1 - pow(BETA2, (double)step))),
    };
    ops_adam(device, &adam);
}

void optimizer_free(Optimizer *optimizer, const Device *device) {
    device_free(device, &optimizer->means);
    device_free(device, &optimizer->squares);
}
