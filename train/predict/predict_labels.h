/* Which of the input's labels a model with --label-input is shown, and for which nodes. */
#ifndef TRAIN_PREDICT_PREDICT_LABELS_H
#define TRAIN_PREDICT_PREDICT_LABELS_H

#include "train/input/label_input.h"
#include "train/predict/predict.h"

/* A node is predicted in one pass: that of its fold, if its labels are shown to others; or that
 * with the train labels alone, as in training's evaluation; or that with all. */
enum { PASS_TRAIN_LABELS = LABEL_FOLDS, PASS_ALL_LABELS, LABEL_PASSES };

typedef struct {
    LabelTable table;
    bool is_train_alone; /* the pass with the train labels alone differs from that with all */
} PredictLabels;

/* Takes the labels of the nodes outside the validation and test split, by the names of their
 * classes, and tells where they are few. Collective. Free them whatever the result. */
MUST_CHECK Status predict_labels_open(PredictLabels *labels, const Engine *engine,
                                      const PredictRequest *request, const RankGraph *graph);
/* For a node of the shard. Zeroed labels have one pass for all. */
int predict_labels_pass(const PredictLabels *labels, int32_t node);
LabelMask predict_labels_mask(int pass);

#endif
