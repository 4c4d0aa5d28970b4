/* Adam and AdamW as PyTorch has them. Local: the gradients have been summed over the ranks. */
#ifndef TRAIN_OPTIMIZER_H
#define TRAIN_OPTIMIZER_H

#include "train/model.h"

typedef enum { OPTIMIZER_ADAM, OPTIMIZER_ADAMW } OptimizerKind;
typedef enum { SCHEDULE_CONSTANT, SCHEDULE_COSINE } Schedule;
extern const char *const OPTIMIZER_NAMES[], *const SCHEDULE_NAMES[]; /* each ends with NULL */

typedef struct {
    int kind;     /* OptimizerKind */
    int schedule; /* Schedule */
    int64_t warmup;
    double lr, weight_decay;
    double clip; /* the gradients' largest norm, or 0 */
} OptimizerOptions;

typedef struct {
    OptimizerOptions options;
    int64_t steps;         /* that the schedule spans */
    Tensor means, squares; /* flat, as the model's trained values */
    bool measures;         /* AFTER_SQUARE_NORM, and skips a step where that is not finite */
} Optimizer;

void optimizer_init(Optimizer *optimizer, const Device *device, const Model *model,
                    const OptimizerOptions *options, int64_t steps, bool guarded);
/* Steps count from 1, and that one forgets all earlier ones. */
double optimizer_rate(const Optimizer *optimizer, int64_t step);
void optimizer_step(const Optimizer *optimizer, const Device *device, const Model *model,
                    int64_t step);
/* Accepts a zeroed optimiser. */
void optimizer_free(Optimizer *optimizer, const Device *device);

#endif
