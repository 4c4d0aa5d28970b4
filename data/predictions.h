/* Writes predictions in the dataset's order, some rows at a time: logits to HDF5, or classes and
 * probabilities to a CSV table. */
#ifndef DATA_PREDICTIONS_H
#define DATA_PREDICTIONS_H

#include "data/parts.h"

typedef enum { PREDICTIONS_HDF5, PREDICTIONS_CSV } PredictionFormat;

/* Of the number and the text, the one that the kind of ids calls for counts. */
typedef struct {
    int64_t number;
    const char *text;
    uint16_t type; /* where nodes are typed */
} PredictedId;

typedef struct PredictionWriter PredictionWriter;

/* `schema` gives the classes. A label is predicted where its logit is above its threshold, or above
 * 0 where `thresholds` is NULL. `set` gives the nodes. All three outlive the writer. Finish it
 * whatever the result. */
MUST_CHECK Status predictions_begin(const char *path, PredictionFormat format, const Schema *schema,
                                    const float *thresholds, const PartSet *set,
                                    PredictionWriter **writer);
/* The next `count` nodes, with logits[count][classes]. */
MUST_CHECK Status predictions_add(PredictionWriter *writer, int64_t count, const PredictedId *ids,
                                  const float *logits);
/* Returns `status` unless that is OK and closing fails. Accepts NULL. */
MUST_CHECK Status predictions_finish(PredictionWriter *writer, Status status);

bool predictions_is_file(const char *path);

#endif
