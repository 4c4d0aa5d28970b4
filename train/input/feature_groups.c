#include "train/input/feature_groups.h"

#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "train/comm/comm.h"

enum { PIECE_VALUES = 1 << 18 };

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

Schema schema_widened(const Schema *schema, int32_t width) {
    Schema wide = *schema;
    wide.type_features = NEW_ARRAY(int32_t, schema->node_types);
    for (int32_t type = 0; type < schema->node_types; type++)
        wide.type_features[type] = schema->type_features[type] + width;
    if (schema->features > 0 || schema->node_types == 0)
        wide.features += width;
    return wide;
}

void features_widen(RankGraph *view, int32_t width) {
    Schema *schema = &view->set.schema;
    if (width == 0)
        return;
    view->added = (AddedFeatures){width, NULL, schema->features, schema->type_features};
    *schema = schema_widened(schema, width);
}

RankGraph features_stored(const RankGraph *graph) {
    RankGraph stored = *graph;
    if (graph->added.width > 0) {
        stored.set.schema.features = graph->added.stored_features;
        stored.set.schema.type_features = graph->added.stored_type_features;
        stored.added = (AddedFeatures){0};
    }
    return stored;
}

void features_narrow(RankGraph *view) {
    if (view->added.width > 0)
        free(view->set.schema.type_features);
    *view = features_stored(view);
}

static void keep_rows(void *context, const int32_t *nodes, int32_t count, float *rows) {
    RankGraph *graph = context;
    KeptFeatures *kept = &graph->kept;
    int64_t width = graph->set.schema.features;
    memcpy(kept->nodes + kept->count, nodes, (size_t)count * sizeof *nodes);
    memcpy(kept->rows + kept->count * width, rows, (size_t)(count * width) * sizeof *rows);
    kept->count += count;
}

static Status read_and_keep(RankGraph *graph, int64_t values) {
    TRY_ARRAY(graph->kept.nodes, graph->shard.nodes);
    TRY_ARRAY(graph->kept.rows, values);
    return shard_scan_features(&graph->set, &graph->shard, keep_rows, graph);
}

Status features_keep(RankGraph *graph) {
    int64_t values = (int64_t)graph->shard.nodes * graph->set.schema.features;
    return comm_agree(values > 0 && values <= MOST_KEPT_VALUES ? read_and_keep(graph, values)
                                                               : STATUS_OK);
}

/* A visitor may change its rows, and so gets copies. */
static void scan_kept(const KeptFeatures *kept, int64_t width, FeatureVisitor *visit,
                      void *context) {
    int64_t most = divide_up(PIECE_VALUES, width);
    float *rows = NEW_ARRAY(float, most *width);
    for (int64_t first = 0; first < kept->count; first += most) {
        int64_t count = min_i64(most, kept->count - first);
        memcpy(rows, kept->rows + first * width, (size_t)(count * width) * sizeof *rows);
        visit(context, kept->nodes + first, (int32_t)count, rows);
    }
    free(rows);
}

Status feature_group_scan(const RankGraph *graph, FeatureGroup group, FeatureVisitor *visit,
                          void *context) {
    REQUIRE(graph->added.width == 0);
    if (group.type == ALL_TYPES && graph->kept.count > 0) {
        scan_kept(&graph->kept, graph->set.schema.features, visit, context);
        return STATUS_OK;
    }
    return group.type == ALL_TYPES
               ? shard_scan_features(&graph->set, &graph->shard, visit, context)
               : shard_scan_type_features(&graph->set, &graph->shard, group.type, visit, context);
}
