/* What a dataset holds, in brief. Both forms end with the fingerprint. */
#ifndef DATA_DATASET_REPORT_H
#define DATA_DATASET_REPORT_H

#include "base/json.h"
#include "data/dataset.h"

/* A few lines on stdout. */
void dataset_report(const Dataset *dataset);
/* Adds to an open object: nodes, edges, weighted, mirrored, self_loops, one_way_edges,
 * isolated_nodes, max_in_degree, features, labels ("none", "single" or "multi"), classes,
 * labelled_nodes, train_nodes, val_nodes, test_nodes and fingerprint. */
void dataset_report_json(const Dataset *dataset, Json *json);

#endif
