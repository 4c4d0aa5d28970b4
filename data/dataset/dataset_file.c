/* The dataset file. People edit it with h5py, so opening checks all of it, takes shapes from the
 * arrays themselves, and computes the fingerprint anew. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/progress.h"
#include "data/csr.h"
#include "data/dataset/dataset.h"
#include "data/dataset/dataset_edges.h"
#include "data/dataset/dataset_features.h"
#include "data/dataset/dataset_types.h"
#include "data/dataset/edge_features.h"
#include "data/id_table.h"

static const H5Format FORMAT = {"dataset", "a dataset", SPARSE_FORMAT_VERSION};
static const char MERGED_EDGES[] = "merged_edges";

enum { BLOCK_VALUES = 1 << 22 };

bool dataset_is_file(const char *path) {
    return h5_is_format(path, &FORMAT);
}

/* The optional arrays that a dataset has. */
typedef struct {
    bool weights, edge_types, node_types;
    int64_t splits, edge_features;
} DatasetExtras;

/* `label_bytes` are those of one node, and `id_bytes` those of all. */
static DatasetSizes add_up_sizes(int64_t nodes, int64_t edges, DatasetExtras has,
                                 int64_t label_bytes, int64_t id_bytes) {
    int64_t per_node = (int64_t)(sizeof(int64_t) + sizeof(uint8_t)) + has.splits + label_bytes;
    int64_t per_edge = (int64_t)(sizeof(Node) + (has.weights ? sizeof(float) : 0));
    per_edge += has.edge_features * (int64_t)sizeof(float);
    per_node += has.node_types ? (int64_t)sizeof(uint16_t) : 0;
    per_edge += has.edge_types ? (int64_t)sizeof(uint16_t) : 0;
    return (DatasetSizes){nodes, edges, nodes * per_node + edges * per_edge + id_bytes, id_bytes};
}

DatasetSizes dataset_sizes(const Dataset *dataset) {
    const NodeIds *ids = &dataset->ids;
    int64_t id_count = ids->numbers ? dataset->nodes : ids->strings.count;
    DatasetExtras has = {dataset->weights != NULL, dataset->edge_types != NULL,
                         dataset->node_types != NULL, dataset->schema.splits.stored,
                         dataset->schema.edge_features};
    return add_up_sizes(dataset->nodes, dataset->edges, has,
                        dataset->labels ? schema_label_bytes(&dataset->schema) : 0,
                        id_count * (int64_t)sizeof(int64_t) + ids->strings.used_bytes);
}

static bool has_shape(H5File *file, const char *name, H5Shape *shape) {
    return h5_has_array(file, name) && h5_describe(file, name, NULL, shape) == STATUS_OK;
}

static bool has_real_labels(H5File *file) {
    H5Type type = H5_I8;
    return h5_has_array(file, "y") && h5_describe(file, "y", &type, NULL) == STATUS_OK &&
           (type == H5_F32 || type == H5_F64);
}

bool dataset_peek_sizes(const char *path, DatasetSizes *sizes) {
    static const int64_t ABSURD_EDGES = INT64_C(1) << 48;
    H5File *file = NULL;
    if (h5_open(path, &FORMAT, &file) != STATUS_OK)
        return false;
    H5Shape split, splits, edges, labels, attr;
    bool known = has_shape(file, "split", &split) && split.rank == 1 &&
                 split.dims[0] <= MAX_NODES && has_shape(file, "edge_index", &edges) &&
                 edges.rank == 2 && edges.dims[0] == 2 && edges.dims[1] < ABSURD_EDGES;
    if (known) {
        int64_t nodes = split.dims[0], label_bytes = 0;
        if (has_shape(file, "y", &labels))
            label_bytes = labels.rank == 2
                              ? min_i64(labels.dims[1], DATASET_MAX_CLASSES) *
                                    (has_real_labels(file) ? (int64_t)sizeof(float) : 1)
                              : (int64_t)sizeof(int32_t);
        DatasetExtras has = {
            h5_has_array(file, "edge_weight"), h5_has_array(file, "edge_type"),
            h5_has_array(file, "node_type"),
            has_shape(file, SPLITS_ARRAY, &splits) ? min_i64(splits.dims[0], MAX_SPLITS) : 0,
            has_shape(file, EDGE_ATTR, &attr) && attr.rank == 2
                ? min_i64(attr.dims[1], MAX_EDGE_FEATURES)
                : 0};
        *sizes = add_up_sizes(nodes, edges.dims[1], has, label_bytes,
                              h5_has_array(file, "node_id") ? nodes * (int64_t)sizeof(int64_t) : 0);
    }
    h5_close(file);
    return known;
}

/* Writing */

static H5Box edge_box(int end, int64_t first, int64_t count) {
    return (H5Box){{end, first}, H5_MATRIX(1, count)};
}

static Status write_edges(H5File *file, const Dataset *dataset) {
    TRY(h5_declare(file, "edge_index", H5_I32, H5_MATRIX(2, dataset->edges)));
    Node *targets = memory_aligned(min_i64(dataset->edges, BLOCK_VALUES) * (int64_t)sizeof(Node));
    Status status = STATUS_OK;
    progress_begin("Writing edges", dataset->edges);
    for (int64_t first = 0; first < dataset->edges && status == STATUS_OK; first += BLOCK_VALUES) {
        int64_t count = min_i64(BLOCK_VALUES, dataset->edges - first);
        csr_list_rows(dataset->offsets, dataset->nodes, first, count, targets);
        status = h5_write_box(file, "edge_index", H5_I32, edge_box(0, first, count),
                              dataset->sources + first);
        if (status == STATUS_OK)
            status = h5_write_box(file, "edge_index", H5_I32, edge_box(1, first, count), targets);
        progress_update(first + count, NULL);
    }
    progress_end();
    free(targets);
    if (status == STATUS_OK && dataset->weights)
        status = h5_write(file, "edge_weight", H5_F32, H5_VECTOR(dataset->edges), dataset->weights);
    if (status == STATUS_OK && dataset->edge_attr)
        status =
            h5_write(file, EDGE_ATTR, H5_F32,
                     H5_MATRIX(dataset->edges, dataset->schema.edge_features), dataset->edge_attr);
    if (status == STATUS_OK && dataset->edge_types)
        status =
            h5_write(file, "edge_type", H5_U16, H5_VECTOR(dataset->edges), dataset->edge_types);
    return status;
}

static Status write_splits(H5File *file, const Dataset *dataset) {
    int32_t stored = dataset->schema.splits.stored;
    TRY(h5_write(file, "split", H5_U8, H5_VECTOR(dataset->nodes), dataset->split));
    if (stored > 0)
        TRY(h5_declare(file, SPLITS_ARRAY, H5_U8, H5_MATRIX(stored, dataset->nodes)));
    for (int32_t index = 0; index < stored; index++)
        TRY(h5_write_box(file, SPLITS_ARRAY, H5_U8,
                         (H5Box){{index, 0}, H5_MATRIX(1, dataset->nodes)},
                         dataset_split_at(dataset, index)));
    return STATUS_OK;
}

static Status write_content(H5File *file, Dataset *dataset) {
    const Schema *schema = &dataset->schema;
    int64_t nodes = dataset->nodes;
    TRY(schema_write(file, schema));
    if (dataset->merged_edges > 0)
        TRY(h5_set_integer(file, MERGED_EDGES, dataset->merged_edges));
    /* Features go first, since a fault in their source shows only now. */
    TRY(dataset_take_fingerprint(dataset, file));
    TRY(write_edges(file, dataset));
    if (schema->labels != LABELS_NONE)
        TRY(h5_write(file, "y", schema_label_format(schema)->type,
                     schema_label_shape(schema, nodes), dataset->labels));
    TRY(write_splits(file, dataset));
    if (dataset->node_types)
        TRY(h5_write(file, "node_type", H5_U16, H5_VECTOR(nodes), dataset->node_types));
    return node_ids_write(file, &dataset->ids, nodes);
}

Status dataset_write(Dataset *dataset, const char *path) {
    TRY(dataset_features_choose_storage(dataset));
    H5Format format = FORMAT;
    format.version = dataset_features_are_sparse(dataset) || dataset->edge_attr ||
                             schema_is_regression(&dataset->schema)
                         ? SPARSE_FORMAT_VERSION
                         : DENSE_FORMAT_VERSION;
    H5File *file = NULL;
    TRY(h5_create(path, &format, &file));
    return h5_finish(file, write_content(file, dataset));
}

/* Reading */

static Status read_edge_ends(const Dataset *dataset, int end, const EdgeBlock *block, Node *ids) {
    TRY(h5_read_box(dataset->file, "edge_index", H5_I32, edge_box(end, block->first, block->count),
                    ids));
    uint32_t nodes = (uint32_t)dataset->nodes, outside = 0;
#pragma omp simd reduction(| : outside)
    for (int64_t i = 0; i < block->count; i++)
        outside |= (uint32_t)ids[i] >= nodes;
    for (int64_t i = 0; outside && i < block->count; i++)
        if (ids[i] < 0 || ids[i] >= dataset->nodes)
            return FAIL_INPUT("%s: edge_index[%d, %" PRId64 "] is %" PRId32 ", out of range for "
                              "%s nodes; ids count from 0",
                              h5_path(dataset->file), end, block->first + i, ids[i],
                              text_count(dataset->nodes).text);
    return STATUS_OK;
}

static Status read_edge_block(void *state, const EdgeBlock *block) {
    const Dataset *dataset = state;
    if (block->sources)
        TRY(read_edge_ends(dataset, 0, block, block->sources));
    TRY(read_edge_ends(dataset, 1, block, block->targets));
    H5Box box = {{block->first}, H5_VECTOR(block->count)};
    if (block->types)
        TRY(h5_read_box(dataset->file, "edge_type", H5_U16, box, block->types));
    if (!block->weights)
        return STATUS_OK;
    TRY(h5_read_box(dataset->file, "edge_weight", H5_F32, box, block->weights));
    for (int64_t i = 0; i < block->count; i++)
        if (!isfinite(block->weights[i]) || block->weights[i] < 0)
            return FAIL_INPUT("%s: edge_weight[%" PRId64 "] is %g, but weights must be finite and "
                              "not negative",
                              h5_path(dataset->file), block->first + i, (double)block->weights[i]);
    return STATUS_OK;
}

/* HDF5 cannot tell where writing stopped within a chunk or a contiguous array, but no graph ends in
 * a run of the same loop at node 0. */
static Status check_last_edges(H5File *file, const EdgeStream *stream) {
    enum { RUN = 8 };
    static const int64_t ZEROS[3 * RUN];
    int64_t last[3 * RUN] = {0}, first = stream->count - RUN; /* the types, then the ends */
    if (first < 0)
        return STATUS_OK;
    if (stream->typed)
        TRY(h5_read_box(file, "edge_type", H5_I64, (H5Box){{first}, H5_VECTOR(RUN)}, last));
    TRY(h5_read_box(file, "edge_index", H5_I64, (H5Box){{0, first}, H5_MATRIX(2, RUN)},
                    last + RUN));
    if (memcmp(last, ZEROS, sizeof last) != 0)
        return STATUS_OK;
    return FAIL_INPUT("%s: 'edge_index' ends in %d or more edges from node 0 to node 0, so it was "
                      "written only in part; write all its values, or cut it to the real edges",
                      h5_path(file), RUN);
}

static Status open_edges(Dataset *dataset, EdgeStream *stream) {
    H5File *file = dataset->file;
    H5Shape shape;
    TRY(h5_describe(file, "edge_index", NULL, &shape));
    if (shape.rank != 2 || shape.dims[0] != 2)
        return FAIL_INPUT("%s: edge_index must have the shape [2, edges]: sources, then targets",
                          h5_path(file));
    *stream =
        (EdgeStream){h5_path(file),   shape.dims[1], h5_has_array(file, "edge_weight"),
                     read_edge_block, dataset,       .typed = h5_has_array(file, "edge_type")};
    if (stream->typed)
        TRY(h5_expect(file, "edge_type", H5_VECTOR(stream->count)));
    if (stream->weighted)
        TRY(h5_expect(file, "edge_weight", H5_VECTOR(stream->count)));
    return check_last_edges(file, stream);
}

static Status read_edges(Dataset *dataset, EdgeStream stream) {
    int64_t merged = 0;
    EdgeFeatures features;
    stream.features = &features;
    Status status = edge_features_open(dataset->file, stream.count, &features);
    if (status == STATUS_OK)
        status = edges_build(&stream, dataset, &merged);
    edge_features_close(&features);
    TRY(status);
    if (merged > 0)
        log_notice("%s: merged %s repeated edges", h5_path(dataset->file), text_count(merged).text);
    return dataset_count_edge_types(dataset);
}

/* The split is the one array that every dataset has for each node, so it gives their number. */
static Status read_split(H5File *file, Dataset *dataset) {
    H5Shape shape;
    TRY(h5_describe(file, "split", NULL, &shape));
    if (shape.rank != 1 || shape.dims[0] < 1 || shape.dims[0] > MAX_NODES)
        return FAIL_INPUT("%s: split must have one value per node, for 1 to %s nodes",
                          h5_path(file), text_count(MAX_NODES).text);
    dataset->nodes = shape.dims[0];
    TRY_ARRAY(dataset->split, dataset->nodes);
    TRY(h5_read(file, "split", H5_U8, shape, dataset->split));
    for (int64_t node = 0; node < dataset->nodes; node++)
        if (dataset->split[node] >= SPLIT_COUNT)
            return FAIL_INPUT("%s: split[%" PRId64 "] is %d; use 0 (none), 1 (train), 2 (val) or "
                              "3 (test)",
                              h5_path(file), node, dataset->split[node]);
    return STATUS_OK;
}

static Status read_stored_splits(H5File *file, H5Shape shape, Dataset *dataset) {
    int64_t nodes = dataset->nodes;
    TRY_ARRAY(dataset->splits, shape.dims[0] * nodes);
    TRY(h5_read(file, SPLITS_ARRAY, H5_U8, shape, dataset->splits));
    for (int64_t at = 0; at < shape.dims[0] * nodes; at++)
        if (dataset->splits[at] >= SPLIT_COUNT)
            return FAIL_INPUT("%s: splits[%" PRId64 ", %" PRId64
                              "] is %d; use 0 (none), 1 (train), "
                              "2 (val) or 3 (test)",
                              h5_path(file), at / nodes, at % nodes, dataset->splits[at]);
    return STATUS_OK;
}

/* The first stored split that equals `split`, from the stated one on; or -1. */
static int32_t find_split_in_use(const Dataset *dataset, int64_t count) {
    for (int64_t i = 0; dataset->splits && i < count; i++) {
        int64_t index = (dataset->schema.splits.index + i) % count;
        if (!memcmp(dataset->splits + index * dataset->nodes, dataset->split,
                    (size_t)dataset->nodes))
            return (int32_t)index;
    }
    return -1;
}

/* Whoever has edited `split`, or added nodes, has made a dataset with one split. */
static Status read_splits(H5File *file, Dataset *dataset) {
    Splits *splits = &dataset->schema.splits;
    if (!h5_has_array(file, SPLITS_ARRAY)) {
        splits->stored = splits->index = 0;
        return STATUS_OK;
    }
    H5Shape shape;
    TRY(h5_describe(file, SPLITS_ARRAY, NULL, &shape));
    if (shape.rank == 2 && shape.dims[0] > 1 && shape.dims[0] <= MAX_SPLITS &&
        shape.dims[1] == dataset->nodes)
        TRY(read_stored_splits(file, shape, dataset));
    int32_t index = find_split_in_use(dataset, shape.dims[0]);
    if (index >= 0) {
        *splits = (Splits){.stored = (int32_t)shape.dims[0], .index = index};
        return STATUS_OK;
    }
    log_notice("%s: 'split' is not one of several rows of 'splits', so it is the only split",
               h5_path(file));
    free(dataset->splits);
    dataset->splits = NULL;
    *splits = (Splits){0};
    return STATUS_OK;
}

/* The columns of an array with a row per node: 0 if it is absent, and 1 if it is a vector. */
static Status read_width(H5File *file, const char *name, int64_t nodes, int64_t limit,
                         H5Shape *shape, int32_t *width) {
    *width = 0;
    if (!h5_has_array(file, name))
        return STATUS_OK;
    TRY(h5_describe(file, name, NULL, shape));
    int64_t columns = shape->rank == 2 ? shape->dims[1] : 1;
    if (shape->rank < 1 || shape->rank > 2 || columns < 1 || columns > limit)
        return FAIL_INPUT("%s: %s must have a row per node, and 1 to %s columns", h5_path(file),
                          name, text_count(limit).text);
    if (shape->dims[0] != nodes)
        return FAIL_INPUT("%s: %s has %s rows, but split has %s; each needs one row per node",
                          h5_path(file), name, text_count(shape->dims[0]).text,
                          text_count(nodes).text);
    *width = (int32_t)columns;
    return STATUS_OK;
}

/* Sparse features keep the width that the attribute gave. */
static Status read_feature_width(H5File *file, Dataset *dataset) {
    int32_t *width = &dataset->schema.features;
    if (h5_has_array(file, SPARSE_FEATURES))
        return STATUS_OK;
    H5Shape shape;
    TRY(read_width(file, "x", dataset->nodes, DATASET_MAX_FEATURES, &shape, width));
    return *width > 0 ? h5_expect(file, "x", H5_MATRIX(dataset->nodes, *width)) : STATUS_OK;
}

static Status check_names(H5File *file, const char *name, StringList *names, int32_t count) {
    if (count == 0)
        strings_free(names);
    if (names->count != 0 && names->count != count)
        return FAIL_INPUT("%s: %s has %s names, but the data needs %s; mend or delete it",
                          h5_path(file), name, text_count(names->count).text,
                          text_count(count).text);
    return STATUS_OK;
}

/* `is_stated` says that the attribute gave the number of classes. */
static Status refuse_label(const Dataset *dataset, int64_t at, double value, bool is_stated) {
    const Schema *schema = &dataset->schema;
    if (schema_is_regression(schema))
        return FAIL_INPUT("%s: y is %g for node %" PRId64
                          "; use a finite number, or NaN for unknown",
                          h5_path(dataset->file), value, at / schema->classes);
    if (schema_label_format(schema)->is_matrix)
        return FAIL_INPUT(
            "%s: y[%" PRId64 ", %" PRId64
            "] is %.0f; use 0, 1, or -1 for unknown, or store classes with the shape [nodes]",
            h5_path(dataset->file), at / schema->classes, at % schema->classes, value);
    return FAIL_INPUT("%s: y[%" PRId64 "] is %.0f; use a class from 0 to %" PRId32
                      ", or -1 for unknown%s",
                      h5_path(dataset->file), at, value, schema->classes - 1,
                      is_stated ? ", or raise the attribute 'classes'" : "");
}

/* The shape of y decides between the kinds of classes. Floats are the targets of a regression,
 * unless the attribute says classes. Classes that no attribute counts go up to the largest. */
static Status read_labels(H5File *file, Dataset *dataset) {
    Schema *schema = &dataset->schema;
    H5Shape shape;
    int32_t width = 0;
    TRY(read_width(file, "y", dataset->nodes, DATASET_MAX_CLASSES, &shape, &width));
    LabelKind kind = width == 0 ? LABELS_NONE : shape.rank == 1 ? LABELS_SINGLE : LABELS_MULTI;
    if (width > 0 &&
        (schema_is_regression(schema) || (schema->labels == LABELS_NONE && has_real_labels(file))))
        kind = LABELS_REAL;
    const LabelFormat *format = &LABEL_FORMATS[kind];
    bool is_stated = format->exclusive && schema->labels == kind;
    schema->labels = kind;
    if (!is_stated)
        schema->classes = format->exclusive ? DATASET_MAX_CLASSES : width;
    if (schema->classes > DATASET_MAX_CLASSES)
        return FAIL_INPUT("%s: the attribute 'classes' is above the limit of 2^20", h5_path(file));
    if (kind == LABELS_NONE)
        return STATUS_OK;

    TRY(memory_try_alloc((void *)&dataset->labels, dataset->nodes,
                         (size_t)schema_label_bytes(schema)));
    TRY(h5_read(file, "y", format->type, shape, dataset->labels));
    double bad = 0;
    int64_t at =
        format->find_invalid(dataset->labels, dataset->nodes * width, schema->classes, &bad);
    if (at >= 0)
        return refuse_label(dataset, at, bad, is_stated);
    if (format->is_real)
        labels_unify_nans(dataset->labels, dataset->nodes * width);
    if (format->exclusive && !is_stated) {
        schema->classes = 1;
        for (int64_t node = 0; node < dataset->nodes; node++)
            schema->classes =
                (int32_t)max_i64(schema->classes, dataset_class_of(dataset, node) + 1);
    }
    return STATUS_OK;
}

/* The node that has this place among those of its type. */
static int64_t find_in_type(const Dataset *dataset, uint16_t type, int64_t place) {
    if (!dataset->node_types)
        return place;
    int64_t node = 0;
    while (dataset->node_types[node] != type || place-- > 0)
        node++;
    return node;
}

static Status read_ids(H5File *file, Dataset *dataset) {
    const NodeIds *ids = &dataset->ids;
    TRY(node_ids_read(file, dataset->nodes, &dataset->ids));
    if (!ids->numbers && ids->strings.count == 0) {
        if (dataset->node_types)
            dataset_number_within_types(dataset);
        return STATUS_OK;
    }
    int64_t tables = max_i64(1, dataset->schema.node_types);
    IdTable *seen = NEW_ZEROED(IdTable, tables);
    Status status = STATUS_OK;
    for (int64_t node = 0; node < dataset->nodes && status == STATUS_OK; node++) {
        Id id = node_ids_at(ids, node, node);
        uint16_t type = dataset->node_types ? dataset->node_types[node] : 0;
        int64_t earlier = seen[type].count, first = id_table_add(&seen[type], id);
        if (first != earlier)
            status = FAIL_INPUT("%s: node_id[%" PRId64 "] repeats node_id[%" PRId64 "]; give each "
                                "node%s an id of its own",
                                h5_path(file), node, find_in_type(dataset, type, first),
                                dataset->node_types ? " of a type" : "");
    }
    for (int64_t type = 0; type < tables; type++)
        id_table_free(&seen[type]);
    free(seen);
    return status;
}

static Status read_content(Dataset *dataset) {
    H5File *file = dataset->file;
    Schema *schema = &dataset->schema;
    TRY(schema_read_without_types(file, schema));
    if (h5_has_attribute(file, MERGED_EDGES))
        TRY(h5_get_integer(file, MERGED_EDGES, 0, INT64_MAX, &dataset->merged_edges));
    EdgeStream edges;
    TRY(open_edges(dataset, &edges));
    TRY(read_split(file, dataset));
    TRY(read_splits(file, dataset));
    TRY(read_feature_width(file, dataset));
    TRY(check_names(file, "feature_names", &schema->feature_names, schema->features));
    TRY(dataset_read_node_types(dataset));
    TRY(dataset_features_open(dataset));
    TRY(schema_read_type_feature_names(file, schema));
    TRY(schema_read_fills(file, schema));
    TRY(read_labels(file, dataset));
    TRY(check_names(file, "class_names", &schema->class_names, schema->classes));
    TRY(read_ids(file, dataset));
    TRY(read_edges(dataset, edges));
    return dataset_take_fingerprint(dataset, NULL);
}

Status dataset_open(const char *path, Dataset *dataset) {
    *dataset = (Dataset){0};
    TRY(h5_open(path, &FORMAT, &dataset->file));
    Status status = read_content(dataset);
    if (status != STATUS_OK) {
        dataset_free(dataset);
    } else if (schema_feature_values(&dataset->schema, dataset->nodes) == 0) {
        h5_close(dataset->file);
        dataset->file = NULL;
    }
    return status;
}
