/* Any number of labels per node: a sigmoid, binary cross entropy and a threshold for each. */
#include <math.h>

#include "base/log.h"
#include "train/task/classifier.h"

static double guess_loss(const Schema *schema) {
    (void)schema;
    return log(2);
}

/* As PyTorch advises for pos_weight. */
static double balanced_weight(double positives, double negatives, double present) {
    (void)present;
    return negatives / positives;
}

static bool has_thresholds(int32_t classes) {
    (void)classes;
    return true;
}

static void decide(void *row, const float *logits, const float *thresholds, int32_t classes) {
    for (int32_t c = 0; c < classes; c++)
        ((int8_t *)row)[c] = (int8_t)(logits[c] > (thresholds != NULL ? thresholds[c] : 0));
}

static void sigmoid(double *probabilities, const float *logits, int32_t classes) {
    for (int32_t c = 0; c < classes; c++)
        probabilities[c] = 1 / (1 + exp(-(double)logits[c]));
}

static Tensor bits_shape(int32_t classes, int64_t rows) {
    return tensor_packed(TYPE_I8, rows, divide_up(classes, 8));
}

static void pack_bits(uint8_t *right, uint8_t *known, const void *row, int32_t classes) {
    const int8_t *flags = row;
    for (int32_t c = 0; c < classes; c++) {
        right[c / 8] |= (uint8_t)((flags[c] == 1) << (c % 8));
        known[c / 8] |= (uint8_t)((flags[c] != LABEL_UNKNOWN) << (c % 8));
    }
}

static int has_label(const EvalLabels *true_labels, int64_t node, int32_t column) {
    int64_t byte = node * true_labels->prediction_bytes + column / 8;
    return true_labels->known[byte] >> (column % 8) & 1
               ? true_labels->right[byte] >> (column % 8) & 1
               : LABEL_UNKNOWN;
}

static void advise(int64_t predicted, int64_t occurring, bool may_tune) {
    (void)occurring;
    if (predicted == 0)
        log_notice("the model predicts no positive label for any node, so its F1 is 0; %s",
                   may_tune ? "train longer, or try --threshold tuned or --pos-weight balanced"
                            : "check that the validation nodes have labels, or train longer");
}

const Task MULTILABEL_TASK = {
    .data_phrase = "a label matrix",
    .outputs_phrase = "labels, of which a node may have several",
    .scores_note = "Where nodes have several labels, a label is predicted if its logit is above "
                   "its threshold, "
                   "and accuracy counts the nodes with every label right.",
    .loss = ops_loss,
    .guess_loss = guess_loss,
    .weighting = {.option = "pos-weight",
                  .weighed = "positive label",
                  .outputs = "labels",
                  .balanced = balanced_weight,
                  .one_for_all = true},
    .decoder = {decide, sigmoid},
    .has_thresholds = has_thresholds,
    .tunes_by_default = true,
    .metrics = USUAL_METRICS,
    .optional = RANKING_METRICS,
    .usual_select = class_usual_select,
    .scoring = &CLASS_SCORING,
    .class_rules = &(const ClassRules){.shape = bits_shape,
                                       .pack = pack_bits,
                                       .has_known = true,
                                       .label = has_label,
                                       .tune = thresholds_of_labels,
                                       .advise = advise},
};
