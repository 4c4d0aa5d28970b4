#include "data/schema.h"

#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"

static const char *const LABEL_KINDS[] = {
    [LABELS_NONE] = "none", [LABELS_SINGLE] = "single", [LABELS_MULTI] = "multi"};
static const char NODE_ID[] = "node_id";

const char *split_name(Split split) {
    static const char *const NAMES[SPLIT_COUNT] = {"none", "train", "val", "test"};
    REQUIRE(split < SPLIT_COUNT);
    return NAMES[split];
}

static Status write_names(H5File *file, const char *array, const StringList *names, int64_t count) {
    if (names->count == 0)
        return STATUS_OK;
    REQUIRE(names->count == count);
    return h5_write_strings(file, array, names);
}

static Status read_names(H5File *file, const char *array, int64_t count, StringList *names) {
    if (!h5_has_array(file, array))
        return STATUS_OK;
    TRY(h5_expect(file, array, H5_VECTOR(count)));
    return h5_read_strings(file, array, names);
}

Status schema_write(H5File *file, const Schema *schema) {
    TRY(h5_set_integer(file, "features", schema->features));
    TRY(h5_set_integer(file, "classes", schema->classes));
    TRY(h5_set_text(file, "labels", LABEL_KINDS[schema->labels]));
    TRY(h5_set_integer(file, "mirrored", schema->mirrored));
    TRY(write_names(file, "feature_names", &schema->feature_names, schema->features));
    return write_names(file, "class_names", &schema->class_names, schema->classes);
}

static Status read_label_kind(H5File *file, LabelKind *labels) {
    char *text = NULL;
    TRY(h5_get_text(file, "labels", &text));
    int kind = 0;
    while (kind < COUNT_OF(LABEL_KINDS) && strcmp(text, LABEL_KINDS[kind]) != 0)
        kind++;
    Status status = STATUS_OK;
    if (kind < COUNT_OF(LABEL_KINDS))
        *labels = (LabelKind)kind;
    else
        status = FAIL_INPUT("%s: the attribute 'labels' is '%s', but must be none, single or multi",
                            h5_path(file), text);
    free(text);
    return status;
}

static Status read_fields(H5File *file, Schema *schema) {
    int64_t features = 0, classes = 0, mirrored = 0;
    TRY(read_label_kind(file, &schema->labels));
    bool labelled = schema->labels != LABELS_NONE;
    TRY(h5_get_integer(file, "features", 0, INT32_MAX, &features));
    TRY(h5_get_integer(file, "classes", labelled ? 1 : 0, labelled ? INT32_MAX : 0, &classes));
    TRY(h5_get_integer(file, "mirrored", 0, 1, &mirrored));
    schema->features = narrow_i32(features);
    schema->classes = narrow_i32(classes);
    schema->mirrored = mirrored == 1;
    TRY(read_names(file, "feature_names", features, &schema->feature_names));
    return read_names(file, "class_names", classes, &schema->class_names);
}

Status schema_read(H5File *file, Schema *schema) {
    *schema = (Schema){0};
    Status status = read_fields(file, schema);
    if (status != STATUS_OK)
        schema_free(schema);
    return status;
}

Schema schema_copy(const Schema *schema) {
    Schema copy = *schema;
    copy.feature_names = strings_copy(&schema->feature_names);
    copy.class_names = strings_copy(&schema->class_names);
    return copy;
}

void schema_free(Schema *schema) {
    strings_free(&schema->feature_names);
    strings_free(&schema->class_names);
    *schema = (Schema){0};
}

StringList schema_class_labels(const Schema *schema) {
    StringList labels = strings_copy(&schema->class_names);
    for (int64_t c = labels.count; c < schema->classes; c++) {
        char number[24];
        int length = snprintf(number, sizeof number, "%lld", (long long)c);
        strings_append(&labels, number, (size_t)length);
    }
    return labels;
}

int64_t schema_label_bytes(const Schema *schema) {
    if (schema->labels == LABELS_NONE)
        return 0;
    return schema->labels == LABELS_MULTI ? schema->classes : (int64_t)sizeof(int32_t);
}

Status node_ids_write(H5File *file, const NodeIds *ids, int64_t count) {
    if (ids->numbers)
        return h5_write(file, NODE_ID, H5_I64, H5_VECTOR(count), ids->numbers);
    return write_names(file, NODE_ID, &ids->strings, count);
}

static Status read_ids(H5File *file, int64_t count, NodeIds *ids) {
    H5Type type = H5_I64;
    TRY(h5_expect(file, NODE_ID, H5_VECTOR(count)));
    TRY(h5_describe(file, NODE_ID, &type, NULL));
    if (type == H5_STRING)
        return h5_read_strings(file, NODE_ID, &ids->strings);
    ids->numbers = NEW_ARRAY(int64_t, count);
    return h5_read(file, NODE_ID, H5_I64, H5_VECTOR(count), ids->numbers);
}

Status node_ids_read(H5File *file, int64_t count, NodeIds *ids) {
    *ids = (NodeIds){0};
    Status status = h5_has_array(file, NODE_ID) ? read_ids(file, count, ids) : STATUS_OK;
    if (status != STATUS_OK)
        node_ids_free(ids);
    return status;
}

void node_ids_free(NodeIds *ids) {
    free(ids->numbers);
    strings_free(&ids->strings);
    *ids = (NodeIds){0};
}
