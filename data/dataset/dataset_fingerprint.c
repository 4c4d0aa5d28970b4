/* Partition sets and runs store this hash, so it must stay the same for the same content. */
#include <string.h>

#include "base/memory.h"
#include "data/dataset/dataset.h"
#include "data/dataset/dataset_features.h"
#include "data/fingerprint.h"

static void hash_integer(FingerprintState *hash, int64_t value) {
    fingerprint_add(hash, &value, sizeof value);
}

/* The length goes first, so that no two contents give one run of bytes. */
static void hash_array(FingerprintState *hash, const void *values, int64_t count, int64_t size) {
    hash_integer(hash, values ? count : -1);
    if (values)
        fingerprint_add(hash, values, count * size);
}

static void hash_strings(FingerprintState *hash, const StringList *strings) {
    hash_integer(hash, strings->count);
    for (int64_t i = 0; i < strings->count; i++)
        fingerprint_add(hash, strings_at(strings, i), (int64_t)strlen(strings_at(strings, i)) + 1);
}

static void hash_all_but_features(FingerprintState *hash, const Dataset *dataset) {
    const Schema *schema = &dataset->schema;
    hash_integer(hash, schema->features);
    hash_integer(hash, schema->classes);
    hash_integer(hash, schema->labels);
    hash_integer(hash, schema->mirrored);
    hash_strings(hash, &schema->feature_names);
    hash_strings(hash, &schema->class_names);
    hash_array(hash, dataset->offsets, dataset->nodes + 1, sizeof(int64_t));
    hash_array(hash, dataset->sources, dataset->edges, sizeof(Node));
    hash_array(hash, dataset->weights, dataset->edges, sizeof(float));
    hash_array(hash, dataset->labels, dataset->nodes, schema_label_bytes(schema));
    hash_array(hash, dataset->split, dataset->nodes, 1);
    hash_array(hash, dataset->ids.numbers, dataset->nodes, sizeof(int64_t));
    hash_strings(hash, &dataset->ids.strings);
    if (schema->graph_ids)
        hash_integer(hash, schema->graph_ids);
    if (!dataset->edge_attr)
        return;
    hash_integer(hash, schema->holds_edge_means);
    hash_strings(hash, &schema->edge_feature_names);
    hash_array(hash, dataset->edge_attr, dataset->edges * schema->edge_features, sizeof(float));
}

static void hash_types(FingerprintState *hash, const Dataset *dataset) {
    const Schema *schema = &dataset->schema;
    hash_integer(hash, schema->edge_types);
    hash_integer(hash, schema->reversed);
    hash_strings(hash, &schema->edge_type_names);
    hash_strings(hash, &schema->node_type_names);
    hash_array(hash, schema->type_features, schema->node_types, sizeof(int32_t));
    for (int32_t type = 0; type < schema->node_types && schema->type_feature_names; type++) {
        if (schema->type_feature_names[type].count == 0)
            continue;
        hash_integer(hash, type);
        hash_strings(hash, &schema->type_feature_names[type]);
    }
    hash_array(hash, dataset->edge_types, dataset->edges, sizeof(uint16_t));
    hash_array(hash, dataset->node_types, dataset->nodes, sizeof(uint16_t));
}

static Fingerprint hash_splits(const Dataset *dataset) {
    const Splits *splits = &dataset->schema.splits;
    if (splits_count(splits) == 1)
        return (Fingerprint){""};
    FingerprintState *hash = fingerprint_begin();
    for (int32_t index = 0; index < splits->stored; index++)
        hash_array(hash, dataset_split_at(dataset, index), dataset->nodes, 1);
    fingerprint_add(hash, splits->fractions, sizeof splits->fractions);
    hash_integer(hash, (int64_t)splits->seed);
    return fingerprint_end(hash);
}

Status dataset_take_fingerprint(Dataset *dataset, H5File *feature_copy) {
    dataset->splits_fingerprint = hash_splits(dataset);
    FingerprintState *hash = fingerprint_begin();
    hash_all_but_features(hash, dataset);
    if (dataset->edge_types || dataset->node_types)
        hash_types(hash, dataset);
    Status status = dataset_features_pass(dataset, hash, feature_copy);
    dataset->fingerprint = fingerprint_end(hash);
    return status;
}

Status dataset_match_fingerprint(Dataset *dataset, const Fingerprint *wanted) {
    /* Keeps the refusal of other data to seconds. */
    static const int64_t MOST_VALUES = INT64_C(1) << 32;
    if (strcmp(dataset->fingerprint.text, wanted->text) == 0 ||
        !dataset_features_are_sparse(dataset) ||
        schema_feature_values(&dataset->schema, dataset->nodes) > MOST_VALUES)
        return STATUS_OK;
    Dataset dense = *dataset;
    if (dense.features_by_type)
        dense.features_by_type =
            memory_copy(dense.features_by_type, dense.schema.node_types, sizeof(FeatureReader));
    for (int32_t index = 0; index < dataset_feature_arrays(&dense); index++)
        dataset_feature_array(&dense, index).reader->is_stored_sparse = false;
    Status status = dataset_take_fingerprint(&dense, NULL);
    free(dense.features_by_type);
    if (status == STATUS_OK && strcmp(dense.fingerprint.text, wanted->text) == 0)
        dataset->fingerprint = *wanted;
    return status;
}
