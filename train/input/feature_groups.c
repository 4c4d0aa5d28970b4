#include "train/input/feature_groups.h"

int feature_group_count(const Schema *schema) {
    int count = 0;
    for (int32_t type = 0; type < schema->node_types; type++)
        count += schema->type_features[type] > 0;
    return schema->features > 0 ? 1 : count;
}

FeatureGroup feature_group(const Schema *schema, int index) {
    if (schema->features > 0)
        return (FeatureGroup){ALL_TYPES, schema->features, 0};
    FeatureGroup group = {0};
    for (;; group.type++) {
        group.first_column += group.width;
        group.width = schema->type_features[group.type];
        if (group.width > 0 && index-- == 0)
            return group;
    }
}

int64_t feature_columns(const Schema *schema) {
    int64_t columns = 0;
    for (int32_t type = 0; type < schema->node_types; type++)
        columns += schema->type_features[type];
    return schema->features > 0 ? schema->features : columns;
}

bool schema_lacks_features(const Schema *schema) {
    return schema->features == 0 &&
           (schema->node_types == 0 || feature_group_count(schema) < schema->node_types);
}

Status feature_group_scan(const RankGraph *graph, FeatureGroup group, FeatureVisitor *visit,
                          void *context) {
    return group.type == ALL_TYPES
               ? shard_scan_features(&graph->set, &graph->shard, visit, context)
               : shard_scan_type_features(&graph->set, &graph->shard, group.type, visit, context);
}
