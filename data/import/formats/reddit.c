/* DGL's Reddit: reddit_data.npz, beside a graph with or without self loops. */
#include <string.h>

#include "base/files.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "data/import/matrix/matrix_edges.h"
#include "data/import/matrix/matrix_features.h"
#include "data/import/matrix/matrix_labels.h"

typedef enum { DATA, GRAPH, LOOP_GRAPH, FILE_COUNT } File;

static const char *const NAMES[FILE_COUNT] = {"reddit_data.npz", "reddit_graph.npz",
                                              "reddit_self_loop_graph.npz"};

static bool folder_has(const char *folder, File file) {
    return folder_holds(folder, NAMES[file]);
}

static bool has_any(const char *folder) {
    return folder_has(folder, DATA) || folder_has(folder, GRAPH) || folder_has(folder, LOOP_GRAPH);
}

static bool is_named(const char *path, File file) {
    const char *slash = strrchr(path, '/');
    return strcmp(slash ? slash + 1 : path, NAMES[file]) == 0;
}

/* The folder that `path` stands for, or NULL: it may be one of the files, their folder, or the
 * folder above raw/, where PyG keeps them. The caller frees the result. */
static char *find_folder(const char *path) {
    if (!path_is_folder(path)) {
        /* A lone file of such a name may be anybody's graph. */
        char *folder = path_parent(path);
        bool is_ours = is_named(path, DATA) || is_named(path, GRAPH) || is_named(path, LOOP_GRAPH);
        if (is_ours && folder_has(folder, DATA) &&
            (folder_has(folder, GRAPH) || folder_has(folder, LOOP_GRAPH)))
            return folder;
        free(folder);
        return NULL;
    }
    char *folder = has_any(path) ? text_copy(path) : path_join(path, "raw");
    if (has_any(folder))
        return folder;
    free(folder);
    return NULL;
}

static bool is_reddit(const char *path) {
    char *folder = find_folder(path);
    bool found = folder != NULL;
    free(folder);
    return found;
}

typedef struct {
    const Matrix *matrix;
    uint8_t *split;
} NodeTypes;

static Status take_node_types(void *context, const MatrixEntries *entries) {
    static const Split SPLITS[] = {SPLIT_NONE, SPLIT_TRAIN, SPLIT_VAL, SPLIT_TEST};
    const NodeTypes *types = context;
    for (int64_t i = 0; i < entries->count; i++) {
        int64_t type = 0;
        if (!matrix_get_integer(entries, i, &type) || type < 0 || type >= COUNT_OF(SPLITS))
            return matrix_fail_value(types->matrix, entries, i,
                                     "but must be 1 for train, 2 for val, 3 for test, or 0");
        types->split[entries->rows[i]] = (uint8_t)SPLITS[type];
    }
    return STATUS_OK;
}

static Status read_split(Matrix *types, Dataset *dataset) {
    const MatrixInfo *info = matrix_info(types);
    if (info->columns != 1 || info->sparse)
        return matrix_fail_shape(types, "(nodes,)");
    dataset->nodes = info->rows;
    if (info->rows < 1 || info->rows > MAX_NODES)
        return matrix_fail_shape(types, "(nodes,), with 1 to 2^31 - 1 nodes");
    dataset->split = NEW_ZEROED(uint8_t, dataset->nodes);
    return matrix_visit(types, take_node_types, &(NodeTypes){types, dataset->split});
}

static Status read_data(Npz *npz, Import *import) {
    Matrix *types = NULL;
    TRY(matrix_open_member(npz, "node_types", &types));
    Status status = read_split(types, import->dataset);
    matrix_close(types);
    TRY(status);
    TRY(matrix_labels_read_member(npz, "label", "node_types", import->dataset));
    return matrix_features_import_member(npz, "feature", "node_types", import);
}

static Status read_files(const char *data_path, const char *graph_path, Import *import) {
    if (!path_exists(data_path) || !path_exists(graph_path))
        return FAIL_INPUT("%s is missing; unpack all of the download",
                          path_exists(data_path) ? graph_path : data_path);
    Npz *npz = NULL;
    TRY(npz_open(data_path, &npz));
    Status status = read_data(npz, import);
    npz_close(npz);
    TRY(status);
    MatrixEdges edges = {.layout = EDGES_ADJACENCY_PATTERN,
                         .nodes = import->dataset->nodes,
                         .nodes_from = data_path};
    TRY(matrix_open(graph_path, &edges.matrix));
    status = matrix_edges_import(&edges, import);
    matrix_close(edges.matrix);
    return status;
}

static Status read_reddit(const char *path, Import *import) {
    char *folder = find_folder(path);
    if (!folder)
        return FAIL_INPUT("%s changed while it was being read; try again", path);
    bool has_loops = folder_has(folder, LOOP_GRAPH);
    bool takes_loops = is_named(path, LOOP_GRAPH) ||
                       (has_loops && !folder_has(folder, GRAPH) && !is_named(path, GRAPH));
    if (has_loops && !takes_loops && !is_named(path, GRAPH))
        log_notice("took %s; for the graph with self loops, name %s as the source", NAMES[GRAPH],
                   NAMES[LOOP_GRAPH]);
    char *data_path = path_join(folder, NAMES[DATA]);
    char *graph_path = path_join(folder, NAMES[takes_loops ? LOOP_GRAPH : GRAPH]);
    Status status = read_files(data_path, graph_path, import);
    free(graph_path);
    free(data_path);
    free(folder);
    return status;
}

const ImportFormat REDDIT_FORMAT = {.detect = is_reddit, .read = read_reddit};
