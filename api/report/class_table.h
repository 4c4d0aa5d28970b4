/* What one or several confusion.json say about one split: test, or else the last that has nodes. */
#ifndef API_REPORT_CLASS_TABLE_H
#define API_REPORT_CLASS_TABLE_H

#include "train/task/classifier.h"

typedef enum {
    FIGURE_TRUE_POSITIVES,
    FIGURE_FALSE_POSITIVES,
    FIGURE_FALSE_NEGATIVES,
    FIGURE_PRECISION,
    FIGURE_RECALL,
    FIGURE_F1,
    FIGURE_ROC_AUC,
    FIGURE_AVERAGE_PRECISION,
    FIGURE_THRESHOLD,
    FIGURE_COUNT
} Figure;

/* Over the models for which a figure is defined. */
typedef struct {
    double count, sum, squares;
} Sample;

double sample_mean(Sample sample);      /* NaN without a value */
double sample_deviation(Sample sample); /* of a sample; NaN with fewer than two */

typedef Sample ClassFigures[FIGURE_COUNT];

/* A zeroed table has no models. */
typedef struct {
    int64_t models;
    Split split;
    int64_t nodes;   /* summed over the models, as are the supports */
    bool nodes_vary; /* between the models, as with --splits */
    StringList names;
    int64_t *supports;     /* [names.count], the nodes of each class */
    ClassFigures *figures; /* [names.count] */
    bool has[FIGURE_COUNT];
    /* With one class per node. If `side` exceeds `kept`, the last place is that of all others. */
    int64_t kept, side;
    int64_t *kept_classes; /* [kept], rising */
    double *matrix;        /* [side][side], true by predicted, summed over the models */
} ClassTable;

/* Adds the model of a confusion.json, which is NULL where it is no JSON, or fails and changes
 * nothing. */
MUST_CHECK Status class_table_add(ClassTable *table, JsonValue file, const char *path);
/* The mean over the models of such a sum. */
int64_t class_table_mean(const ClassTable *table, int64_t sum);
void class_table_free(ClassTable *table);

#endif
