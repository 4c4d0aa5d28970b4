/* One or several numbers per node, which are learnt standardised and scored in the user's units. */
#include <string.h>

#include "train/task/regressor.h"

/* The mean square of standardised targets, which is the most of the three losses. */
static double guess_loss(const Schema *schema) {
    (void)schema;
    return 1;
}

/* The outputs are in the user's units by now. */
static void decide(void *row, const float *outputs, const float *thresholds, int32_t targets) {
    (void)thresholds;
    memcpy(row, outputs, (size_t)targets * sizeof *outputs);
}

/* A mean of errors in several units would heed only the target with the largest numbers. */
static Metric usual_select(const Schema *schema, RegressionLoss loss) {
    if (loss == LOSS_MAE)
        return schema->classes == 1 ? METRIC_MAE : METRIC_LOSS;
    return schema->classes == 1 ? METRIC_RMSE : METRIC_R2;
}

const Task REGRESSION_TASK = {
    .data_phrase = "the targets of a regression",
    .outputs_phrase = "to predict by regression",
    .scores_note = "RMSE and MAE are in the units of the targets, and the loss is that of the "
                   "standardised targets. With several targets, a score is the mean of theirs.",
    .loss = ops_loss,
    .guess_loss = guess_loss,
    .decoder = {.decide = decide},
    .metrics = METRIC_BIT(METRIC_LOSS) | REGRESSION_METRICS,
    .usual_select = usual_select,
    .scoring = &REGRESSION_SCORING,
};
