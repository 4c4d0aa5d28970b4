#include "data/dataset/dataset.h"

#include <stdlib.h>

#include "data/dataset/dataset_edges.h"
#include "data/dataset/dataset_features.h"
#include "data/dataset/dataset_private.h"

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

int dataset_has_class(const Dataset *dataset, int64_t node, int32_t label) {
    const Schema *schema = &dataset->schema;
    return schema_label_format(schema)->has_class(schema_label_row(schema, dataset->labels, node),
                                                  label);
}

DatasetSizes dataset_add_up_sizes(int64_t nodes, int64_t edges, DatasetExtras has,
                                  int64_t label_bytes, int64_t id_bytes) {
    int64_t per_node = (int64_t)(sizeof(int64_t) + sizeof(uint8_t)) + label_bytes;
    int64_t per_edge = (int64_t)(sizeof(Node) + (has.weights ? sizeof(float) : 0));
    per_node += has.node_types ? (int64_t)sizeof(uint16_t) : 0;
    per_edge += has.edge_types ? (int64_t)sizeof(uint16_t) : 0;
    return (DatasetSizes){nodes, edges, nodes * per_node + edges * per_edge + id_bytes, id_bytes};
}

DatasetSizes dataset_sizes(const Dataset *dataset) {
    const NodeIds *ids = &dataset->ids;
    int64_t id_count = ids->numbers ? dataset->nodes : ids->strings.count;
    DatasetExtras has = {dataset->weights != NULL, dataset->edge_types != NULL,
                         dataset->node_types != NULL};
    return dataset_add_up_sizes(dataset->nodes, dataset->edges, has,
                                dataset->labels ? schema_label_bytes(&dataset->schema) : 0,
                                id_count * (int64_t)sizeof(int64_t) + ids->strings.used_bytes);
}
