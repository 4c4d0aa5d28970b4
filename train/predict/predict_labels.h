/* Which of the input's labels a model with --label-input is shown, and for which nodes. */
#ifndef TRAIN_PREDICT_PREDICT_LABELS_H
#define TRAIN_PREDICT_PREDICT_LABELS_H

#include "train/input/label_input.h"
#include "train/predict/predict.h"

/* A node is predicted in the pass of its fold if its labels are shown to others, and else in one
 * that hides no fold. The nodes of the split have such passes of their own, with the train labels
 * alone, so that they get the scores of training. */
enum { NO_FOLD = LABEL_FOLDS, FIRST_SPLIT_PASS, LABEL_PASSES = 2 * FIRST_SPLIT_PASS };

typedef struct {
    LabelTable table;
    bool has_split_passes; /* some labels are of train nodes, and some are not */
} PredictLabels;

/* Takes the labels of the nodes outside the validation and test split, by the names of their
 * classes, and tells where they are few. Collective. Free them whatever the result. */
MUST_CHECK Status predict_labels_open(PredictLabels *labels, const Engine *engine,
                                      const PredictRequest *request, const RankGraph *graph);
/* For a node of the shard. Zeroed labels have one pass for all. */
int predict_labels_pass(const PredictLabels *labels, int32_t node);
LabelMask predict_labels_mask(int pass);

#endif
