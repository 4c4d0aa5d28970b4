/* Inference for data that is larger than the device. Each layer goes through its rows in chunks,
 * and its output stays in the host's memory until the next layer has read it. All calls but the
 * last three are collective. */
#ifndef TRAIN_STEP_LAYERWISE_H
#define TRAIN_STEP_LAYERWISE_H

#include "train/sample/batch.h"

typedef struct Layerwise Layerwise;

/* `rows` is from plan_choose_rows, and says what each layer computes. A chunk has about
 * `most_edges` edges on each rank, or fewer where they would take more than 256 MB. Where it
 * `repeats`, it keeps the chunks' blocks if they are small beside its rows. All arguments
 * outlive the layer-wise inference. Local. The caller frees *made, also after a failure. */
MUST_CHECK Status layerwise_new(Engine *engine, const BatchSource *source, const Plan *rows,
                                int64_t most_edges, bool repeats, Layerwise **made);
/* As plan_show_labels, for the next runs. At first they show all. Local. */
void layerwise_show_labels(Layerwise *layerwise, LabelMask mask);
/* The key decides the neighbours, where the source has fanouts. Not for inside a pass. */
MUST_CHECK Status layerwise_run(Layerwise *layerwise, uint64_t key);
/* F32 [plan_outputs, classes], of the last run. */
Tensor layerwise_logits(const Layerwise *layerwise);
/* What the last of two or more layers read, with the rows of the logits first. */
Tensor layerwise_last_input(const Layerwise *layerwise);
/* Accepts NULL. */
void layerwise_free(Layerwise *layerwise);

#endif
