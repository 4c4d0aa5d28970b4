/* The numbers of a dataset's report. */
#ifndef DATA_DATASET_DATASET_COUNTS_H
#define DATA_DATASET_DATASET_COUNTS_H

#include "data/dataset/dataset.h"

/* Each is a value that occurs: a percentile is the least that so many of the values do not pass. */
typedef struct {
    int64_t min, median, p99, max;
    double mean;
} Spread;

typedef struct {
    int64_t self_loops, one_way_edges;
    int64_t isolated_nodes; /* with no edge to or from another node */
    Spread in_degree, out_degree;
    int64_t labelled_nodes;
    int64_t split_nodes[SPLIT_COUNT];
    /* [classes] the nodes of each class, or for which each label is 1. */
    int64_t *class_nodes, *class_split_nodes[SPLIT_COUNT];
    /* Of the labelled nodes of a multilabel dataset. */
    Spread labels_per_node;
} DatasetCounts;

DatasetCounts dataset_count(const Dataset *dataset);
void dataset_counts_free(DatasetCounts *counts);

#endif
