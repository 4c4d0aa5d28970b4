/* What a search knows of the data, and what it expects a model to cost on it. A search goes by
 * these estimates and never by the clock, so it takes the same course on any machine and ranks. */
#ifndef API_SEARCH_COST_H
#define API_SEARCH_COST_H

#include "train/run/training_data.h"

/* The most that a search keeps in memory besides the trial at work, over all ranks. */
static const double SEARCH_KEPT_BYTES = 1e9;

typedef struct {
    const Schema *schema; /* borrowed */
    int64_t nodes, edges, train_nodes, val_nodes;
    double density;     /* the share of the features that are not zero */
    bool is_imbalanced; /* it has two classes, and one has under a third of the train nodes */
} DataShape;

/* From a manifest alone, as if the features were dense where it does not tell. Local. */
DataShape data_shape_of_set(const PartSet *set);
/* The same on every rank. Local. */
void data_shape_find(const TrainingData *data, DataShape *shape);

/* Of an epoch with its share of the evaluations, on two cores with AVX2. */
double cost_epoch_seconds(const TrainOptions *options, const DataShape *shape);
/* Roughly what a trainer holds, over all ranks. */
double cost_bytes(const TrainOptions *options, const DataShape *shape);

#endif
