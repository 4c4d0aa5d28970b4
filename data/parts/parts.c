/* A partition set as a whole: closing it, and opening and checking its parts. */
#include "data/parts/parts.h"

#include <inttypes.h>
#include <string.h>

#include "base/files.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "data/dataset/dataset_features.h"
#include "data/parts/parts_private.h"
#include "data/sparse_file.h"

Status parts_with_remedy(Status status) {
    if (status == STATUS_BAD_INPUT)
        error_set_remedy(
            "restore the whole partition set, or make it anew with 'halograph partition'");
    return status;
}

void parts_close(PartSet *set) {
    free(set->reach);
    free(set->path);
    free(set->first_node);
    free(set->counts);
    free(set->type_edges);
    free(set->part_type_nodes);
    free(set->feature_entries);
    schema_free(&set->schema);
    *set = (PartSet){0};
}

bool parts_have_split(const PartSet *set) {
    for (int32_t part = 0; part < set->parts; part++)
        if (set->counts[part].split_nodes[SPLIT_NONE] < set->counts[part].nodes)
            return true;
    return false;
}

int64_t parts_feature_entries(const PartSet *set, int32_t first_part, int32_t end_part,
                              int32_t type) {
    if (!set->feature_entries)
        return -1;
    int64_t types = max_i64(1, set->schema.node_types), entries = 0;
    for (int64_t at = first_part * types; at < end_part * types; at++)
        if (type == EVERY_TYPE || at % types == type)
            entries += set->feature_entries[at];
    return entries;
}

static Status check_membership(const Part *part) {
    char *fingerprint = NULL;
    TRY(h5_get_text(part->file, "set_fingerprint", &fingerprint));
    bool belongs = strcmp(fingerprint, part->set->set_fingerprint.text) == 0;
    free(fingerprint);
    if (!belongs)
        return FAIL_INPUT("%s comes from a different partition set than the %s beside it",
                          part->path, MANIFEST_NAME);
    int64_t index = 0;
    TRY(h5_get_integer(part->file, "part", 0, MAX_PARTS, &index));
    if (index != part->index)
        return FAIL_INPUT("%s holds part %" PRId64 ", not part %d: files were renamed or swapped",
                          part->path, index, part->index);
    return STATUS_OK;
}

Status parts_for_each(const PartSet *set, int32_t first_part, int32_t end_part, PartAction *action,
                      void *context) {
    REQUIRE(0 <= first_part && first_part <= end_part && end_part <= set->parts);
    Status status = STATUS_OK;
    for (int32_t index = first_part; index < end_part && status == STATUS_OK; index++) {
        char *path = parts_file_path(set->path, index);
        Part part = {.path = path,
                     .set = set,
                     .index = index,
                     .first_node = set->first_node[index],
                     .nodes = set->counts[index].nodes,
                     .edges = set->counts[index].edges};
        status = path_exists(path) ? h5_open(path, &PART_FILE_FORMAT, &part.file)
                                   : FAIL_INPUT("%s is missing", path);
        part.feature_file = set->feature_file ? set->feature_file : part.file;
        if (status == STATUS_OK)
            status = check_membership(&part);
        if (status == STATUS_OK)
            status = action(&part, context);
        h5_close(part.file);
        free(path);
    }
    return parts_with_remedy(status);
}

Status part_check_shapes(const Part *part, void *context) {
    (void)context;
    const PartSet *set = part->set;
    TRY(h5_expect(part->file, "dataset_index", H5_VECTOR(part->nodes)));
    if (set->format == PART_FORMAT_CSR)
        TRY(h5_expect(part->file, "sources", H5_VECTOR(part->edges)));
    else
        TRY(h5_expect(part->file, "edge_index", H5_MATRIX(2, part->edges)));
    if (set->schema.labels != LABELS_NONE)
        TRY(h5_expect(part->file, "y", schema_label_shape(&set->schema, part->nodes)));
    if (set->schema.splits.stored > 0)
        TRY(h5_expect(part->file, SPLITS_ARRAY, H5_MATRIX(set->schema.splits.stored, part->nodes)));
    SparseFile sparse = {part->feature_file, SPARSE_FEATURES, part->nodes,
                         .width = set->schema.features};
    if (set->schema.features == 0)
        return STATUS_OK;
    return h5_has_array(part->feature_file, SPARSE_FEATURES)
               ? sparse_file_open(&sparse)
               : h5_expect(part->feature_file, "x", H5_MATRIX(part->nodes, set->schema.features));
}

Status part_check_edge_attr(const Part *part, void *context) {
    (void)context;
    int64_t width = part->set->schema.edge_features;
    return width > 0 ? h5_expect(part->file, EDGE_ATTR, H5_MATRIX(part->edges, width)) : STATUS_OK;
}

static Status check_file(const Part *part, void *context) {
    TRY(part_check_shapes(part, context));
    return part_check_edge_attr(part, context);
}

Status parts_check_files(const PartSet *set) {
    return parts_for_each(set, 0, set->parts, check_file, NULL);
}
