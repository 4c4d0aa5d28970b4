/* The names and formats of a partition set's files, and its manifest. */
#include <string.h>

#include "base/files.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "data/dataset/dataset_features.h"
#include "data/parts/parts_private.h"

const H5Format MANIFEST_FORMAT = {"manifest", "the manifest of a partition set",
                                  SPARSE_FORMAT_VERSION};
const H5Format PART_FILE_FORMAT = {"part", "a part of a partition set", SPARSE_FORMAT_VERSION};

static const char FEATURE_ENTRIES[] = "feature_entries";

const char *const PART_FORMAT_NAMES[] = {"csr", "coo", NULL};
static const char *const ID_KIND_NAMES[] = {"none", "integers", "strings", NULL};

const PartCountField PART_COUNT_FIELDS[PART_COUNT_FIELD_COUNT] = {
    {"nodes", offsetof(PartCounts, nodes)},
    {"edges", offsetof(PartCounts, edges)},
    {"cut_edges", offsetof(PartCounts, cut_edges)},
    {"halo_nodes", offsetof(PartCounts, halo_nodes)},
    {"train_nodes", offsetof(PartCounts, split_nodes[SPLIT_TRAIN])},
    {"val_nodes", offsetof(PartCounts, split_nodes[SPLIT_VAL])},
    {"test_nodes", offsetof(PartCounts, split_nodes[SPLIT_TEST])},
};

int64_t part_count(const PartCounts *counts, const PartCountField *field) {
    int64_t value;
    memcpy(&value, (const char *)counts + field->offset, sizeof value);
    return value;
}

char *parts_file_path(const char *folder, int32_t part) {
    char *name = text_format("part-%05d.h5", part);
    char *path = path_join(folder, name);
    free(name);
    return path;
}

bool parts_is_file_name(const char *name) {
    if (strcmp(name, MANIFEST_NAME) == 0)
        return true;
    return strncmp(name, "part-", 5) == 0 && strspn(name + 5, "0123456789") == 5 &&
           strcmp(name + 10, ".h5") == 0;
}

static Status write_counts(H5File *file, const PartSet *set) {
    int64_t *values = NEW_ARRAY(int64_t, set->parts);
    Status status = STATUS_OK;
    for (int i = 0; i < PART_COUNT_FIELD_COUNT && status == STATUS_OK; i++) {
        for (int32_t part = 0; part < set->parts; part++)
            values[part] = part_count(&set->counts[part], &PART_COUNT_FIELDS[i]);
        status = h5_write(file, PART_COUNT_FIELDS[i].name, H5_I64, H5_VECTOR(set->parts), values);
    }
    free(values);
    return status;
}

static H5Shape reach_shape(const PartSet *set) {
    return (H5Shape){3, {set->parts, LEVEL_COUNT, REACH_FIELDS}};
}

static H5Shape entries_shape(const PartSet *set) {
    return H5_MATRIX(set->parts, max_i64(1, set->schema.node_types));
}

static Status write_type_counts(H5File *file, const PartSet *set) {
    const Schema *schema = &set->schema;
    if (schema->edge_types > 0)
        TRY(h5_write(file, "type_edges", H5_I64, H5_VECTOR(schema->edge_types), set->type_edges));
    if (schema->node_types == 0)
        return STATUS_OK;
    return h5_write(file, "part_type_nodes", H5_I64, H5_MATRIX(set->parts, schema->node_types),
                    set->part_type_nodes);
}

static Status write_content(H5File *file, const PartSet *set) {
    TRY(schema_write(file, &set->schema));
    TRY(write_type_counts(file, set));
    TRY(h5_set_integer(file, "parts", set->parts));
    TRY(h5_set_integer(file, "total_nodes", set->nodes));
    TRY(h5_set_integer(file, "total_edges", set->edges));
    TRY(h5_set_integer(file, "weighted", set->weighted));
    TRY(h5_set_text(file, "edge_format", PART_FORMAT_NAMES[set->format]));
    TRY(h5_set_text(file, "id_kind", ID_KIND_NAMES[set->id_kind]));
    TRY(h5_set_text(file, "data_fingerprint", set->data_fingerprint.text));
    TRY(h5_set_text(file, "set_fingerprint", set->set_fingerprint.text));
    if (splits_count(&set->schema.splits) > 1)
        TRY(h5_set_text(file, "splits_fingerprint", set->splits_fingerprint.text));
    if (set->reach) {
        TRY(h5_set_integer(file, "symmetric", set->symmetric));
        TRY(h5_write(file, "reach", H5_I64, reach_shape(set), set->reach));
    }
    TRY(h5_write(file, FEATURE_ENTRIES, H5_I64, entries_shape(set), set->feature_entries));
    return write_counts(file, set);
}

Status manifest_write(const PartSet *set, int version) {
    H5Format format = MANIFEST_FORMAT;
    format.version = version;
    char *path = path_join(set->path, MANIFEST_NAME);
    H5File *file = NULL;
    Status status = h5_create(path, &format, &file);
    free(path);
    return status == STATUS_OK ? h5_finish(file, write_content(file, set)) : status;
}

static Status read_choice(H5File *file, const char *name, const char *const *choices, int *choice) {
    char *text = NULL;
    TRY(h5_get_text(file, name, &text));
    for (*choice = 0; choices[*choice] && strcmp(choices[*choice], text) != 0;)
        ++*choice;
    Status status = STATUS_OK;
    if (!choices[*choice])
        status = FAIL_INPUT("%s: '%s' has the unknown value '%.40s'", h5_path(file), name, text);
    free(text);
    return status;
}

static Status read_fingerprint(H5File *file, const char *name, Fingerprint *fingerprint) {
    char *text = NULL;
    TRY(h5_get_text(file, name, &text));
    size_t digits = sizeof fingerprint->text - 1;
    bool valid = strlen(text) == digits && strspn(text, "0123456789abcdef") == digits;
    if (valid)
        memcpy(fingerprint->text, text, digits + 1);
    free(text);
    return valid ? STATUS_OK : FAIL_INPUT("%s: '%s' is no fingerprint", h5_path(file), name);
}

static Status read_counts(H5File *file, PartSet *set) {
    set->counts = NEW_ZEROED(PartCounts, set->parts);
    int64_t *values = NEW_ARRAY(int64_t, set->parts);
    Status status = STATUS_OK;
    for (int i = 0; i < PART_COUNT_FIELD_COUNT && status == STATUS_OK; i++) {
        const PartCountField *field = &PART_COUNT_FIELDS[i];
        status = h5_read(file, field->name, H5_I64, H5_VECTOR(set->parts), values);
        for (int32_t part = 0; part < set->parts && status == STATUS_OK; part++) {
            memcpy((char *)&set->counts[part] + field->offset, &values[part], sizeof values[part]);
            if (values[part] < 0 || values[part] > max_i64(set->nodes, set->edges))
                status =
                    FAIL_INPUT("%s: '%s' is %s for part %d, which is out of range", h5_path(file),
                               field->name, text_count(values[part]).text, part);
        }
    }
    free(values);
    return status;
}

/* Whether `count` values, `step` apart, are the shares of `total`. */
static bool add_up_to(const int64_t *values, int64_t count, int64_t step, int64_t total) {
    for (int64_t i = 0; i < count; i++) {
        if (values[i * step] < 0 || values[i * step] > total)
            return false;
        total -= values[i * step];
    }
    return total == 0;
}

static Status read_type_counts(H5File *file, PartSet *set) {
    int32_t relations = set->schema.edge_types, types = set->schema.node_types;
    bool sound = true;
    if (relations > 0) {
        set->type_edges = NEW_ARRAY(int64_t, relations);
        TRY(h5_read(file, "type_edges", H5_I64, H5_VECTOR(relations), set->type_edges));
        sound = add_up_to(set->type_edges, relations, 1, set->edges);
    }
    if (types > 0) {
        H5Shape shape = H5_MATRIX(set->parts, types);
        TRY(h5_expect(file, "part_type_nodes", shape));
        set->part_type_nodes = NEW_ARRAY(int64_t, (int64_t)set->parts * types);
        TRY(h5_read(file, "part_type_nodes", H5_I64, shape, set->part_type_nodes));
        sound = sound && add_up_to(set->schema.type_nodes, types, 1, set->nodes);
    }
    for (int32_t type = 0; type < types && sound; type++)
        sound =
            add_up_to(set->part_type_nodes + type, set->parts, types, set->schema.type_nodes[type]);
    return sound ? STATUS_OK : FAIL_INPUT("%s: the counts by type do not add up", h5_path(file));
}

static Status read_feature_entries(H5File *file, PartSet *set) {
    if (!h5_has_array(file, FEATURE_ENTRIES))
        return STATUS_OK;
    H5Shape shape = entries_shape(set);
    int64_t types = shape.dims[1];
    set->feature_entries = NEW_ARRAY(int64_t, set->parts * types);
    TRY(h5_read(file, FEATURE_ENTRIES, H5_I64, shape, set->feature_entries));
    for (int64_t at = 0; at < set->parts * types; at++) {
        const Schema *schema = &set->schema;
        int64_t most = schema->node_types > 0
                           ? set->part_type_nodes[at] * schema->type_features[at % types]
                           : set->counts[at].nodes * schema->features;
        if (set->feature_entries[at] < 0 || set->feature_entries[at] > most)
            return FAIL_INPUT("%s: '%s' is %s for part %d, which is out of range", h5_path(file),
                              FEATURE_ENTRIES, text_count(set->feature_entries[at]).text,
                              (int)(at / types));
    }
    return STATUS_OK;
}

/* No two edges are equal in source, target and type. */
static int64_t most_edges(const PartSet *set, int64_t targets) {
    int64_t most = 0;
    return __builtin_mul_overflow(targets * set->nodes, max_i64(1, set->schema.edge_types), &most)
               ? INT64_MAX
               : most;
}

/* Checks the counts against each other, and derives those that are not stored. */
static Status complete_counts(const char *path, PartSet *set) {
    set->first_node = NEW_ZEROED(int64_t, set->parts + 1);
    int64_t edges = 0;
    for (int32_t part = 0; part < set->parts; part++) {
        PartCounts *counts = &set->counts[part];
        int64_t unused = counts->nodes;
        for (int split = SPLIT_TRAIN; split < SPLIT_COUNT && unused >= 0; split++)
            unused -= counts->split_nodes[split];
        counts->split_nodes[SPLIT_NONE] = unused;
        if (unused < 0 || counts->nodes > set->nodes - set->first_node[part] ||
            counts->edges > set->edges - edges || counts->edges > most_edges(set, counts->nodes) ||
            counts->cut_edges > counts->edges || counts->halo_nodes > counts->cut_edges)
            return FAIL_INPUT("%s: the counts of part %d are impossible", path, part);
        set->first_node[part + 1] = set->first_node[part] + counts->nodes;
        edges += counts->edges;
    }
    if (set->first_node[set->parts] != set->nodes || edges != set->edges)
        return FAIL_INPUT("%s: the parts' counts do not add up to %s nodes and %s edges", path,
                          text_count(set->nodes).text, text_count(set->edges).text);
    return STATUS_OK;
}

static Status read_content(H5File *file, PartSet *set) {
    int64_t parts = 0, weighted = 0;
    int format = 0, id_kind = 0;
    TRY(schema_read(file, &set->schema));
    TRY(h5_get_integer(file, "parts", 1, MAX_PARTS, &parts));
    TRY(h5_get_integer(file, "total_nodes", 0, MAX_NODES, &set->nodes));
    TRY(h5_get_integer(file, "total_edges", 0, most_edges(set, set->nodes), &set->edges));
    TRY(h5_get_integer(file, "weighted", 0, 1, &weighted));
    TRY(read_choice(file, "edge_format", PART_FORMAT_NAMES, &format));
    TRY(read_choice(file, "id_kind", ID_KIND_NAMES, &id_kind));
    TRY(read_fingerprint(file, "data_fingerprint", &set->data_fingerprint));
    TRY(read_fingerprint(file, "set_fingerprint", &set->set_fingerprint));
    if (splits_count(&set->schema.splits) > 1)
        TRY(read_fingerprint(file, "splits_fingerprint", &set->splits_fingerprint));
    set->parts = narrow_i32(parts);
    set->weighted = weighted != 0;
    set->format = (PartFormat)format;
    set->id_kind = (IdKind)id_kind;
    TRY(read_counts(file, set));
    TRY(read_type_counts(file, set));
    TRY(complete_counts(h5_path(file), set));
    return read_feature_entries(file, set);
}

static bool reach_is_possible(const PartSet *set, int32_t part, int level) {
    const Reach *reach = &set->reach[part];
    const PartCounts *counts = &set->counts[part];
    const int64_t *own = reach->at[level];
    const int64_t listed[] = {counts->nodes, counts->edges, own[REACH_LOOPS], counts->cut_edges,
                              counts->halo_nodes};
    int wider = (level + 1) % REACH_HOPS == 0 || level == LEVEL_ALL ? LEVEL_ALL : level + 1;
    for (int field = 0; field < REACH_FIELDS; field++)
        if (own[field] < 0 || own[field] > reach->at[wider][field] ||
            own[field] > max_i64(set->nodes, set->edges))
            return false;
    return own[REACH_LOOPS] <= min_i64(own[REACH_NODES], own[REACH_EDGES]) &&
           (level < LEVEL_ALL || memcmp(own, listed, sizeof listed) == 0);
}

static Status read_reach(H5File *file, PartSet *set) {
    if (!h5_has_array(file, "reach"))
        return STATUS_OK;
    int64_t symmetric = 0;
    TRY(h5_get_integer(file, "symmetric", 0, 1, &symmetric));
    set->symmetric = symmetric != 0;
    set->reach = NEW_ARRAY(Reach, set->parts);
    TRY(h5_read(file, "reach", H5_I64, reach_shape(set), set->reach));
    for (int32_t part = 0; part < set->parts; part++)
        for (int level = 0; level < LEVEL_COUNT; level++)
            if (!reach_is_possible(set, part, level))
                return FAIL_INPUT("%s: 'reach' has impossible counts for part %d", h5_path(file),
                                  part);
    return STATUS_OK;
}

static Status read_with(Status (*read)(H5File *file, PartSet *set), PartSet *set) {
    char *path = path_join(set->path, MANIFEST_NAME);
    H5File *file = NULL;
    Status status = path_exists(path) ? h5_open(path, &MANIFEST_FORMAT, &file)
                                      : FAIL_INPUT("%s is missing", path);
    if (status == STATUS_OK)
        status = read(file, set);
    h5_close(file);
    free(path);
    return parts_with_remedy(status);
}

Status parts_open(const char *path, PartSet *set) {
    *set = (PartSet){0};
    if (!path_is_folder(path))
        return FAIL_INPUT("%s is not a folder; give the folder that 'halograph partition' wrote",
                          path);
    set->path = text_copy(path);
    Status status = read_with(read_content, set);
    if (status != STATUS_OK)
        parts_close(set);
    return status;
}

Status parts_read_reach(PartSet *set) {
    return read_with(read_reach, set);
}
