/* Inference for data that is larger than the device. Each layer goes through its rows in chunks,
 * and its output stays in the host's memory until the next layer has read it. All calls but the
 * last three are collective. */
#ifndef TRAIN_STEP_LAYERWISE_H
#define TRAIN_STEP_LAYERWISE_H

#include "train/sample/batch.h"

typedef struct Sweep Sweep;

/* `rows` is from plan_choose_rows, and says what each layer computes. A chunk has about
 * `most_edges` edges on each rank, or fewer where they would take more than 256 MB. All arguments
 * outlive the sweep. */
Sweep *sweep_new(Engine *engine, const BatchSource *source, const Plan *rows, int64_t most_edges);
/* The key decides the neighbours, where the source has fanouts. Not for inside a pass. */
void sweep_run(Sweep *sweep, uint64_t key);
/* F32 [plan_outputs, classes], of the last run. */
Tensor sweep_logits(const Sweep *sweep);
/* What the last of two or more layers read, with the rows of the logits first. */
Tensor sweep_last_input(const Sweep *sweep);
/* Accepts NULL. */
void sweep_free(Sweep *sweep);

#endif
