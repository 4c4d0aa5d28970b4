/* The splits and true labels of the evaluated nodes of all ranks, in rank order. */
#ifndef TRAIN_TASK_LABELS_H
#define TRAIN_TASK_LABELS_H

#include "base/numbers.h"
#include "train/graph/rows.h"
#include "train/graph/targets.h"
#include "train/task/metrics.h"

typedef struct {
    const Schema *schema;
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
} EvalLabels;

static inline int64_t eval_labels_prediction_bytes(const Schema *schema) {
    return schema->labels == LABELS_SINGLE ? (int64_t)sizeof(int32_t)
                                           : divide_up(schema->classes, 8);
}

/* Of the evaluated nodes among the first `rows` of the order. Collective; the rest is local. */
EvalLabels eval_labels_gather(const RankGraph *graph, const Targets *targets, const RowOrder *order,
                              int32_t rows);
void eval_labels_free(EvalLabels *true_labels);

static inline Split eval_labels_split(const EvalLabels *true_labels, int64_t node) {
    return (Split)true_labels->splits[node];
}

/* Whether a node has a class: 1, 0 or LABEL_UNKNOWN. */
int eval_labels_label(const EvalLabels *true_labels, int64_t node, int32_t column);

#endif
