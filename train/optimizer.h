/* Adam as PyTorch has it. Local: the gradients have been summed over the ranks already. */
#ifndef TRAIN_OPTIMIZER_H
#define TRAIN_OPTIMIZER_H

#include "train/model.h"

typedef struct {
    double lr, weight_decay;
} OptimizerOptions;

typedef struct {
    OptimizerOptions options;
    Tensor means, squares; /* flat, as the model's values */
} Optimizer;

void optimizer_init(Optimizer *optimizer, const Device *device, const Model *model,
                    const OptimizerOptions *options);
/* Steps count from 1. */
void optimizer_step(const Optimizer *optimizer, const Device *device, const Model *model,
                    int64_t step);
/* Accepts a zeroed optimiser. */
void optimizer_free(Optimizer *optimizer, const Device *device);

#endif
