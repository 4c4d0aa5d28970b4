/* The scoring that the classification tasks share. The ranks all-gather their predictions, a class
 * id or label bits for each node, and each counts them all. */
#ifndef TRAIN_TASK_CLASSIFIER_H
#define TRAIN_TASK_CLASSIFIER_H

#include "train/task/class_scores.h"
#include "train/task/logit_counts.h"

extern const Scoring CLASS_SCORING;
Metric class_usual_select(const Schema *schema, RegressionLoss loss);

/* Its scorer. Each array by split is unused at SPLIT_NONE. */
typedef struct {
    ScoredRows rows;
    EvalLabels true_labels;
    LogitCounter counter;

    /* On the device. */
    Tensor picks;              /* the rows of the logits that are evaluated */
    ConfusionCounts confusion; /* without its predictions */
    Tensor device_thresholds;  /* [1, classes]; negated for exclusive classes */

    /* From the last pass. */
    float *logits;            /* [rows, classes], where a metric needs them */
    int32_t *counts;          /* [SPLIT_COUNT] rows of the confusion counts */
    int32_t *own_predictions; /* for a confusion matrix: of this rank's evaluated nodes */

    Scores *scores; /* the result's */
    Confusion confusions[SPLIT_COUNT];
    RankingScores *rankings[SPLIT_COUNT]; /* [classes] each, where a ranking metric is reported */
    float *thresholds;                    /* [classes], or NULL for zeros */
    Histograms by_class;                  /* that they are tuned on */
    Histograms curves[SPLIT_COUNT];       /* of the selected model's validation and test nodes */
} Classifier;

/* Its ScoreFiles: the scores for each split and class, and the counts behind them. docs/formats.md
 * lists their content. */
#define CLASSES_FILE_NAME "classes.csv"
#define CONFUSION_FILE_NAME "confusion.json"
MUST_CHECK Status class_report_write(const void *scorer, const char *path);
/* The probability above which a class is predicted. */
double class_report_threshold(const Classifier *classifier, int32_t c);
MUST_CHECK Status confusion_file_write(const void *scorer, const char *path);

#endif
