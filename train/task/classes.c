/* One class per node: softmax and cross entropy. */
#include <math.h>
#include <string.h>

#include "base/log.h"
#include "train/task/classifier.h"

static double guess_loss(const Schema *schema) {
    return log(fmax(schema->classes, 2));
}

/* As scikit-learn weighs classes. */
static double balanced_weight(double positives, double negatives, double present) {
    return (positives + negatives) / (present * positives);
}

/* Of equal ones, the first. */
static int32_t likeliest(const float *logits, int32_t classes) {
    int32_t best = 0;
    float peak = logits[0];
    for (int32_t c = 1; c < classes; c++) {
        best = logits[c] > peak ? c : best;
        peak = logits[c] > peak ? logits[c] : peak;
    }
    return best;
}

static bool has_thresholds(int32_t classes) {
    return classes == 2;
}

static void decide(void *row, const float *logits, const float *thresholds, int32_t classes) {
    *(int32_t *)row = thresholds != NULL && has_thresholds(classes)
                          ? logits[1] - thresholds[1] > logits[0] - thresholds[0]
                          : likeliest(logits, classes);
}

static void softmax(double *probabilities, const float *logits, int32_t classes) {
    double peak = logits[likeliest(logits, classes)], total = 0;
    for (int32_t c = 0; c < classes; c++)
        total += probabilities[c] = exp(logits[c] - peak);
    for (int32_t c = 0; c < classes; c++)
        probabilities[c] /= total;
}

/* Through log1p, so that confident predictions do not round to ties at 0. */
static void log_softmax(float *row, int32_t classes) {
    int32_t best = likeliest(row, classes);
    double peak = row[best], others = 0;
    for (int32_t c = 0; c < classes; c++)
        others += c != best ? exp(row[c] - peak) : 0;
    double shift = log1p(others);
    for (int32_t c = 0; c < classes; c++)
        row[c] = (float)(row[c] - peak - shift);
}

static Tensor ids_shape(int32_t classes, int64_t rows) {
    (void)classes;
    return tensor_packed(TYPE_I32, rows, 1);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the signature is ClassRules' */
static void pack_id(uint8_t *right, uint8_t *known, const void *row, int32_t classes) {
    (void)known;
    (void)classes;
    memcpy(right, row, sizeof(int32_t));
}

static int has_class(const EvalLabels *true_labels, int64_t node, int32_t column) {
    return ((const int32_t *)(const void *)true_labels->right)[node] == column;
}

static void advise(int64_t predicted, int64_t occurring, bool may_tune) {
    if (predicted == 1 && occurring > 1)
        log_notice("the model predicts one class for every node; train longer, or try "
                   "--class-weight balanced%s or --select roc_auc",
                   may_tune ? ", --threshold tuned with --select macro_f1," : "");
}

const Task CLASSES_TASK = {
    .data_phrase = "one class per node",
    .outputs_phrase = "classes",
    .loss = ops_loss,
    .guess_loss = guess_loss,
    .weighting = {.option = "class-weight",
                  .weighed = "class",
                  .outputs = "classes",
                  .balanced = balanced_weight,
                  .is_mean = true},
    .decoder = {decide, softmax},
    .has_thresholds = has_thresholds,
    .metrics = USUAL_METRICS,
    .optional = RANKING_METRICS,
    .usual_select = class_usual_select,
    .redundant = METRIC_BIT(METRIC_ACCURACY), /* micro-F1 again */
    .scoring = &CLASS_SCORING,
    .class_rules = &(const ClassRules){.shape = ids_shape,
                                       .pack = pack_id,
                                       .label = has_class,
                                       .to_scores = log_softmax,
                                       .tune = thresholds_of_two_classes,
                                       .is_exclusive = true,
                                       .skips_absent = true,
                                       .has_binary = true,
                                       .has_matrix = true,
                                       .advise = advise},
};
