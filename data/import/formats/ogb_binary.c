/* An OGB folder in binary form, as papers100M: raw/data.npz, raw/node-label.npz and split/. */
#include "base/files.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "data/dataset/edge_features.h"
#include "data/import/formats/ogb.h"
#include "data/import/matrix/matrix_edges.h"
#include "data/import/matrix/matrix_features.h"
#include "data/import/matrix/matrix_labels.h"
#include "data/import/steps/edge_attr.h"

static const char DATA[] = "raw/data.npz", LABELS[] = "raw/node-label.npz";

typedef enum { EDGE_INDEX, NODE_COUNTS, EDGE_COUNTS, FEATURES, EDGE_FEATURES, KEY_COUNT } Key;

static const char *const KEYS[KEY_COUNT] = {"edge_index", "num_nodes_list", "num_edges_list",
                                            "node_feat", "edge_feat"};

static bool is_above_raw(const char *path) {
    return folder_holds(path, DATA) || folder_holds(path, LABELS);
}

static bool is_ogb_binary(const char *path) {
    return is_above_raw(path) ||
           (folder_holds(path, "node-label.npz") && folder_holds(path, "../raw/node-label.npz"));
}

static Status read_count(Npz *npz, Key key, int64_t *count) {
    Matrix *counts = NULL;
    TRY(matrix_open_member(npz, KEYS[key], &counts));
    int64_t graphs = matrix_info(counts)->entries;
    Status status = graphs > 1 ? FAIL_INPUT("%s holds %s graphs, but import reads datasets of one "
                                            "graph with labels on its nodes, as OGB's ogbn-*",
                                            npz_path(npz), text_count(graphs).text)
                               : matrix_read_count(counts, count);
    matrix_close(counts);
    return status;
}

static Status check_sizes(Npz *npz, int64_t nodes, MatrixEdges *edges) {
    int64_t count = 0;
    TRY(read_count(npz, EDGE_COUNTS, &count));
    const MatrixInfo *info = matrix_info(edges->matrix);
    if (count != info->entries / 2)
        return FAIL_INPUT("%s has %s edges, but %s gives %s; download the dataset again",
                          info->name, text_count(info->entries / 2).text, KEYS[EDGE_COUNTS],
                          text_count(count).text);
    if (nodes == 0)
        return FAIL_INPUT("%s: %s gives no nodes; download the dataset again", npz_path(npz),
                          KEYS[NODE_COUNTS]);
    return matrix_edges_settle(edges);
}

static Status read_labels(const char *folder, const Import *import) {
    if (!folder_holds(folder, LABELS))
        return STATUS_OK;
    Npz *npz = NULL;
    TRY(npz_open_in(folder, LABELS, &npz));
    Status status = matrix_labels_read_member(npz, "node_label", KEYS[NODE_COUNTS], import->options,
                                              import->dataset);
    npz_close(npz);
    return status;
}

/* The edges take longest, so all else is checked first. */
static Status read_graph(const char *folder, Npz *npz, MatrixEdges *edges, Import *import) {
    TRY(read_count(npz, NODE_COUNTS, &edges->nodes));
    TRY(matrix_open_member(npz, KEYS[EDGE_INDEX], &edges->matrix));
    TRY(check_sizes(npz, edges->nodes, edges));
    npz_notice_others(npz, KEYS, KEY_COUNT);
    import->dataset->nodes = edges->nodes;
    if (npz_has(npz, KEYS[FEATURES]))
        TRY(matrix_features_import_member(npz, KEYS[FEATURES], edges->nodes_from, import));
    TRY(read_labels(folder, import));
    if (!import->dataset->labels && import->dataset->schema.features == 0 &&
        edges->nodes > matrix_info(edges->matrix)->entries + MATRIX_MAX_UNSEEN_ROWS)
        return FAIL_INPUT(
            "%s: %s gives %s nodes, nearly all without an edge, a feature or a label; "
            "download the dataset again",
            npz_path(npz), KEYS[NODE_COUNTS], text_count(edges->nodes).text);
    TRY(ogb_read_split(folder, import));
    EdgeFeatures features = {0};
    Status status = STATUS_OK;
    if (npz_has(npz, KEYS[EDGE_FEATURES]) && edge_attr_is_wanted(import->options))
        status = matrix_edge_features_open(
            npz, KEYS[EDGE_FEATURES], matrix_info(edges->matrix)->entries / 2, import, &features);
    edges->features = &features;
    if (status == STATUS_OK)
        status = matrix_edges_import(edges, import);
    edges->features = NULL;
    edge_features_close(&features);
    return status;
}

static Status read_ogb_binary(const char *path, Import *import) {
    char *folder = is_above_raw(path) ? text_copy(path) : path_join(path, "..");
    MatrixEdges edges = {.layout = EDGES_IN_COLUMNS, .nodes_from = KEYS[NODE_COUNTS]};
    Npz *npz = NULL;
    Status status = npz_open_in(folder, DATA, &npz);
    if (status == STATUS_OK)
        status = read_graph(folder, npz, &edges, import);
    matrix_close(edges.matrix);
    npz_close(npz);
    free(folder);
    return status;
}

const ImportFormat OGB_BINARY_FORMAT = {.detect = is_ogb_binary, .read = read_ogb_binary};
