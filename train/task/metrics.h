/* Scores from predictions, as scikit-learn defines them. Local. */
#ifndef TRAIN_TASK_METRICS_H
#define TRAIN_TASK_METRICS_H

#include "base/json.h"
#include "data/schema.h"

typedef enum {
    METRIC_LOSS,
    METRIC_ACCURACY,
    METRIC_MICRO_F1,
    METRIC_MACRO_F1,
    METRIC_ROC_AUC,
    METRIC_AVERAGE_PRECISION,
    METRIC_TUNED_ACCURACY,
    METRIC_TUNED_MICRO_F1,
    METRIC_TUNED_MACRO_F1,
    METRIC_COUNT
} Metric;
extern const char *const METRIC_NAMES[]; /* of those before the tuned ones; ends with NULL */
const char *metric_name(int metric);     /* of any */

/* Sets of metrics. */
#define METRIC_BIT(metric) (1U << (metric))
#define USUAL_METRICS (METRIC_BIT(METRIC_ROC_AUC) - 1)
#define RANKING_METRICS (METRIC_BIT(METRIC_ROC_AUC) | METRIC_BIT(METRIC_AVERAGE_PRECISION))
#define TUNED_METRICS (METRIC_BIT(METRIC_COUNT) - METRIC_BIT(METRIC_TUNED_ACCURACY))

typedef struct {
    int64_t nodes;     /* with a known label; the values mean nothing where it is 0 */
    unsigned reported; /* the metrics that have a value */
    double values[METRIC_COUNT];
} Scores;

typedef struct {
    int64_t true_positives, false_positives, false_negatives;
} ClassCounts;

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

/* Adds `train`, `val` and `test` to an open object. */
void scores_to_json(const Scores scores[SPLIT_COUNT], Json *json);

#endif
