/* The scoring that the classification tasks share. The ranks all-gather their predictions, a class
 * id or label bits for each node, and each counts them all. */
#ifndef TRAIN_TASK_CLASSIFIER_H
#define TRAIN_TASK_CLASSIFIER_H

#include "train/task/class_scores.h"

extern const Scoring CLASS_SCORING;

/* Its scorer. Each array by split is unused at SPLIT_NONE. */
typedef struct {
    ScoredRows rows;
    EvalLabels true_labels;
    bool tuning; /* this pass uses the thresholds */

    /* On the device. */
    Tensor picks;              /* the rows of the logits that are evaluated */
    ConfusionCounts confusion; /* without its predictions */
    Tensor device_thresholds;

    /* From the last pass. */
    float *logits;            /* [rows, classes], where a metric needs them */
    int32_t *counts;          /* [SPLIT_COUNT] rows of the confusion counts */
    int32_t *own_predictions; /* for a confusion matrix: of this rank's evaluated nodes */

    Scores *scores; /* the result's */
    Confusion confusions[SPLIT_COUNT], tuned[SPLIT_COUNT];
    RankingScores *rankings[SPLIT_COUNT]; /* [classes] each, where a ranking metric is reported */
    float *thresholds;                    /* [classes] */
} Classifier;

/* Its ScoreFiles: the scores for each split and class, and the counts behind them. docs/formats.md
 * lists their content. */
#define CLASSES_FILE_NAME "classes.csv"
#define CONFUSION_FILE_NAME "confusion.json"
MUST_CHECK Status class_report_write(const void *scorer, const char *path);
MUST_CHECK Status confusion_file_write(const void *scorer, const char *path);

#endif
