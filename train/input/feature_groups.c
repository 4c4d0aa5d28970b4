#include "train/input/feature_groups.h"

#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "train/comm/comm.h"

enum { PIECE_VALUES = 1 << 18 };
/* Sparse rows are the faster and the smaller where an entry stands for this many values or more. */
enum { LEAST_SPARSE_WIDTH = 64, VALUES_PER_ENTRY = 8 };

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

void features_widen(RankGraph *view, int32_t mean_width, int32_t structure_width) {
    int32_t width = mean_width + structure_width;
    Schema *schema = &view->set.schema;
    if (width == 0)
        return;
    view->added =
        (AddedFeatures){width, mean_width, NULL, NULL, schema->features, schema->type_features};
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

typedef struct {
    const RankGraph *graph;
    int64_t types, *entries; /* as PartSet.feature_entries */
} EntryCounts;

/* The rows of one call are of one part. */
static void count_entries(void *context, const int32_t *nodes, SparseRows *rows) {
    const EntryCounts *counts = context;
    const Shard *shard = &counts->graph->shard;
    int32_t part = shard->first_part;
    while (counts->graph->set.first_node[part + 1] <= shard->first_node + nodes[0])
        part++;
    for (int64_t i = 0; i < rows->count; i++)
        counts->entries[part * counts->types +
                        (shard->node_types != NULL ? shard->node_types[nodes[i]] : 0)] +=
            rows->offsets[i + 1] - rows->offsets[i];
}

Status features_count_entries(RankGraph *graph) {
    PartSet *set = &graph->set;
    if (set->feature_entries != NULL)
        return STATUS_OK;
    int64_t types = max_i64(1, set->schema.node_types);
    EntryCounts counts = {graph, types, NEW_ZEROED(int64_t, set->parts * types)};
    Status status = STATUS_OK;
    for (int i = 0; i < feature_group_count(&set->schema) && status == STATUS_OK; i++)
        status = feature_group_scan_sparse(graph, feature_group(&set->schema, i), count_entries,
                                           &counts);
    set->feature_entries = counts.entries;
    TRY(comm_agree(status));
    comm_sum_integers(set->feature_entries, set->parts * types);
    return STATUS_OK;
}

bool rows_suit_sparse(int64_t rows, int64_t width, int64_t entries) {
    return width >= LEAST_SPARSE_WIDTH && entries <= rows * width / VALUES_PER_ENTRY;
}

int64_t feature_group_nodes(const PartSet *set, FeatureGroup group) {
    return group.type == ALL_TYPES ? set->nodes : set->schema.type_nodes[group.type];
}

bool feature_group_is_sparse(const PartSet *set, FeatureGroup group, int64_t further_entries) {
    int64_t entries = parts_feature_entries(set, 0, set->parts, group.type);
    return entries >= 0 && rows_suit_sparse(feature_group_nodes(set, group), group.width,
                                            entries + further_entries);
}

static void keep_rows(void *context, const int32_t *nodes, int32_t count, float *rows) {
    RankGraph *graph = context;
    KeptFeatures *kept = &graph->kept;
    int64_t width = graph->set.schema.features;
    memcpy(kept->nodes + kept->count, nodes, (size_t)count * sizeof *nodes);
    memcpy(kept->rows + kept->count * width, rows, (size_t)(count * width) * sizeof *rows);
    kept->count += count;
}

static void keep_sparse_rows(void *context, const int32_t *nodes, SparseRows *rows) {
    KeptFeatures *kept = context;
    for (int64_t i = 0; i < rows->count; i++) {
        kept->nodes[kept->count++] = nodes[i];
        sparse_rows_append_row(&kept->sparse, rows, i);
    }
}

static Status read_and_keep(RankGraph *graph) {
    const PartSet *set = &graph->set;
    const Shard *shard = &graph->shard;
    bool is_sparse = feature_group_is_sparse(set, feature_group(&set->schema, 0), 0);
    int64_t values =
        is_sparse ? 2 * parts_feature_entries(set, shard->first_part, shard->end_part, ALL_TYPES)
                  : (int64_t)shard->nodes * set->schema.features;
    if (values == 0 || values > MOST_KEPT_VALUES)
        return STATUS_OK;
    TRY_ARRAY(graph->kept.nodes, shard->nodes);
    if (is_sparse) {
        TRY(memory_check_room(values * FLOAT_BYTES));
        sparse_rows_reserve(&graph->kept.sparse, shard->nodes, values / 2);
        return shard_scan_sparse_features(set, shard, ALL_TYPES, keep_sparse_rows, &graph->kept);
    }
    TRY_ARRAY(graph->kept.rows, values);
    return shard_scan_features(set, shard, keep_rows, graph);
}

Status features_keep(RankGraph *graph) {
    return comm_agree(graph->set.schema.features > 0 ? read_and_keep(graph) : STATUS_OK);
}

/* A visitor may change its rows, and so gets copies. */
static void scan_kept(const KeptFeatures *kept, int64_t width, FeatureVisitor *visit,
                      void *context) {
    int64_t most = divide_up(PIECE_VALUES, width);
    float *rows = NEW_ARRAY(float, most *width);
    for (int64_t first = 0; first < kept->count; first += most) {
        int64_t count = min_i64(most, kept->count - first);
        if (kept->rows == NULL)
            sparse_rows_expand(&kept->sparse, first, count, width, rows);
        else
            memcpy(rows, kept->rows + first * width, (size_t)(count * width) * sizeof *rows);
        visit(context, kept->nodes + first, (int32_t)count, rows);
    }
    free(rows);
}

static Status scan_stored(const RankGraph *graph, FeatureGroup group, FeatureVisitor *visit,
                          void *context) {
    if (group.type == ALL_TYPES && graph->kept.count > 0) {
        scan_kept(&graph->kept, graph->set.schema.features, visit, context);
        return STATUS_OK;
    }
    return group.type == ALL_TYPES
               ? shard_scan_features(&graph->set, &graph->shard, visit, context)
               : shard_scan_type_features(&graph->set, &graph->shard, group.type, visit, context);
}

static Status scan_stored_sparse(const RankGraph *graph, FeatureGroup group,
                                 SparseFeatureVisitor *visit, void *context) {
    SparseRows kept = graph->kept.sparse;
    if (group.type != ALL_TYPES || kept.count == 0)
        return shard_scan_sparse_features(&graph->set, &graph->shard, group.type, visit, context);
    visit(context, graph->kept.nodes, &kept);
    return STATUS_OK;
}

/* Other fills */

typedef struct {
    const RankGraph *graph;
    FeatureVisitor *visit;
    SparseFeatureVisitor *visit_sparse;
    void *context;
    int32_t *marked; /* [marked_count] the group's features that have an indicator */
    int32_t marked_count;
    SparseRows rows;
} Refiller;

static TypeFeatures features_of_node(const RankGraph *graph, int32_t node) {
    const uint16_t *types = graph->shard.node_types;
    return schema_type_features(&graph->set.schema, types != NULL ? types[node] : 0);
}

static void refill_rows(void *context, const int32_t *nodes, int32_t count, float *rows) {
    const Refiller *refiller = context;
    for (int32_t i = 0; i < count; i++) {
        TypeFeatures own = features_of_node(refiller->graph, nodes[i]);
        float *row = rows + (int64_t)i * own.count;
        for (int32_t k = 0; k < refiller->marked_count; k++) {
            int32_t column = refiller->marked[k];
            if (own.indicators[column] >= 0 && row[own.indicators[column]] != 0)
                row[column] = own.fills[column];
        }
    }
    refiller->visit(refiller->context, nodes, count, rows);
}

bool row_marks_gap(const SparseRows *rows, int64_t row, int32_t indicator) {
    int64_t at = rows->offsets[row + 1] - 1;
    while (at >= rows->offsets[row] && indicator >= 0 && rows->columns[at] > indicator)
        at--;
    return at >= rows->offsets[row] && rows->columns[at] == indicator;
}

static void refill_sparse_rows(void *context, const int32_t *nodes, SparseRows *rows) {
    Refiller *refiller = context;
    SparseRows *filled = &refiller->rows;
    sparse_rows_clear(filled);
    for (int64_t i = 0; i < rows->count; i++) {
        TypeFeatures own = features_of_node(refiller->graph, nodes[i]);
        for (int64_t at = rows->offsets[i]; at < rows->offsets[i + 1]; at++)
            if (!row_marks_gap(rows, i, own.indicators[rows->columns[at]]))
                sparse_rows_add(filled, rows->columns[at], rows->values[at]);
        for (int32_t k = 0; k < refiller->marked_count; k++)
            if (row_marks_gap(rows, i, own.indicators[refiller->marked[k]]))
                sparse_rows_add(filled, refiller->marked[k], own.fills[refiller->marked[k]]);
        sparse_rows_end_row(filled);
    }
    sparse_rows_drop_zeros(filled);
    refiller->visit_sparse(refiller->context, nodes, filled);
}

static Status scan_refilled(Refiller refiller, FeatureGroup group) {
    const RankGraph *graph = refiller.graph;
    TypeFeatures own =
        schema_type_features(&graph->set.schema, group.type == ALL_TYPES ? 0 : group.type);
    refiller.marked = NEW_ARRAY(int32_t, own.count);
    for (int32_t column = 0; column < own.count; column++)
        if (own.indicators[column] >= 0)
            refiller.marked[refiller.marked_count++] = column;
    Status status = refiller.visit != NULL
                        ? scan_stored(graph, group, refill_rows, &refiller)
                        : scan_stored_sparse(graph, group, refill_sparse_rows, &refiller);
    free(refiller.marked);
    sparse_rows_free(&refiller.rows);
    return status;
}

Status feature_group_scan(const RankGraph *graph, FeatureGroup group, FeatureVisitor *visit,
                          void *context) {
    REQUIRE(graph->added.width == 0);
    return graph->refills ? scan_refilled((Refiller){graph, visit, .context = context}, group)
                          : scan_stored(graph, group, visit, context);
}

Status feature_group_scan_sparse(const RankGraph *graph, FeatureGroup group,
                                 SparseFeatureVisitor *visit, void *context) {
    REQUIRE(graph->added.width == 0);
    return graph->refills
               ? scan_refilled((Refiller){graph, .visit_sparse = visit, .context = context}, group)
               : scan_stored_sparse(graph, group, visit, context);
}
