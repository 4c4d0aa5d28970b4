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
    free(dataset->node_types);
    node_ids_free(&dataset->ids);
    *dataset = (Dataset){0};
}

bool dataset_has_label(const Dataset *dataset, int64_t node) {
    return schema_known_labels(&dataset->schema, dataset->labels, node) > 0;
}

int32_t dataset_count_classes(const Dataset *dataset, int64_t node, int64_t *sizes) {
    const Schema *schema = &dataset->schema;
    return schema_label_format(schema)->count_classes(
        schema_label_row(schema, dataset->labels, node), schema->classes, sizes, NULL);
}

int dataset_has_class(const Dataset *dataset, int64_t node, int32_t label) {
    const Schema *schema = &dataset->schema;
    return schema_label_format(schema)->has_class(schema_label_row(schema, dataset->labels, node),
                                                  label);
}
