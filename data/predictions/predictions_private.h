/* What the files behind data/predictions/predictions.h share. */
#ifndef DATA_PREDICTIONS_PREDICTIONS_PRIVATE_H
#define DATA_PREDICTIONS_PREDICTIONS_PRIVATE_H

#include <stdio.h>

#include "data/predictions/predictions.h"

struct PredictionWriter {
    const PredictionLayout *layout;
    char *path;
    int64_t written;

    /* What the logits of one node say. */
    void *prediction;      /* a row of labels */
    double *probabilities; /* [classes] */
    int32_t *ranked;       /* [top_k] the likeliest classes; of equal ones, the first */

    H5File *hdf5;

    FILE *csv;
    StringList classes, known_classes; /* the model's, and the set's */
    char *cell;                        /* a row's labels */
    int64_t guarded_cells;
};

/* Sets `prediction`, `probabilities` and `ranked`. */
void predictions_decode(PredictionWriter *writer, const float *logits);

MUST_CHECK Status predictions_begin_csv(PredictionWriter *writer);
MUST_CHECK Status predictions_add_csv(PredictionWriter *writer, const PredictedNode *nodes,
                                      int64_t count);
MUST_CHECK Status predictions_finish_csv(PredictionWriter *writer, Status status);
bool predictions_is_csv(const char *path);

MUST_CHECK Status predictions_begin_hdf5(PredictionWriter *writer);
MUST_CHECK Status predictions_add_hdf5(PredictionWriter *writer, const PredictedNode *nodes,
                                       int64_t count);
bool predictions_is_hdf5(const char *path);

#endif
