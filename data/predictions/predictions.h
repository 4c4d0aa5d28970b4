/* Writes predictions to HDF5 or as a CSV table, some rows at a time. */
#ifndef DATA_PREDICTIONS_PREDICTIONS_H
#define DATA_PREDICTIONS_PREDICTIONS_H

#include "data/parts/parts.h"

typedef enum { PREDICTIONS_HDF5, PREDICTIONS_CSV } PredictionFormat;

/* What one node's logits[classes] say. The task supplies it. */
typedef struct {
    /* Fills a row of labels, in their LabelFormat. `thresholds` is the layout's. */
    void (*decide)(void *row, const float *logits, const float *thresholds, int32_t classes);
    /* Fills the columns that follow it, one for each class. NULL for a regression. */
    void (*probabilities)(double *probabilities, const float *logits, int32_t classes);
} Decoder;

/* All that is known before the first row. It borrows its arrays. */
typedef struct {
    PredictionFormat format;
    bool raw_text; /* a CSV file gets none of the precautions of base/csv.h */
    const Schema *trained;
    const Decoder *decoder;
    const float *thresholds; /* [classes] logits above which a label is predicted; NULL for zeros */
    int32_t top_k;           /* at most the classes, or 0 */
    int32_t embedding_width; /* or 0 */

    const PartSet *set; /* its labels, if it has any, are written beside the predictions */
    bool has_split;     /* and so is its split */
    bool is_sorted;     /* the rows are not in the dataset's order */
    const bool *classified_types; /* [the set's node types, or 1] those that have classes */
    int64_t rows;
    int64_t id_bytes; /* of the longest id that is text */
    bool ids_need_mark;
} PredictionLayout;

typedef struct {
    int64_t index;    /* in the dataset */
    int64_t number;   /* its id, unless the set's are text */
    const char *text; /* or that */
    uint16_t type;    /* 0 where nodes are untyped */
    Split split;
    const void *label;               /* a row of the set's */
    const float *logits, *embedding; /* a regression's logits are in the user's units */
} PredictedNode;

typedef struct PredictionWriter PredictionWriter;

/* The layout outlives the writer, which is to be finished whatever the result. */
MUST_CHECK Status predictions_begin(const char *path, const PredictionLayout *layout,
                                    PredictionWriter **writer);
MUST_CHECK Status predictions_add(PredictionWriter *writer, const PredictedNode *nodes,
                                  int64_t count);
/* Returns `status` unless that is OK and closing fails. Accepts NULL. */
MUST_CHECK Status predictions_finish(PredictionWriter *writer, Status status);

bool predictions_is_file(const char *path);

#endif
