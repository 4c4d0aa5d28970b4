/* Takes the rows that the ranks have computed to rank 0's file, in the dataset's order or ranked.
 */
#ifndef TRAIN_PREDICT_PREDICT_STREAM_H
#define TRAIN_PREDICT_PREDICT_STREAM_H

#include "train/predict/predict.h"
#include "train/predict/predict_rows.h"

/* A rank's share. */
typedef struct {
    const PredictRequest *request;
    const RankGraph *graph;
    const NodeIds *ids;
    const bool *classified_types; /* as in PredictionLayout */
    const float *thresholds;      /* likewise */
    const bool *wanted;           /* [the shard's nodes] */
    const OutputRows *outputs;
} PredictedRows;

/* Beside the outputs and a key for each of its own nodes, no rank holds more than a few megabytes
 * of rows. Collective, with the same status on every rank. */
MUST_CHECK Status predict_stream(const PredictedRows *rows, const char *path);

#endif
