/* What the files behind data/predictions/predictions.h share. */
#ifndef DATA_PREDICTIONS_PREDICTIONS_PRIVATE_H
#define DATA_PREDICTIONS_PREDICTIONS_PRIVATE_H

#include <stdio.h>

#include "data/predictions/predictions.h"

struct PredictionWriter {
    const PredictionLayout *layout;
    char *path;
    int64_t written;

    H5File *hdf5;

    FILE *csv;
    StringList classes, known_classes; /* the model's, and the set's */
    int64_t guarded_cells;
};

/* What the logits of one node say. */
typedef struct {
    void *prediction;      /* a row of labels */
    double *probabilities; /* [classes], where the file has any */
    int32_t *ranked;       /* [top_k] the likeliest classes; of equal ones, the first */
} Decoded;

Decoded decoded_new(const PredictionLayout *layout);
void decoded_set(const Decoded *decoded, const PredictionLayout *layout, const float *logits);
void decoded_free(Decoded *decoded);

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
