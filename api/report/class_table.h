/* What one or several confusion.json say about one split: test, or else the last that has nodes. */
#ifndef API_REPORT_CLASS_TABLE_H
#define API_REPORT_CLASS_TABLE_H

#include "train/task/metrics.h"

typedef enum {
    FIGURE_TRUE_POSITIVES,
    FIGURE_FALSE_POSITIVES,
    FIGURE_FALSE_NEGATIVES,
    FIGURE_PRECISION,
    FIGURE_RECALL,
    FIGURE_F1,
    FIGURE_TUNED_F1,
    FIGURE_ROC_AUC,
    FIGURE_AVERAGE_PRECISION,
    FIGURE_COUNT
} Figure;

/* Over the models for which a figure is defined. */
typedef struct {
    double count, sum, squares;
} Sample;

double sample_mean(Sample sample);      /* NaN without a value */
double sample_deviation(Sample sample); /* of a sample; NaN with fewer than two */

typedef struct {
    int64_t support;
    Sample figures[FIGURE_COUNT];
} ClassRow;

/* A zeroed table has no models. */
typedef struct {
    int64_t models;
    Split split;
    int64_t nodes;
    StringList names;
    ClassRow *rows; /* [names.count] */
    bool has[FIGURE_COUNT];
    bool is_tuned; /* true positives, false positives and false negatives are then those at the
                      thresholds */
    /* With one class per node. If `side` exceeds `kept`, the last place is that of all others. */
    int64_t kept, side;
    int64_t *kept_classes; /* [kept], rising */
    double *matrix;        /* [side][side], true by predicted, summed over the models */
} ClassTable;

/* Adds the folder's model, or fails and changes nothing. */
MUST_CHECK Status class_table_add(ClassTable *table, const char *folder);
/* Marks the `most` classes with the most nodes. The caller frees the [names.count] marks. */
bool *class_table_largest(const ClassTable *table, int64_t most);
void class_table_free(ClassTable *table);

#endif
