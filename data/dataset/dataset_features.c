#include "data/dataset/dataset_features.h"

#include <inttypes.h>
#include <math.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "base/progress.h"

enum { BLOCK_VALUES = 1 << 20 };

static H5Box row_box(int64_t first, int64_t count, int64_t width) {
    return (H5Box){{first, 0}, H5_MATRIX(count, width)};
}

static Status pass_array(const FeatureReader *reader, const char *name, H5Shape shape,
                         FingerprintState *hash, H5File *copy) {
    int64_t nodes = shape.dims[0], width = shape.dims[1];
    if (copy)
        TRY(h5_declare(copy, name, H5_F32, shape));
    int64_t block_rows = min_i64(divide_up(BLOCK_VALUES, width), nodes);
    float *rows = NEW_ARRAY(float, block_rows *width);
    Status status = STATUS_OK;
    progress_begin(copy ? "Writing features" : "Checking features", nodes);
    for (int64_t first = 0; first < nodes && status == STATUS_OK; first += block_rows) {
        int64_t count = min_i64(block_rows, nodes - first);
        status = reader->read(reader->state, first, count, rows);
        if (status == STATUS_OK)
            fingerprint_add(hash, rows, count * width * (int64_t)sizeof(float));
        if (status == STATUS_OK && copy)
            status = h5_write_box(copy, name, H5_F32, row_box(first, count, width), rows);
        progress_update(first + count, NULL);
    }
    progress_end();
    free(rows);
    return status;
}

Status dataset_features_pass(const Dataset *dataset, FingerprintState *hash, H5File *copy) {
    const Schema *schema = &dataset->schema;
    if (schema->features > 0)
        return pass_array(&dataset->features, "x", H5_MATRIX(dataset->nodes, schema->features),
                          hash, copy);
    if (copy && schema_has_features_by_type(schema))
        TRY(h5_create_group(copy, FEATURES_BY_TYPE));
    Status status = STATUS_OK;
    for (int32_t type = 0; type < schema->node_types && status == STATUS_OK; type++) {
        if (schema->type_features[type] == 0)
            continue;
        char *name = schema_type_array(schema, type);
        H5Shape shape = H5_MATRIX(schema->type_nodes[type], schema->type_features[type]);
        status = pass_array(&dataset->features_by_type[type], name, shape, hash, copy);
        free(name);
    }
    return status;
}

/* Reading */

typedef struct {
    H5File *file;
    char *name;
    int64_t width;
} StoredArray;

static Status read_stored(void *state, int64_t first, int64_t count, float *rows) {
    const StoredArray *array = state;
    int64_t width = array->width;
    TRY(h5_read_box(array->file, array->name, H5_F32, row_box(first, count, width), rows));
    for (int64_t i = 0; i < count * width; i++)
        if (!isfinite(rows[i]))
            return FAIL_INPUT("%s: %s[%" PRId64 ", %" PRId64 "] is %s, but features must be "
                              "finite; fill in or remove such values",
                              h5_path(array->file), array->name, first + i / width, i % width,
                              isnan(rows[i]) ? "NaN" : "infinite");
    return STATUS_OK;
}

static void close_stored(void *state) {
    StoredArray *array = state;
    free(array->name);
    free(array);
}

static FeatureReader open_stored(H5File *file, const char *name, int64_t width) {
    StoredArray *array = NEW_ARRAY(StoredArray, 1);
    *array = (StoredArray){file, text_copy(name), width};
    return (FeatureReader){read_stored, close_stored, array};
}

static Status count_zero_rows(const FeatureReader *reader, int64_t width, int64_t first,
                              int64_t count, int64_t *zero_rows) {
    float *row = NEW_ARRAY(float, width);
    Status status = STATUS_OK;
    *zero_rows = 0;
    for (int64_t i = 0; i < count && status == STATUS_OK; i++) {
        status = reader->read(reader->state, first + i, 1, row);
        int64_t column = 0;
        while (status == STATUS_OK && column < width && row[column] == 0)
            column++;
        *zero_rows += column == width;
    }
    free(row);
    return status;
}

/* Where writing stopped within a contiguous array, the rest reads as zeros. halograph's own arrays
 * are chunked. */
static Status check_last_rows(const FeatureReader *reader, int64_t nodes) {
    enum { FEWEST_ROWS = 8, MOST_ROWS = 32 };
    const StoredArray *array = reader->state;
    int64_t rows = min_i64(MOST_ROWS, nodes / 4), at_start = 0, at_end = 0;
    bool is_contiguous = false;
    TRY(h5_is_contiguous(array->file, array->name, &is_contiguous));
    if (!is_contiguous || rows < FEWEST_ROWS || array->width < 2)
        return STATUS_OK;
    TRY(count_zero_rows(reader, array->width, 0, rows, &at_start));
    TRY(count_zero_rows(reader, array->width, nodes - rows, rows, &at_end));
    if (at_end < rows || 2 * at_start > rows)
        return STATUS_OK;
    return FAIL_INPUT(
        "%s: '%s' ends in %" PRId64 " or more rows of zeros, so it was likely written "
        "only in part; write all its rows, or if the zeros are meant, create it with chunks=True",
        h5_path(array->file), array->name, rows);
}

static Status open_type(Dataset *dataset, int32_t type, const char *name) {
    Schema *schema = &dataset->schema;
    H5Shape shape;
    TRY(h5_describe(dataset->file, name, NULL, &shape));
    if (shape.rank != 2 || shape.dims[0] != schema->type_nodes[type] || shape.dims[1] < 1 ||
        shape.dims[1] > DATASET_MAX_FEATURES)
        return FAIL_INPUT("%s: %s must have a row for each of the %s nodes of that type, and 1 to "
                          "%s columns",
                          h5_path(dataset->file), name, text_count(schema->type_nodes[type]).text,
                          text_count(DATASET_MAX_FEATURES).text);
    schema->type_features[type] = narrow_i32(shape.dims[1]);
    dataset->features_by_type[type] = open_stored(dataset->file, name, shape.dims[1]);
    return check_last_rows(&dataset->features_by_type[type], shape.dims[0]);
}

static Status open_by_type(Dataset *dataset) {
    const Schema *schema = &dataset->schema;
    const char *path = h5_path(dataset->file);
    if (schema->features > 0)
        return FAIL_INPUT("%s has both x and " FEATURES_BY_TYPE "; delete one of them", path);
    int64_t unclaimed = 0;
    TRY(h5_count_members(dataset->file, FEATURES_BY_TYPE, &unclaimed));
    dataset->features_by_type = NEW_ZEROED(FeatureReader, schema->node_types);
    Status status = STATUS_OK;
    for (int32_t type = 0; type < schema->node_types && status == STATUS_OK; type++) {
        char *name = schema_type_array(schema, type);
        if (h5_has_array(dataset->file, name)) {
            status = open_type(dataset, type, name);
            unclaimed--;
        }
        free(name);
    }
    if (status == STATUS_OK && unclaimed > 0)
        return FAIL_INPUT("%s: " FEATURES_BY_TYPE " has an array that is named for no node type; "
                          "write node_type, and use the names in node_type_names",
                          path);
    return status;
}

Status dataset_features_open(Dataset *dataset) {
    Schema *schema = &dataset->schema;
    if (h5_has_array(dataset->file, FEATURES_BY_TYPE))
        return open_by_type(dataset);
    for (int32_t type = 0; type < schema->node_types; type++)
        schema->type_features[type] = schema->features;
    if (schema->features == 0)
        return STATUS_OK;
    dataset->features = open_stored(dataset->file, "x", schema->features);
    /* In a typed graph, zeros are usual for a type without features. */
    return schema->node_types > 0 ? STATUS_OK : check_last_rows(&dataset->features, dataset->nodes);
}

static void close_readers(FeatureReader *readers, int32_t count) {
    for (int32_t i = 0; readers && i < count; i++)
        if (readers[i].close)
            readers[i].close(readers[i].state);
}

void dataset_features_close(Dataset *dataset) {
    close_readers(&dataset->features, 1);
    close_readers(dataset->features_by_type, dataset->schema.node_types);
    free(dataset->features_by_type);
    dataset->features = (FeatureReader){0};
    dataset->features_by_type = NULL;
}

/* One reader out of those of the types */

typedef struct {
    FeatureReader *readers; /* [types] */
    int64_t *nodes;         /* [types] */
    int32_t types, width;
} United;

static Status read_united(void *state, int64_t first, int64_t count, float *rows) {
    const United *united = state;
    int64_t start = 0;
    for (int32_t type = 0; type < united->types; start += united->nodes[type++]) {
        int64_t from = max_i64(first, start);
        int64_t end = min_i64(first + count, start + united->nodes[type]);
        const FeatureReader *reader = &united->readers[type];
        if (from < end)
            TRY(reader->read(reader->state, from - start, end - from,
                             rows + (from - first) * united->width));
    }
    return STATUS_OK;
}

static void close_united(void *state) {
    United *united = state;
    close_readers(united->readers, united->types);
    free(united->readers);
    free(united->nodes);
    free(united);
}

void dataset_features_unite(Dataset *dataset) {
    Schema *schema = &dataset->schema;
    if (!schema_has_features_by_type(schema))
        return;
    for (int32_t type = 1; type < schema->node_types; type++)
        if (schema->type_features[type] != schema->type_features[0])
            return;
    schema->features = schema->type_features[0];
    United *united = NEW_ARRAY(United, 1);
    *united = (United){dataset->features_by_type,
                       memory_copy(schema->type_nodes, schema->node_types, sizeof(int64_t)),
                       schema->node_types, schema->features};
    dataset->features_by_type = NULL;
    dataset->features = (FeatureReader){read_united, close_united, united};
}
