/* The splits and true labels of the evaluated nodes of all ranks, in rank order. */
#ifndef TRAIN_TASK_LABELS_H
#define TRAIN_TASK_LABELS_H

#include "base/numbers.h"
#include "train/task/task.h"
#include "train/task/thresholds.h"

typedef struct EvalLabels EvalLabels;

/* Where the classification tasks differ in their scoring. */
typedef struct ClassRules {
    /* Of predictions as ops_classify writes them, and of the true labels in the same form. */
    Tensor (*shape)(int32_t classes, int64_t rows);
    /* Puts a node's row of labels in that form, into zeros. */
    void (*pack)(uint8_t *right, uint8_t *known, const void *row, int32_t classes);
    bool has_known; /* some of a node's labels may be unknown */
    /* Whether a node has a class: 1, 0 or LABEL_UNKNOWN. */
    int (*label)(const EvalLabels *true_labels, int64_t node, int32_t column);

    /* Turns a node's logits, in place, into scores that rank the nodes; NULL where they do. */
    void (*to_scores)(float *logits, int32_t classes);
    /* Fills thresholds[classes], as thresholds.h does. */
    void (*tune)(const Histograms *histograms, Metric select, float *thresholds);
    bool is_exclusive; /* a node has one class */
    bool skips_absent; /* means over classes leave out those that a split lacks */
    bool has_binary;   /* of two classes, the second alone is ranked */
    bool has_matrix;   /* a confusion matrix */
    /* Given how many classes are predicted for some node, how many are true of one, and whether
     * tuning is an untried remedy. */
    void (*advise)(int64_t predicted, int64_t occurring, bool may_tune);
} ClassRules;

struct EvalLabels {
    const Schema *schema;
    const ClassRules *rules;
    const Targets *targets;
    int64_t count;
    int64_t *starts;   /* [ranks + 1] */
    int64_t own_count; /* this rank's */
    int32_t *own_rows; /* their rows in the order */
    /* A prediction is a class id, or a bit for each label. */
    int64_t prediction_bytes;
    uint8_t *splits; /* [count] */
    uint8_t *right;  /* [count] predictions */
    uint8_t *known;  /* the same, for a label matrix: the bits that count */
};

/* Collective; the rest is local. */
EvalLabels eval_labels_gather(const ScoredRows *rows);
void eval_labels_free(EvalLabels *true_labels);

static inline Split eval_labels_split(const EvalLabels *true_labels, int64_t node) {
    return (Split)true_labels->splits[node];
}

#endif
