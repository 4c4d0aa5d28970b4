/* The scoring of a regression. Each rank adds up the errors of its own nodes on the host, in double
 * precision, and the ranks add up those sums. */
#ifndef TRAIN_TASK_REGRESSOR_H
#define TRAIN_TASK_REGRESSOR_H

#include "train/task/task.h"

extern const Scoring REGRESSION_SCORING;

/* Over the known values of one target in one split, on all ranks. */
typedef struct {
    double squares, sizes; /* of the errors */
} ErrorSums;

/* Its scorer. */
typedef struct {
    ScoredRows rows;
    int32_t targets;
    float *predictions; /* [rows, targets] from the last pass, in the user's units once scored */
    /* [SPLIT_COUNT, targets] each. */
    double *variations; /* the sums of the squared distances from the split's mean */
    ErrorSums *errors;
} Regressor;

/* The split of a row of the predictions, or SPLIT_NONE where it is not scored. */
Split regressor_split(const Regressor *regressor, int32_t row);
/* Its true values, [targets]. */
const float *regressor_truth(const Regressor *regressor, int32_t row);
/* The scores of one target, without a loss. */
Scores regressor_scores(const Regressor *regressor, Split split, int32_t target);

/* Its ScoreFiles: the scores of each target, and what the report draws. docs/formats.md lists their
 * content. */
#define TARGET_SCORES_FILE_NAME "target_scores.csv"
#define RESIDUALS_FILE_NAME "residuals.json"
MUST_CHECK Status target_scores_write(const void *scorer, const char *path);
MUST_CHECK Status residuals_write(const void *scorer, const char *path);

#endif
