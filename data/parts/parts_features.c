/* Streams the features of a shard. `x_node` lists a part's nodes in the dataset's order, which is
 * that of the rows of `x`, and of each `x_by_type/NAME` among the nodes of its type. The same goes
 * for their sparse forms. */
#include <inttypes.h>
#include <string.h>

#include "base/floats.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "data/dataset/dataset_features.h"
#include "data/parts/parts_private.h"
#include "data/sparse_file.h"

enum { FEATURE_BLOCK_BYTES = 4 << 20 };

typedef struct {
    const Shard *shard;
    int32_t type;          /* or EVERY_TYPE */
    FeatureVisitor *visit; /* or else the next */
    SparseFeatureVisitor *visit_sparse;
    void *context;
    char *dense_name, *sparse_name;
    int64_t width, block_rows;
    float *dense; /* [block_rows][width], once it is needed */
    SparseRows stored, wanted;
    int64_t entries, listed_entries; /* of the part so far, and in the manifest or -1 */
} FeatureScan;

static bool is_wanted(const FeatureScan *scan, int32_t node) {
    return scan->type == EVERY_TYPE || scan->shard->node_types[node] == scan->type;
}

/* Moves the wanted nodes to the front, with their rows unless those are NULL. Returns how many. */
static int64_t keep_wanted(const FeatureScan *scan, int32_t *nodes, int64_t count, float *rows) {
    int64_t kept = 0;
    for (int64_t i = 0; i < count; i++) {
        if (!is_wanted(scan, nodes[i]))
            continue;
        if (rows && kept < i)
            memcpy(rows + kept * scan->width, rows + i * scan->width, scan->width * sizeof *rows);
        nodes[kept++] = nodes[i];
    }
    return kept;
}

static float *dense_block(FeatureScan *scan) {
    if (!scan->dense)
        scan->dense = NEW_ARRAY(float, scan->width * scan->block_rows);
    return scan->dense;
}

static Status refuse_entries(const Part *part, const FeatureScan *scan) {
    return FAIL_INPUT("%s does not have the %s nonzero feature values that %s counts for it",
                      part->path, text_count(scan->listed_entries).text, MANIFEST_NAME);
}

/* Hands on the rows in scan->wanted. A visitor may have sized its arrays by the manifest. */
static Status visit_wanted(const Part *part, FeatureScan *scan, const int32_t *nodes) {
    SparseRows *rows = &scan->wanted;
    if (scan->visit_sparse) {
        scan->entries += sparse_rows_entries(rows);
        if (scan->listed_entries >= 0 && scan->entries > scan->listed_entries)
            return refuse_entries(part, scan);
        if (rows->count > 0)
            scan->visit_sparse(scan->context, nodes, rows);
        return STATUS_OK;
    }
    for (int64_t first = 0; first < rows->count; first += scan->block_rows) {
        int64_t count = min_i64(scan->block_rows, rows->count - first);
        sparse_rows_expand(rows, first, count, scan->width, dense_block(scan));
        scan->visit(scan->context, nodes + first, narrow_i32(count), scan->dense);
    }
    return STATUS_OK;
}

static Status scan_sparse(const Part *part, FeatureScan *scan, int32_t *nodes, int64_t rows) {
    SparseFile matrix = {part->feature_file, scan->sparse_name, rows, .width = scan->width};
    TRY(sparse_file_open(&matrix));
    for (int64_t first = 0; first < rows; first += scan->stored.count) {
        TRY(sparse_file_read(&matrix, first, rows - first, &scan->stored));
        sparse_rows_clear(&scan->wanted);
        for (int64_t i = 0; i < scan->stored.count; i++)
            if (is_wanted(scan, nodes[first + i]))
                sparse_rows_append_row(&scan->wanted, &scan->stored, i);
        keep_wanted(scan, nodes + first, scan->stored.count, NULL);
        TRY(visit_wanted(part, scan, nodes + first));
    }
    return STATUS_OK;
}

static Status scan_dense(const Part *part, FeatureScan *scan, int32_t *nodes, int64_t rows) {
    int64_t width = scan->width;
    TRY(h5_expect(part->feature_file, scan->dense_name, H5_MATRIX(rows, width)));
    float *values = dense_block(scan);
    for (int64_t first = 0; first < rows; first += scan->block_rows) {
        int64_t count = min_i64(scan->block_rows, rows - first);
        H5Box box = {{first, 0}, H5_MATRIX(count, width)};
        TRY(h5_read_box(part->feature_file, scan->dense_name, H5_F32, box, values));
        int64_t i = floats_find_not_finite(values, count * width);
        if (i < count * width)
            return FAIL_INPUT(
                "%s: '%s' has %g in row %" PRId64 ", column %" PRId64 ", which is not finite",
                part->path, scan->dense_name, (double)values[i], first + i / width, i % width);
        count = keep_wanted(scan, nodes + first, count, values);
        if (scan->visit_sparse) {
            sparse_rows_clear(&scan->wanted);
            sparse_rows_append_dense(&scan->wanted, values, count, width);
            TRY(visit_wanted(part, scan, nodes + first));
        } else if (count > 0) {
            scan->visit(scan->context, nodes + first, narrow_i32(count), values);
        }
    }
    return STATUS_OK;
}

static Status scan_rows(const Part *part, FeatureScan *scan, int32_t *nodes) {
    int64_t rows =
        part->set->schema.features > 0 ? part->nodes : keep_wanted(scan, nodes, part->nodes, NULL);
    scan->entries = 0;
    scan->listed_entries =
        parts_feature_entries(part->set, part->index, part->index + 1, scan->type);
    TRY(h5_has_array(part->feature_file, scan->sparse_name) ? scan_sparse(part, scan, nodes, rows)
                                                            : scan_dense(part, scan, nodes, rows));
    return scan->visit_sparse && scan->entries < scan->listed_entries ? refuse_entries(part, scan)
                                                                      : STATUS_OK;
}

static Status scan_part(const Part *part, void *context) {
    FeatureScan *scan = context;
    TRY(part_check_shapes(part, NULL));
    int32_t *nodes = NEW_ARRAY(int32_t, part->nodes);
    uint8_t *seen = NEW_ZEROED(uint8_t, divide_up(part->nodes, 8));
    Status status = part_read_distinct(part, "x_node", part->nodes, seen, nodes);
    if (status == STATUS_OK) {
        int32_t shift = narrow_i32(part->first_node - scan->shard->first_node);
        for (int64_t i = 0; i < part->nodes; i++)
            nodes[i] += shift;
        status = scan_rows(part, scan, nodes);
    }
    free(seen);
    free(nodes);
    return status;
}

static Status scan_shard(const PartSet *set, FeatureScan scan) {
    const Schema *schema = &set->schema;
    REQUIRE(scan.type >= EVERY_TYPE && scan.type < schema->node_types);
    scan.width = scan.type == EVERY_TYPE ? schema->features : schema->type_features[scan.type];
    if (scan.width == 0)
        return STATUS_OK;
    /* A block, and the copies that HDF5 and the visitor make of it. */
    TRY(memory_check_room((int64_t)3 * FEATURE_BLOCK_BYTES));
    scan.dense_name = feature_array_name(schema, scan.type, false);
    scan.sparse_name = feature_array_name(schema, scan.type, true);
    scan.block_rows = max_i64(1, FEATURE_BLOCK_BYTES / (scan.width * (int64_t)sizeof(float)));
    Status status =
        parts_for_each(set, scan.shard->first_part, scan.shard->end_part, scan_part, &scan);
    sparse_rows_free(&scan.stored);
    sparse_rows_free(&scan.wanted);
    free(scan.dense);
    free(scan.dense_name);
    free(scan.sparse_name);
    return status;
}

Status shard_scan_features(const PartSet *set, const Shard *shard, FeatureVisitor *visit,
                           void *context) {
    return scan_shard(set, (FeatureScan){shard, EVERY_TYPE, visit, .context = context});
}

Status shard_scan_type_features(const PartSet *set, const Shard *shard, int32_t type,
                                FeatureVisitor *visit, void *context) {
    REQUIRE(type >= 0);
    return scan_shard(set, (FeatureScan){shard, type, visit, .context = context});
}

Status shard_scan_sparse_features(const PartSet *set, const Shard *shard, int32_t type,
                                  SparseFeatureVisitor *visit, void *context) {
    return scan_shard(set, (FeatureScan){shard, type, .visit_sparse = visit, .context = context});
}
