/* DGL's Reddit: reddit_data.npz, beside a graph with or without self loops. */
#include "base/files.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "data/import/formats/source_files.h"
#include "data/import/matrix/matrix_edges.h"
#include "data/import/matrix/matrix_features.h"
#include "data/import/matrix/matrix_labels.h"

enum { DATA, GRAPH, LOOP_GRAPH };

static const SourceLayout LAYOUT = {
    .name = "DGL's Reddit",
    .files = {[DATA] = {"/reddit_data.npz", .telling = true},
              [GRAPH] = {"/reddit_graph.npz", .telling = true, .optional = true},
              [LOOP_GRAPH] = {"/reddit_self_loop_graph.npz", .telling = true, .optional = true}}};

static const char *name_of(int file) {
    return LAYOUT.files[file].ending + 1;
}

/* A lone file of such a name may be anybody's graph. */
static bool is_reddit(const char *path) {
    char *parent = path_parent(path);
    bool is_among_others =
        folder_holds(parent, name_of(DATA)) &&
        (folder_holds(parent, name_of(GRAPH)) || folder_holds(parent, name_of(LOOP_GRAPH)));
    free(parent);
    return (is_among_others || path_is_folder(path)) && source_detect(path, &LAYOUT);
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
    TRY(matrix_labels_read_member(npz, "label", "node_types", import->options, import->dataset));
    return matrix_features_import_member(npz, "feature", "node_types", import);
}

static Status read_files(const SourcePaths *paths, Import *import) {
    const char *data_path = paths->of[DATA], *graph_path = paths->of[GRAPH];
    if (!graph_path || text_ends_with(import->source, name_of(LOOP_GRAPH)))
        graph_path = paths->of[LOOP_GRAPH];
    else if (paths->of[LOOP_GRAPH] && !text_ends_with(import->source, name_of(GRAPH)))
        log_notice("took %s; for the graph with self loops, name %s as the source", name_of(GRAPH),
                   name_of(LOOP_GRAPH));
    if (!graph_path)
        return FAIL_INPUT("%s is missing beside %s; unpack all of the download", name_of(GRAPH),
                          data_path);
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
    return source_read(path, &LAYOUT, read_files, import);
}

const ImportFormat REDDIT_FORMAT = {.detect = is_reddit, .read = read_reddit};
