/* Streams the features of a shard. `x_node` lists a part's nodes in the dataset's order, which is
 * that of the rows of `x`, and of each `x_by_type/NAME` among the nodes of its type. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "data/parts/parts_private.h"

enum { FEATURE_BLOCK_BYTES = 4 << 20 };

typedef struct {
    const Shard *shard;
    int32_t type; /* or EVERY_TYPE */
    FeatureVisitor *visit;
    void *context;
    char *array;
    int64_t width, block_rows;
    float *rows; /* [block_rows][width] */
} FeatureScan;

/* Moves the wanted nodes to the front, with their rows unless those are NULL. Returns how many. */
static int64_t keep_wanted(const FeatureScan *scan, int32_t *nodes, int64_t count, float *rows) {
    if (scan->type == EVERY_TYPE)
        return count;
    int64_t kept = 0;
    for (int64_t i = 0; i < count; i++) {
        if (scan->shard->node_types[nodes[i]] != scan->type)
            continue;
        if (rows && kept < i)
            memcpy(rows + kept * scan->width, rows + i * scan->width, scan->width * sizeof *rows);
        nodes[kept++] = nodes[i];
    }
    return kept;
}

static Status visit_rows(const Part *part, const FeatureScan *scan, int32_t *nodes) {
    int64_t width = scan->width;
    int64_t rows =
        part->set->schema.features > 0 ? part->nodes : keep_wanted(scan, nodes, part->nodes, NULL);
    TRY(h5_expect(part->file, scan->array, H5_MATRIX(rows, width)));
    for (int64_t first = 0; first < rows; first += scan->block_rows) {
        int64_t count = min_i64(scan->block_rows, rows - first);
        H5Box box = {{first, 0}, H5_MATRIX(count, width)};
        TRY(h5_read_box(part->file, scan->array, H5_F32, box, scan->rows));
        for (int64_t i = 0; i < count * width; i++)
            if (!isfinite(scan->rows[i]))
                return FAIL_INPUT(
                    "%s: '%s' has %g in row %" PRId64 ", column %" PRId64 ", which is not finite",
                    part->path, scan->array, (double)scan->rows[i], first + i / width, i % width);
        count = keep_wanted(scan, nodes + first, count, scan->rows);
        if (count > 0)
            scan->visit(scan->context, nodes + first, narrow_i32(count), scan->rows);
    }
    return STATUS_OK;
}

static Status scan_part(const Part *part, void *context) {
    const FeatureScan *scan = context;
    TRY(part_check_shapes(part, NULL));
    int32_t *nodes = NEW_ARRAY(int32_t, part->nodes);
    uint8_t *seen = NEW_ZEROED(uint8_t, divide_up(part->nodes, 8));
    Status status = part_read_distinct(part, "x_node", part->nodes, seen, nodes);
    if (status == STATUS_OK) {
        int32_t shift = narrow_i32(part->first_node - scan->shard->first_node);
        for (int64_t i = 0; i < part->nodes; i++)
            nodes[i] += shift;
        status = visit_rows(part, scan, nodes);
    }
    free(seen);
    free(nodes);
    return status;
}

static Status scan_shard(const PartSet *set, FeatureScan scan) {
    const Schema *schema = &set->schema;
    if (scan.width == 0)
        return STATUS_OK;
    /* A block, and the copies that HDF5 and the visitor make of it. */
    TRY(memory_check_room((int64_t)3 * FEATURE_BLOCK_BYTES));
    scan.array = schema->features > 0 ? text_copy("x") : schema_type_array(schema, scan.type);
    scan.block_rows = max_i64(1, FEATURE_BLOCK_BYTES / (scan.width * (int64_t)sizeof(float)));
    scan.rows = NEW_ARRAY(float, scan.width *scan.block_rows);
    Status status =
        parts_for_each(set, scan.shard->first_part, scan.shard->end_part, scan_part, &scan);
    free(scan.rows);
    free(scan.array);
    return status;
}

Status shard_scan_features(const PartSet *set, const Shard *shard, FeatureVisitor *visit,
                           void *context) {
    return scan_shard(
        set, (FeatureScan){shard, EVERY_TYPE, visit, context, .width = set->schema.features});
}

Status shard_scan_type_features(const PartSet *set, const Shard *shard, int32_t type,
                                FeatureVisitor *visit, void *context) {
    REQUIRE(type >= 0 && type < set->schema.node_types);
    return scan_shard(
        set, (FeatureScan){shard, type, visit, context, .width = set->schema.type_features[type]});
}

typedef struct {
    SparseFeatureVisitor *visit;
    void *context;
    int64_t width;
    SparseRows rows;
} Compression;

static void compress_rows(void *context, const int32_t *nodes, int32_t count, float *rows) {
    Compression *compression = context;
    compression->rows.count = 0;
    sparse_rows_append_dense(&compression->rows, rows, count, compression->width);
    compression->visit(compression->context, nodes, &compression->rows);
}

Status shard_scan_sparse_features(const PartSet *set, const Shard *shard, int32_t type,
                                  SparseFeatureVisitor *visit, void *context) {
    REQUIRE(type >= EVERY_TYPE && type < set->schema.node_types);
    int64_t width = type == EVERY_TYPE ? set->schema.features : set->schema.type_features[type];
    Compression compression = {visit, context, .width = width};
    Status status =
        scan_shard(set, (FeatureScan){shard, type, compress_rows, &compression, .width = width});
    sparse_rows_free(&compression.rows);
    return status;
}
