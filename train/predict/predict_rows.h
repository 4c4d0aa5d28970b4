/* The outputs for a rank's wanted nodes: still on the device, or kept from several passes. */
#ifndef TRAIN_PREDICT_PREDICT_ROWS_H
#define TRAIN_PREDICT_PREDICT_ROWS_H

#include "data/predictions/predictions.h"
#include "data/target_scale.h"
#include "kernels/device.h"

/* A node's values are its logits, or a regression's predictions in the user's units, and then its
 * embedding. */
typedef struct {
    int64_t classes, width; /* the second may be 0 */
    int32_t *row;           /* [the shard's nodes] a wanted node's, in the tensors or in `kept` */
    float *kept;            /* [rows, classes + width], or NULL */
    const Device *device;
    Tensor logits, hidden;
    const TargetScale *scale; /* that those logits are in */
} OutputRows;

/* Borrows all. `hidden` may be absent. */
OutputRows output_rows_of_pass(const Device *device, int32_t *row, Tensor logits, Tensor hidden,
                               const TargetScale *scale);
/* Makes room on the host for wanted[nodes]. Free these rows whatever the result. */
MUST_CHECK Status output_rows_keep(OutputRows *rows, const bool *wanted, int32_t nodes,
                                   int64_t classes, int64_t width);
void output_rows_free(OutputRows *rows);

/* So many nodes' values take a few megabytes. */
int64_t output_rows_window(const OutputRows *rows);
/* The values of these nodes, [count, classes + width], which the caller frees. */
float *output_rows_fetch(const OutputRows *rows, const int32_t *nodes, int64_t count);
void output_rows_copy(const OutputRows *kept, const OutputRows *from, const int32_t *nodes,
                      int64_t count);

/* `mean` has the logits of the mean probabilities of `earlier` models, and takes in one more's.
 * Both are [rows, the schema's classes]. A regression has its plain mean. */
void logits_average(float *mean, const float *logits, int64_t rows, int64_t earlier,
                    const Schema *trained);
/* The logit of one class against all others, which ranks nodes as its probability does, and still
 * tells them apart where that rounds to 0 or 1. Of a regression, the prediction. */
double logits_log_odds(const float *logits, int32_t chosen, const Schema *trained);

#endif
