#include "data/dataset/dataset_types.h"

#include <inttypes.h>

#include "base/memory.h"
#include "base/numbers.h"

typedef struct {
    const char *array, *names, *attribute;
} TypeKeys;

static Status count_types(H5File *file, TypeKeys keys, const uint16_t *types, int64_t length,
                          StringList *names, int32_t *count) {
    int64_t stated = 1, limit = MAX_TYPES;
    if (h5_has_array(file, keys.names)) {
        TRY(h5_read_strings(file, keys.names, names));
        stated = limit = names->count;
        if (limit < 1 || limit > MAX_TYPES)
            return FAIL_INPUT("%s: %s has %s names; give 1 to %s, or delete it", h5_path(file),
                              keys.names, text_count(limit).text, text_count(MAX_TYPES).text);
    } else if (h5_has_attribute(file, keys.attribute)) {
        TRY(h5_get_integer(file, keys.attribute, 1, MAX_TYPES, &stated));
    }
    for (int64_t i = 0; i < length; i++) {
        if (types[i] >= limit)
            return FAIL_INPUT("%s: %s holds %d; use types from 0 to %" PRId64 "%s%s", h5_path(file),
                              keys.array, types[i], limit - 1, names->count ? ", or lengthen " : "",
                              names->count ? keys.names : "");
        stated = max_i64(stated, types[i] + 1);
    }
    *count = narrow_i32(stated);
    return STATUS_OK;
}

Status dataset_read_node_types(Dataset *dataset) {
    static const TypeKeys KEYS = {"node_type", "node_type_names", "node_types"};
    Schema *schema = &dataset->schema;
    H5File *file = dataset->file;
    if (!h5_has_array(file, KEYS.array))
        return STATUS_OK;
    dataset->node_types = NEW_ARRAY(uint16_t, dataset->nodes);
    TRY(h5_read(file, KEYS.array, H5_U16, H5_VECTOR(dataset->nodes), dataset->node_types));
    TRY(count_types(file, KEYS, dataset->node_types, dataset->nodes, &schema->node_type_names,
                    &schema->node_types));
    if (schema->node_type_names.count == 0)
        schema->node_type_names = names_or_numbers(&schema->node_type_names, schema->node_types);
    schema->type_features = NEW_ZEROED(int32_t, schema->node_types);
    schema->type_nodes = NEW_ZEROED(int64_t, schema->node_types);
    for (int64_t node = 0; node < dataset->nodes; node++)
        schema->type_nodes[dataset->node_types[node]]++;
    return schema_check_type_names(schema, h5_path(file));
}

Status dataset_count_edge_types(Dataset *dataset) {
    static const TypeKeys KEYS = {"edge_type", "edge_type_names", "edge_types"};
    Schema *schema = &dataset->schema;
    if (!dataset->edge_types)
        return STATUS_OK;
    int64_t reversed = 0;
    if (h5_has_attribute(dataset->file, "reversed"))
        TRY(h5_get_integer(dataset->file, "reversed", 0, 1, &reversed));
    schema->reversed = reversed == 1;
    TRY(count_types(dataset->file, KEYS, dataset->edge_types, dataset->edges,
                    &schema->edge_type_names, &schema->edge_types));
    return schema_check_type_names(schema, h5_path(dataset->file));
}

void dataset_name_relations(Dataset *dataset, IdTable *names, EdgeList *edges) {
    int32_t *new_type = id_table_sort(names);
    for (int64_t edge = 0; edge < edges->count; edge++)
        edges->types[edge] = (uint16_t)new_type[edges->types[edge]];
    free(new_type);
    id_table_to_strings(names, &dataset->schema.edge_type_names);
    dataset->schema.edge_types = narrow_i32(names->count);
}

void dataset_number_within_types(Dataset *dataset) {
    int64_t *next = NEW_ZEROED(int64_t, dataset->schema.node_types);
    dataset->ids.numbers = NEW_ARRAY(int64_t, dataset->nodes);
    for (int64_t node = 0; node < dataset->nodes; node++)
        dataset->ids.numbers[node] = next[dataset->node_types[node]]++;
    free(next);
}

int64_t *dataset_type_edges(const Dataset *dataset) {
    int64_t *counts = NEW_ZEROED(int64_t, dataset->schema.edge_types);
    for (int64_t edge = 0; dataset->edge_types && edge < dataset->edges; edge++)
        counts[dataset->edge_types[edge]]++;
    return counts;
}
