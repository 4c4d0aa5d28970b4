#include "data/dataset/dataset.h"

#include <stdlib.h>

#include "data/dataset/dataset_edges.h"
#include "data/dataset/dataset_features.h"

void dataset_free(Dataset *dataset) {
    dataset_features_close(dataset);
    h5_close(dataset->file);
    schema_free(&dataset->schema);
    edges_free(dataset);
    free(dataset->labels);
    free(dataset->split);
    free(dataset->splits);
    free(dataset->node_types);
    node_ids_free(&dataset->ids);
    *dataset = (Dataset){0};
}
