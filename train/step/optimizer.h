/* Adam, AdamW and SparseAdam as PyTorch has them. Local: the gradients have been summed over the
 * ranks. */
#ifndef TRAIN_STEP_OPTIMIZER_H
#define TRAIN_STEP_OPTIMIZER_H

#include "train/input/embeddings.h"
#include "train/model/model.h"

typedef enum { OPTIMIZER_ADAM, OPTIMIZER_ADAMW } OptimizerKind;
typedef enum { SCHEDULE_CONSTANT, SCHEDULE_COSINE } Schedule;
extern const char *const OPTIMIZER_NAMES[], *const SCHEDULE_NAMES[]; /* each ends with NULL */

typedef struct {
    int kind;     /* OptimizerKind */
    int schedule; /* Schedule */
    int64_t warmup;
    double lr, weight_decay;
    double sparse_lr; /* of the embeddings; 0 stands for `lr` */
    double clip;      /* the gradients' largest norm, or 0 */
} OptimizerOptions;

typedef struct {
    OptimizerOptions options;
    int64_t epochs;        /* that the schedule spans */
    Tensor means, squares; /* flat, as the model's trained values */
    bool measures;         /* sets AFTER_SQUARE_NORM, and skips a step where that is not finite */
} Optimizer;

/* `guarded` has it measure even without clipping, as fp16 needs. */
MUST_CHECK Status optimizer_init(Optimizer *optimizer, const Device *device, const Model *model,
                                 const OptimizerOptions *options, int64_t epochs, bool guarded);

/* The schedule goes by epochs. Both count from 1, and step 1 forgets all earlier ones. */
typedef struct {
    int64_t epoch, step;
} Moment;

double optimizer_rate(const Optimizer *optimizer, int64_t epoch);
void optimizer_step(const Optimizer *optimizer, const Device *device, const Model *model,
                    Moment now);
/* After that, for some rows of the embeddings: see SparseAdamStep. */
void optimizer_step_rows(const Optimizer *optimizer, const Device *device, const Model *model,
                         const Embeddings *embeddings, const RowPairs *rows, Tensor gradients,
                         double gradient_scale, Moment now);
/* Accepts a zeroed optimiser. */
void optimizer_free(Optimizer *optimizer, const Device *device);

#endif
