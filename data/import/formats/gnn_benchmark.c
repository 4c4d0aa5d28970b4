/* The .npz of gnn-benchmark, and its variants in ppnp, NOCD and GraphData. */
#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "data/id_table.h"
#include "data/import/formats/source_files.h"
#include "data/import/matrix/matrix_edges.h"
#include "data/import/matrix/matrix_features.h"
#include "data/import/matrix/matrix_labels.h"
#include "data/import/streams/sniff.h"

/* The keys that one part may have, ending with NULL. */
static const char *const EDGE_KEYS[] = {"adj", "adj_matrix", NULL};
static const char *const FEATURE_KEYS[] = {"attr", "attr_matrix", "node_attr", NULL};
static const char *const LABEL_KEYS[] = {"labels", "node_label", NULL};

/* The first that is present, or NULL. */
static const char *find_key(Npz *npz, const char *const *keys) {
    while (*keys && !matrix_is_member(npz, *keys))
        keys++;
    return *keys;
}

static void notice_others(Npz *npz) {
    const StringList *names = npz_names(npz);
    const char **known = NEW_ARRAY(const char *, names->count + 6);
    const char *used[] = {find_key(npz, EDGE_KEYS),
                          find_key(npz, FEATURE_KEYS),
                          find_key(npz, LABEL_KEYS),
                          "node_names",
                          "attr_names",
                          "class_names"};
    int count = 0;
    for (int i = 0; i < COUNT_OF(used); i++)
        if (used[i])
            known[count++] = used[i];
    /* The variants store None for each part that they lack. */
    enum { MOST_PARTS = 64 };
    for (int64_t i = 0; i < min_i64(names->count, MOST_PARTS); i++)
        if (!matrix_is_member(npz, strings_at(names, i)))
            known[count++] = strings_at(names, i);
    npz_notice_others(npz, known, count);
    free((void *)known);
}

/* Names are a courtesy, so those that cannot be used only get a notice. `names` stays empty then.
 */
static Status read_names(Npz *npz, const char *key, int64_t fewest, int64_t most,
                         StringList *names) {
    if (!matrix_is_member(npz, key))
        return STATUS_OK;
    NpyArray *array = NULL;
    TRY(npz_open_array(npz, key, &array));
    const NpyHeader *header = npy_array_header(array);
    Status status = STATUS_OK;
    if (!npy_array_has_strings(array) || header->rank != 1)
        log_notice("%s is no vector of strings, and is left out", npy_array_name(array));
    else if (header->elements < fewest || header->elements > most)
        log_notice("%s has %s names where %s are needed, and is left out", npy_array_name(array),
                   text_count(header->elements).text, text_count(fewest).text);
    else
        status = npy_array_read_strings(array, names);
    npy_array_close(array);
    return status;
}

static bool are_distinct(const StringList *names) {
    IdTable table = {0};
    for (int64_t i = 0; i < names->count && table.count == i; i++)
        id_table_add(&table, (Id){.text = strings_at(names, i)});
    bool distinct = table.count == names->count;
    id_table_free(&table);
    return distinct;
}

static Status read_all_names(Npz *npz, Dataset *dataset) {
    Schema *schema = &dataset->schema;
    TRY(read_names(npz, "node_names", dataset->nodes, dataset->nodes, &dataset->ids.strings));
    if (!are_distinct(&dataset->ids.strings)) {
        log_notice("%s: node_names repeats a name, so nodes keep their numbers", npz_path(npz));
        strings_free(&dataset->ids.strings);
    }
    TRY(read_names(npz, "attr_names", schema->features, schema->features, &schema->feature_names));
    /* The last classes may have no node. */
    int64_t most = schema->labels == LABELS_SINGLE ? DATASET_MAX_CLASSES : schema->classes;
    TRY(read_names(npz, "class_names", schema->classes, most, &schema->class_names));
    schema->classes = (int32_t)max_i64(schema->classes, schema->class_names.count);
    return STATUS_OK;
}

static Status read_parts(Npz *npz, Import *import) {
    const char *edge_key = find_key(npz, EDGE_KEYS);
    const char *feature_key = find_key(npz, FEATURE_KEYS);
    const char *label_key = find_key(npz, LABEL_KEYS);
    if (!edge_key)
        return FAIL_INPUT("%s changed while it was being read; try again", npz_path(npz));
    notice_others(npz);
    MatrixEdges edges = {.layout = EDGES_ADJACENCY};
    TRY(matrix_open_member(npz, edge_key, &edges.matrix));
    Status status = matrix_edges_import(&edges, import);
    matrix_close(edges.matrix);
    TRY(status);
    source_drop_self_loops(import);
    if (label_key)
        TRY(matrix_labels_read_member(npz, label_key, edge_key, import->options, import->dataset));
    if (feature_key)
        TRY(matrix_features_import_member(npz, feature_key, edge_key, import));
    return read_all_names(npz, import->dataset);
}

static Status read_benchmark(const char *path, Import *import) {
    Npz *npz = NULL;
    TRY(npz_open(path, &npz));
    Status status = read_parts(npz, import);
    npz_close(npz);
    return status;
}

static bool is_benchmark(const char *path) {
    Npz *npz = NULL;
    bool found = sniff_file(path).kind == FILE_ZIP && npz_open(path, &npz) == STATUS_OK &&
                 !npz_has(npz, "edge_index") && find_key(npz, EDGE_KEYS);
    npz_close(npz);
    return found;
}

const ImportFormat GNN_BENCHMARK_FORMAT = {.detect = is_benchmark, .read = read_benchmark};
