#include "data/schema.h"

#include <math.h>
#include <string.h>

#include "base/floats.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "data/id_table.h"

static const char NODE_ID[] = "node_id", FILLS[] = "feature_fills", ONE_HOT[] = "one_hot_stems";
static const char INDICATORS[] = "feature_indicators";
static const char NAMES_BY_TYPE[] = "feature_names_by_type", DROPPED[] = "dropped_relations";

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

/* The caller frees it. */
static char *type_names_array(const Schema *schema, int32_t type) {
    return text_format("%s/%s", NAMES_BY_TYPE, strings_at(&schema->node_type_names, type));
}

static Status write_type_feature_names(H5File *file, const Schema *schema) {
    for (int32_t type = 0; type < schema->node_types && schema->type_feature_names; type++) {
        const StringList *names = &schema->type_feature_names[type];
        if (names->count > 0 && !h5_has_array(file, NAMES_BY_TYPE))
            TRY(h5_create_group(file, NAMES_BY_TYPE));
        char *array = type_names_array(schema, type);
        Status status = write_names(file, array, names, schema->type_features[type]);
        free(array);
        TRY(status);
    }
    return STATUS_OK;
}

Status schema_read_type_feature_names(H5File *file, Schema *schema) {
    if (!h5_has_array(file, NAMES_BY_TYPE))
        return STATUS_OK;
    if (schema->features > 0)
        return FAIL_INPUT("%s: %s goes with " FEATURES_BY_TYPE ", and feature_names with x; store "
                          "the features and their names in the same way",
                          h5_path(file), NAMES_BY_TYPE);
    int64_t unclaimed = 0;
    TRY(h5_count_members(file, NAMES_BY_TYPE, &unclaimed));
    schema->type_feature_names = NEW_ZEROED(StringList, schema->node_types);
    for (int32_t type = 0; type < schema->node_types; type++) {
        char *array = type_names_array(schema, type);
        bool present = h5_has_array(file, array);
        StringList *names = &schema->type_feature_names[type];
        Status status = present ? h5_read_strings(file, array, names) : STATUS_OK;
        if (present && status == STATUS_OK && names->count != schema->type_features[type])
            status =
                FAIL_INPUT("%s: %s has %s names, but that type has %s features; mend or delete it",
                           h5_path(file), array, text_count(names->count).text,
                           text_count(schema->type_features[type]).text);
        free(array);
        TRY(status);
        unclaimed -= present;
    }
    if (unclaimed == 0)
        return STATUS_OK;
    return FAIL_INPUT("%s: %s has an array that is named for no node type; use the names in "
                      "node_type_names",
                      h5_path(file), NAMES_BY_TYPE);
}

int64_t schema_fill_start(const Schema *schema, int32_t type) {
    int64_t start = 0;
    for (int32_t earlier = 0; earlier < type; earlier++)
        start += schema->type_features[earlier];
    return start;
}

int64_t schema_fill_count(const Schema *schema) {
    return schema->node_types > 0 ? schema_fill_start(schema, schema->node_types)
                                  : schema->features;
}

static Status read_indicators(H5File *file, Schema *schema) {
    if (!h5_has_array(file, INDICATORS))
        return STATUS_OK;
    H5Shape shape = H5_VECTOR(schema_fill_count(schema));
    TRY(h5_expect(file, INDICATORS, shape));
    schema->indicators = NEW_ARRAY(int32_t, shape.dims[0]);
    TRY(h5_read(file, INDICATORS, H5_I32, shape, schema->indicators));
    for (int32_t type = 0; type < max_i64(1, schema->node_types); type++) {
        TypeFeatures all = schema_type_features(schema, type);
        int32_t given = type_features_given(all).count;
        for (int32_t i = 0; i < all.count; i++)
            if (all.indicators[i] < -1 || all.indicators[i] >= (i < given ? all.count : 0))
                return FAIL_INPUT("%s: %s holds %d, which is no feature after those with missing "
                                  "values; mend or delete it",
                                  h5_path(file), INDICATORS, all.indicators[i]);
    }
    return STATUS_OK;
}

Status schema_read_fills(H5File *file, Schema *schema) {
    if (!h5_has_array(file, FILLS))
        return STATUS_OK;
    int64_t count = schema_fill_count(schema);
    TRY(h5_describe(file, FILLS, NULL, NULL));
    if (h5_expect(file, FILLS, H5_VECTOR(count)) != STATUS_OK)
        return FAIL_INPUT("%s: %s must have a value for each of the %s features; mend or delete it",
                          h5_path(file), FILLS, text_count(count).text);
    schema->fills = NEW_ARRAY(float, count);
    TRY(h5_read(file, FILLS, H5_F32, H5_VECTOR(count), schema->fills));
    for (int64_t i = 0; i < count; i++)
        if (!isfinite(schema->fills[i]))
            return FAIL_INPUT("%s: %s[%lld] is not finite; mend or delete it", h5_path(file), FILLS,
                              (long long)i);
    return read_indicators(file, schema);
}

/* An untyped file has none of this. */
static Status write_types(H5File *file, const Schema *schema) {
    if (schema->edge_types > 0) {
        TRY(h5_set_integer(file, "edge_types", schema->edge_types));
        TRY(h5_set_integer(file, "reversed", schema->reversed));
        TRY(write_names(file, "edge_type_names", &schema->edge_type_names, schema->edge_types));
    }
    if (schema->node_types == 0)
        return STATUS_OK;
    H5Shape shape = H5_VECTOR(schema->node_types);
    TRY(h5_set_integer(file, "node_types", schema->node_types));
    TRY(h5_write(file, "type_features", H5_I32, shape, schema->type_features));
    TRY(h5_write(file, "type_nodes", H5_I64, shape, schema->type_nodes));
    TRY(write_type_feature_names(file, schema));
    return write_names(file, "node_type_names", &schema->node_type_names, schema->node_types);
}

/* An absent one is false. */
static Status write_flag(H5File *file, const char *name, bool value) {
    return value ? h5_set_integer(file, name, 1) : STATUS_OK;
}

Status schema_write(H5File *file, const Schema *schema) {
    TRY(h5_set_integer(file, "features", schema->features));
    TRY(h5_set_integer(file, "classes", schema->classes));
    TRY(h5_set_text(file, "labels", schema_label_format(schema)->name));
    TRY(h5_set_integer(file, "mirrored", schema->mirrored));
    TRY(write_flag(file, "directed", schema->directed));
    TRY(write_flag(file, "was_symmetric", schema->was_symmetric));
    TRY(write_flag(file, "loops_dropped", schema->loops_dropped));
    if (schema->dropped_relations.count > 0)
        TRY(h5_write_strings(file, DROPPED, &schema->dropped_relations));
    if (schema->table_form)
        TRY(h5_set_text(file, "table_form", schema->table_form));
    if (schema->graph_ids)
        TRY(h5_set_integer(file, "graph_ids", schema->graph_ids));
    TRY(splits_write(file, &schema->splits));
    TRY(write_types(file, schema));
    if (schema->edge_features > 0)
        TRY(h5_set_integer(file, "edge_features", schema->edge_features));
    TRY(write_names(file, EDGE_FEATURE_NAMES, &schema->edge_feature_names, schema->edge_features));
    TRY(write_flag(file, "holds_edge_means", schema->holds_edge_means));
    if (schema->fills)
        TRY(h5_write(file, FILLS, H5_F32, H5_VECTOR(schema_fill_count(schema)), schema->fills));
    if (schema->indicators)
        TRY(h5_write(file, INDICATORS, H5_I32, H5_VECTOR(schema_fill_count(schema)),
                     schema->indicators));
    if (schema->one_hot)
        TRY(h5_write(file, ONE_HOT, H5_I32, H5_VECTOR(schema_fill_count(schema)), schema->one_hot));
    TRY(write_names(file, "feature_names", &schema->feature_names, schema->features));
    return write_names(file, "class_names", &schema->class_names, schema->classes);
}

static Status read_label_kind(H5File *file, LabelKind *labels) {
    char *text = NULL;
    TRY(h5_get_text(file, "labels", &text));
    int kind = 0;
    while (kind < LABEL_KIND_COUNT && strcmp(text, LABEL_FORMATS[kind].name) != 0)
        kind++;
    Status status = STATUS_OK;
    if (kind < LABEL_KIND_COUNT)
        *labels = (LabelKind)kind;
    else
        status = FAIL_INPUT(
            "%s: the attribute 'labels' is '%s', but must be none, single, multi or regression",
            h5_path(file), text);
    free(text);
    return status;
}

static Status read_optional(H5File *file, const char *name, int64_t high, int32_t *value) {
    int64_t found = 0;
    if (h5_has_attribute(file, name))
        TRY(h5_get_integer(file, name, 0, high, &found));
    *value = narrow_i32(found);
    return STATUS_OK;
}

static Status read_flag(H5File *file, const char *name, bool *value) {
    int32_t found = 0;
    TRY(read_optional(file, name, 1, &found));
    *value = found == 1;
    return STATUS_OK;
}

Status schema_read_without_types(H5File *file, Schema *schema) {
    *schema = (Schema){0};
    int64_t features = 0, classes = 0, mirrored = 0;
    TRY(read_label_kind(file, &schema->labels));
    bool labelled = schema->labels != LABELS_NONE;
    TRY(h5_get_integer(file, "features", 0, INT32_MAX, &features));
    TRY(h5_get_integer(file, "classes", labelled ? 1 : 0, labelled ? INT32_MAX : 0, &classes));
    TRY(h5_get_integer(file, "mirrored", 0, 1, &mirrored));
    schema->features = narrow_i32(features);
    schema->classes = narrow_i32(classes);
    schema->mirrored = mirrored == 1;
    TRY(read_flag(file, "directed", &schema->directed));
    TRY(read_flag(file, "was_symmetric", &schema->was_symmetric));
    TRY(read_flag(file, "loops_dropped", &schema->loops_dropped));
    TRY(read_flag(file, "holds_edge_means", &schema->holds_edge_means));
    TRY(read_optional(file, "graph_ids", GRAPH_IDS_ALL, &schema->graph_ids));
    TRY(splits_read(file, &schema->splits));
    if (h5_has_array(file, DROPPED))
        TRY(h5_read_strings(file, DROPPED, &schema->dropped_relations));
    if (h5_has_attribute(file, "table_form"))
        TRY(h5_get_text(file, "table_form", &schema->table_form));
    TRY(read_names(file, "feature_names", features, &schema->feature_names));
    return read_names(file, "class_names", classes, &schema->class_names);
}

static Status read_node_types(H5File *file, Schema *schema) {
    H5Shape shape = H5_VECTOR(schema->node_types);
    schema->type_features = NEW_ARRAY(int32_t, schema->node_types);
    schema->type_nodes = NEW_ARRAY(int64_t, schema->node_types);
    TRY(h5_read(file, "type_features", H5_I32, shape, schema->type_features));
    TRY(h5_read(file, "type_nodes", H5_I64, shape, schema->type_nodes));
    for (int32_t type = 0; type < schema->node_types; type++) {
        int32_t width = schema->type_features[type];
        if (width < 0 || (schema->features > 0 && width != schema->features) ||
            schema->type_nodes[type] < 0 || schema->type_nodes[type] > MAX_NODES)
            return FAIL_INPUT("%s: the sizes of node type %d are impossible", h5_path(file), type);
    }
    TRY(h5_expect(file, "node_type_names", shape));
    return h5_read_strings(file, "node_type_names", &schema->node_type_names);
}

static Status read_one_hot(H5File *file, Schema *schema) {
    if (!h5_has_array(file, ONE_HOT))
        return STATUS_OK;
    H5Shape shape = H5_VECTOR(schema_fill_count(schema));
    TRY(h5_expect(file, ONE_HOT, shape));
    schema->one_hot = NEW_ARRAY(int32_t, shape.dims[0]);
    return h5_read(file, ONE_HOT, H5_I32, shape, schema->one_hot);
}

static Status read_edge_features(H5File *file, Schema *schema) {
    TRY(read_optional(file, "edge_features", MAX_EDGE_FEATURES, &schema->edge_features));
    if (schema->edge_features == 0)
        return STATUS_OK;
    TRY(h5_expect(file, EDGE_FEATURE_NAMES, H5_VECTOR(schema->edge_features)));
    return h5_read_strings(file, EDGE_FEATURE_NAMES, &schema->edge_feature_names);
}

static Status read_whole(H5File *file, Schema *schema) {
    TRY(schema_read_without_types(file, schema));
    TRY(read_optional(file, "edge_types", MAX_TYPES, &schema->edge_types));
    TRY(read_optional(file, "node_types", MAX_TYPES, &schema->node_types));
    TRY(read_flag(file, "reversed", &schema->reversed));
    TRY(read_names(file, "edge_type_names", schema->edge_types, &schema->edge_type_names));
    if (schema->node_types > 0)
        TRY(read_node_types(file, schema));
    TRY(schema_check_type_names(schema, h5_path(file)));
    TRY(schema_read_type_feature_names(file, schema));
    TRY(read_one_hot(file, schema));
    TRY(read_edge_features(file, schema));
    return schema_read_fills(file, schema);
}

Status schema_read(H5File *file, Schema *schema) {
    Status status = read_whole(file, schema);
    if (status != STATUS_OK)
        schema_free(schema);
    return status;
}

Schema schema_copy(const Schema *schema) {
    Schema copy = *schema;
    copy.feature_names = strings_copy(&schema->feature_names);
    copy.class_names = strings_copy(&schema->class_names);
    copy.edge_type_names = strings_copy(&schema->edge_type_names);
    copy.edge_feature_names = strings_copy(&schema->edge_feature_names);
    copy.dropped_relations = strings_copy(&schema->dropped_relations);
    copy.node_type_names = strings_copy(&schema->node_type_names);
    if (schema->node_types > 0) {
        copy.type_features = memory_copy(schema->type_features, copy.node_types, sizeof(int32_t));
        copy.type_nodes = memory_copy(schema->type_nodes, copy.node_types, sizeof(int64_t));
    }
    if (schema->type_feature_names) {
        copy.type_feature_names = NEW_ARRAY(StringList, copy.node_types);
        for (int32_t type = 0; type < copy.node_types; type++)
            copy.type_feature_names[type] = strings_copy(&schema->type_feature_names[type]);
    }
    if (schema->fills)
        copy.fills = memory_copy(schema->fills, schema_fill_count(schema), sizeof(float));
    if (schema->indicators)
        copy.indicators =
            memory_copy(schema->indicators, schema_fill_count(schema), sizeof(int32_t));
    if (schema->one_hot)
        copy.one_hot = memory_copy(schema->one_hot, schema_fill_count(schema), sizeof(int32_t));
    if (schema->table_form)
        copy.table_form = text_copy(schema->table_form);
    return copy;
}

void schema_free(Schema *schema) {
    strings_free(&schema->feature_names);
    strings_free(&schema->class_names);
    strings_free(&schema->edge_type_names);
    strings_free(&schema->edge_feature_names);
    strings_free(&schema->dropped_relations);
    strings_free(&schema->node_type_names);
    for (int32_t type = 0; type < schema->node_types && schema->type_feature_names; type++)
        strings_free(&schema->type_feature_names[type]);
    free(schema->type_feature_names);
    free(schema->type_features);
    free(schema->type_nodes);
    free(schema->fills);
    free(schema->indicators);
    free(schema->one_hot);
    free(schema->table_form);
    *schema = (Schema){0};
}

StringList names_or_numbers(const StringList *names, int32_t count) {
    StringList all = strings_copy(names);
    for (int64_t number = all.count; number < count; number++) {
        ShortText digits;
        const char *text = id_text((Id){.number = number}, &digits);
        strings_append(&all, text, strlen(text));
    }
    return all;
}

StringList schema_class_labels(const Schema *schema) {
    return names_or_numbers(&schema->class_names, schema->classes);
}

bool schema_has_features_by_type(const Schema *schema) {
    for (int32_t type = 0; type < schema->node_types && schema->features == 0; type++)
        if (schema->type_features[type] > 0)
            return true;
    return false;
}

int64_t schema_feature_values(const Schema *schema, int64_t nodes) {
    int64_t values = nodes * schema->features;
    for (int32_t type = 0; type < schema->node_types && schema->features == 0; type++)
        values += schema->type_nodes[type] * schema->type_features[type];
    return values;
}

char *schema_type_array(const Schema *schema, int32_t type) {
    return text_format(FEATURES_BY_TYPE "/%s", strings_at(&schema->node_type_names, type));
}

const StringList *schema_feature_names(const Schema *schema, int32_t type) {
    return schema->type_feature_names ? &schema->type_feature_names[type] : &schema->feature_names;
}

TypeFeatures schema_type_features(const Schema *schema, int32_t type) {
    int64_t start = schema_fill_start(schema, type);
    return (TypeFeatures){schema->node_types > 0 ? schema->type_features[type] : schema->features,
                          schema_feature_names(schema, type),
                          schema->fills ? schema->fills + start : NULL,
                          schema->indicators ? schema->indicators + start : NULL};
}

TypeFeatures type_features_given(TypeFeatures features) {
    for (int32_t i = 0; features.indicators && i < features.count; i++)
        if (features.indicators[i] >= 0 && features.indicators[i] < features.count)
            features.count = features.indicators[i];
    return features;
}

bool type_features_agree(TypeFeatures one, TypeFeatures other) {
    bool agree = one.count == other.count;
    for (int32_t i = 0; agree && i < one.count; i++)
        agree = strcmp(strings_at(one.names, i), strings_at(other.names, i)) == 0;
    return agree;
}

void schema_take_fills(TypeFeatures trained, TypeFeatures data, float *fills) {
    trained = type_features_given(trained);
    data = type_features_given(data);
    /* A name that comes again is refused later, unless all names are in their places. */
    if (data.names->count == 0 || trained.names->count == 0 || type_features_agree(trained, data)) {
        if (data.count == trained.count)
            memcpy(fills, trained.fills, (size_t)data.count * sizeof *fills);
        return;
    }
    IdTable known = {0};
    float *fill_of = NEW_ARRAY(float, trained.count);
    for (int32_t i = 0; i < trained.count; i++)
        fill_of[id_table_add(&known, (Id){.text = strings_at(trained.names, i)})] =
            trained.fills[i];
    for (int32_t i = 0; i < data.count; i++) {
        int32_t name = id_table_find(&known, (Id){.text = strings_at(data.names, i)});
        if (name != ID_ABSENT)
            fills[i] = fill_of[name];
    }
    free(fill_of);
    id_table_free(&known);
}

int32_t type_names_find(const StringList *names, const char *name) {
    for (int32_t type = 0; type < names->count; type++)
        if (strcmp(strings_at(names, type), name) == 0)
            return type;
    return -1;
}

bool type_name_is_valid(const char *name) {
    return *name && !strchr(name, '/') && strcmp(name, ".") != 0 && strcmp(name, "..") != 0;
}

static Status check_distinct(const StringList *names, const char *path, const char *kind) {
    IdTable seen = {0};
    int64_t type = 0;
    while (type < names->count &&
           id_table_add(&seen, (Id){.text = strings_at(names, type)}) == type)
        type++;
    id_table_free(&seen);
    if (type == names->count)
        return STATUS_OK;
    return FAIL_INPUT("%s: two %s types are named '%.80s'; give each a name of its own", path, kind,
                      strings_at(names, type));
}

Status schema_check_type_names(const Schema *schema, const char *path) {
    const StringList *names = &schema->node_type_names;
    for (int64_t type = 0; type < names->count; type++)
        if (!type_name_is_valid(strings_at(names, type)))
            return FAIL_INPUT("%s: '%.80s' cannot name a node type; use a word without a slash",
                              path, strings_at(names, type));
    TRY(check_distinct(names, path, "node"));
    return check_distinct(&schema->edge_type_names, path, "edge");
}

Status edge_attr_read(H5File *file, int64_t first, H5Shape shape, float *rows) {
    int64_t width = shape.dims[1], count = shape.dims[0] * width;
    if (count > 0)
        TRY(h5_read_box(file, EDGE_ATTR, H5_F32, (H5Box){{first, 0}, shape}, rows));
    for (int64_t at = floats_find_not_finite(rows, count); at < count; at++)
        if (isinf(rows[at]))
            return FAIL_INPUT("%s: " EDGE_ATTR "[%lld, %lld] is %g, but must be finite, or NaN for "
                              "a missing value",
                              h5_path(file), (long long)(first + at / width),
                              (long long)(at % width), (double)rows[at]);
    return STATUS_OK;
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
