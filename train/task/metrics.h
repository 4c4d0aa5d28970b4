/* Scores from predictions, as scikit-learn defines them. Local. */
#ifndef TRAIN_TASK_METRICS_H
#define TRAIN_TASK_METRICS_H

#include "base/json.h"
#include "base/json_tree.h"
#include "data/schema.h"

typedef enum {
    METRIC_LOSS,
    METRIC_ACCURACY,
    METRIC_MICRO_F1,
    METRIC_MACRO_F1,
    METRIC_ROC_AUC,
    METRIC_AVERAGE_PRECISION,
    METRIC_RMSE,
    METRIC_MAE,
    METRIC_R2,
    METRIC_COUNT
} Metric;

typedef struct {
    const char *name;            /* in files */
    const char *brief, *heading; /* in the tables of each epoch, and of the results */
    const char *phrase;          /* within a sentence */
    const char *title;           /* in the HTML report */
    bool is_error;               /* less is better */
    bool is_percent;             /* it is shown as a percentage */
} MetricInfo;

extern const MetricInfo METRICS[METRIC_COUNT];
/* The names that options take. Ends with NULL. */
extern const char *const METRIC_NAMES[];

/* A score as tables and sentences show it, and its deviation likewise but for the sign %. */
ShortText metric_text(Metric metric, double value);
ShortText metric_deviation_text(Metric metric, double value, double deviation);

/* Sets of metrics. */
#define METRIC_BIT(metric) (1U << (metric))
#define USUAL_METRICS (METRIC_BIT(METRIC_ROC_AUC) - 1)
#define RANKING_METRICS (METRIC_BIT(METRIC_ROC_AUC) | METRIC_BIT(METRIC_AVERAGE_PRECISION))
#define REGRESSION_METRICS                                                                         \
    (METRIC_BIT(METRIC_RMSE) | METRIC_BIT(METRIC_MAE) | METRIC_BIT(METRIC_R2))

typedef struct {
    int64_t nodes;     /* with a known label; the values mean nothing where it is 0 */
    unsigned reported; /* the metrics that have a value */
    double values[METRIC_COUNT];
} Scores;

typedef struct {
    int64_t true_positives, false_positives, false_negatives;
} ClassCounts;
extern const char *const CLASS_COUNT_NAMES[3]; /* of those fields, in confusion.json */

/* Marks the `most` largest of sizes[classes]; of equal ones, the first. The caller frees it. */
bool *classes_largest(int64_t *sizes, int64_t classes, int64_t most);

void class_counts_add(ClassCounts *sum, ClassCounts counts);
/* Each is 0 where it would be 0 / 0. */
double class_precision(ClassCounts counts);
double class_recall(ClassCounts counts);
double class_f1(ClassCounts counts);

/* The predictions for one split. */
typedef struct {
    int32_t classes;
    int64_t nodes, exact_matches;
    ClassCounts *counts; /* [classes] */
} Confusion;

Confusion confusion_new(int32_t classes);
/* From a row of the counts that ops_count_confusion makes. */
void confusion_set(Confusion *confusion, const int32_t *counts);
void confusion_free(Confusion *confusion);
/* Accuracy, micro-F1 and macro-F1, which may skip classes that are neither true nor predicted. */
Scores confusion_scores(const Confusion *confusion, bool skips_absent);

/* By this metric, and by the loss where that ties or is not defined. Without nodes, the later
 * scores are the better ones. */
bool scores_are_better(const Scores *new, const Scores *best, Metric metric);

/* Adds `train`, `val` and `test` to an open object, or one such member. */
void scores_to_json(const Scores scores[SPLIT_COUNT], Json *json);
void split_scores_to_json(const Scores *scores, const char *key, Json *json);
/* A metric's value in one such member, or NULL. Of a run that listed tuned scores beside the plain
 * ones, as version 0.1.0 did, it is the tuned one. */
JsonValue scores_member(JsonValue scores, Metric metric);
/* Reads them back. The numbers of nodes are not written, and come from the caller. */
void scores_from_json(JsonValue object, const int64_t nodes[SPLIT_COUNT],
                      Scores scores[SPLIT_COUNT]);
Scores split_scores_from_json(JsonValue object, int64_t nodes);

#endif
