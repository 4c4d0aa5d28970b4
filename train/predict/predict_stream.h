/* Takes the rows that the ranks have computed to rank 0's file, in the dataset's order. */
#ifndef TRAIN_PREDICT_PREDICT_STREAM_H
#define TRAIN_PREDICT_PREDICT_STREAM_H

#include "train/predict/predict.h"

/* A rank's share. */
typedef struct {
    const PredictRequest *request;
    const Device *device;
    const RankGraph *graph;
    const NodeIds *ids;
    const bool *classified_types; /* as in PredictionLayout */
    const bool *wanted;           /* [the shard's nodes] */
    const int32_t *row;           /* the same: a wanted node's row in the tensors */
    Tensor logits, hidden;        /* the second may be absent */
} PredictedRows;

/* Beside the tensors, no rank holds more than a few megabytes of rows. Collective, with the same
 * status on every rank. */
MUST_CHECK Status predict_stream(const PredictedRows *rows, const char *path);

#endif
