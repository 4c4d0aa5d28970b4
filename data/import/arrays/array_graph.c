/* The format, with the names of PyTorch Geometric or of heterophilous-graphs, and untyped edges. */
#include "data/import/arrays/array_graph.h"

#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "data/dataset/edge_features.h"
#include "data/import/steps/edge_attr.h"
#include "data/import/streams/sniff.h"

static const ArrayLayout PYG = {.keys = {"x", "y", "train_mask", "val_mask", "test_mask",
                                         "num_nodes", "train_idx", "val_idx", "test_idx"},
                                .edges_key = "edge_index",
                                .edges = EDGES_IN_COLUMNS,
                                .mask_axis = 0};
static const ArrayLayout HETEROPHILOUS = {.keys = {"node_features", "node_labels", "train_masks",
                                                   "val_masks", "test_masks", "num_nodes",
                                                   "train_idx", "val_idx", "test_idx"},
                                          .edges_key = "edges",
                                          .edges = EDGES_IN_ROWS,
                                          .mask_axis = 1,
                                          .stores_edges_once = true};

char *array_graph_find(ArrayGraph *graph, const char *prefix, const char *const *names) {
    for (; *names; names++) {
        char *key = text_format("%s%s", prefix, *names);
        if (matrix_is_member(graph->npz, key)) {
            strings_append(&graph->used, key, strlen(key));
            return key;
        }
        free(key);
    }
    return NULL;
}

Status array_graph_open(ArrayGraph *graph, const char *prefix, const char *const *names,
                        Matrix **matrix) {
    *matrix = NULL;
    char *key = array_graph_find(graph, prefix, names);
    Status status = key ? matrix_open_member(graph->npz, key, matrix) : STATUS_OK;
    free(key);
    return status;
}

Status array_edge_features_open(ArrayGraph *graph, const char *prefix, const Matrix *edges,
                                const Import *import, EdgeFeatures *features) {
    *features = (EdgeFeatures){0};
    char *key = array_graph_find(graph, prefix, (const char *const[]){EDGE_ATTR, NULL});
    bool is_read = key && edge_attr_is_wanted(import->options);
    if (key && !is_read)
        free(array_graph_find(graph, prefix, (const char *const[]){EDGE_FEATURE_NAMES, NULL}));
    Status status =
        is_read ? array_names_read(graph, prefix, EDGE_FEATURE_NAMES, &features->names) : STATUS_OK;
    if (is_read && status == STATUS_OK)
        status = matrix_edge_features_open(graph->npz, key, matrix_info(edges)->entries / 2, import,
                                           features);
    free(key);
    return status;
}

Status array_graph_open_weights(ArrayGraph *graph, const char *prefix, Matrix **weights) {
    static const char *const NAMES[] = {"edge_weight", "edge_weights", "weight", "weights", NULL};
    return array_graph_open(graph, prefix, NAMES, weights);
}

static Status refuse_without_edges(const Npz *npz) {
    char *names = npz_list_others(npz, NULL, 0);
    error_record("%s has no array edge_index (it holds %s); import reads PyG's names: "
                 "edge_index, x, y, train_mask, val_mask, test_mask and edge_weight; those "
                 "of heterophilous-graphs: edges, node_features, node_labels, train_masks, "
                 "val_masks and test_masks; and those of gnn-benchmark. A single matrix goes "
                 "after --edges, --features or --labels",
                 npz_path(npz), *names ? names : "nothing");
    free(names);
    return STATUS_BAD_INPUT;
}

static Status count_relations(const Matrix *types, Dataset *dataset) {
    Schema *schema = &dataset->schema;
    int64_t largest = 0, names = schema->edge_type_names.count;
    for (int64_t edge = 0; edge < dataset->edges; edge++)
        largest = max_i64(largest, dataset->edge_types[edge]);
    if (names > MAX_TYPES || (names > 0 && largest >= names))
        return FAIL_INPUT("%s goes up to %lld, but has %s names; name each number from 0 on, and "
                          "at most 65,535",
                          matrix_info(types)->name, (long long)largest, text_count(names).text);
    schema->edge_types = narrow_i32(max_i64(largest + 1, names));
    return STATUS_OK;
}

static Status read_untyped(ArrayGraph *graph, ArrayNodes *nodes, MatrixEdges *edges,
                           Import *import) {
    const char *path = npz_path(graph->npz), *edges_key = graph->layout->edges_key;
    Schema *schema = &import->dataset->schema;
    if (!npz_has(graph->npz, edges_key))
        return refuse_without_edges(graph->npz);
    strings_append(&graph->used, edges_key, strlen(edges_key));
    TRY(matrix_open_member(graph->npz, edges_key, &edges->matrix));
    TRY(array_graph_open_weights(graph, "", &edges->weights));
    TRY(array_graph_open(graph, "", (const char *const[]){"edge_type", NULL}, &edges->types));
    TRY(array_names_read(graph, "", "edge_type_names", &schema->edge_type_names));
    if (!edges->types && schema->edge_type_names.count > 0)
        return FAIL_INPUT(
            "%s names relations, but has no edge_type; add it, or leave the names out", path);
    TRY(array_nodes_open(graph, "", true, nodes));
    if (nodes->count_from && nodes->count < 1)
        return FAIL_INPUT("%s: %s gives 0 nodes, but a graph needs 1 to %s", path,
                          nodes->count_from, text_count(MAX_NODES).text);
    edges->nodes = nodes->count;
    edges->nodes_from = nodes->count_from;
    TRY(matrix_edges_settle(edges));
    nodes->count = edges->nodes;
    if (!nodes->count_from)
        nodes->count_from = text_copy(edges->nodes_from);
    TRY(array_nodes_read(nodes, import));
    import->stores_edges_once = graph->layout->stores_edges_once;
    EdgeFeatures features;
    edges->features = &features;
    Status status = array_edge_features_open(graph, "", edges->matrix, import, &features);
    if (status == STATUS_OK)
        status = matrix_edges_import(edges, import);
    edges->features = NULL;
    edge_features_close(&features);
    TRY(status);
    return edges->types ? count_relations(edges->types, import->dataset) : STATUS_OK;
}

static const ArrayLayout *find_layout(const Npz *npz) {
    const char *const *keys = HETEROPHILOUS.keys;
    bool is_heterophilous = !npz_has(npz, PYG.edges_key) && npz_has(npz, HETEROPHILOUS.edges_key) &&
                            (npz_has(npz, keys[ARRAY_X]) || npz_has(npz, keys[ARRAY_Y]));
    return is_heterophilous ? &HETEROPHILOUS : &PYG;
}

static void notice_others(const ArrayGraph *graph) {
    const char **keys = NEW_ARRAY(const char *, graph->used.count);
    for (int64_t i = 0; i < graph->used.count; i++)
        keys[i] = strings_at(&graph->used, i);
    npz_notice_others(graph->npz, keys, (int)graph->used.count);
    free((void *)keys);
}

static Status read_graph(const char *path, Import *import) {
    ArrayGraph graph = {0};
    TRY(npz_open(path, &graph.npz));
    graph.layout = find_layout(graph.npz);
    ArrayNodes nodes = {0};
    MatrixEdges edges = {.layout = graph.layout->edges};
    Status status = array_types_are_there(graph.npz) ? array_types_read(&graph, import)
                                                     : read_untyped(&graph, &nodes, &edges, import);
    if (status == STATUS_OK)
        notice_others(&graph);
    matrix_close(edges.matrix);
    matrix_close(edges.weights);
    matrix_close(edges.types);
    array_nodes_close(&nodes);
    strings_free(&graph.used);
    npz_close(graph.npz);
    return status;
}

static bool is_zip(const char *path) {
    return sniff_file(path).kind == FILE_ZIP;
}

const ImportFormat NPZ_GRAPH_FORMAT = {.detect = is_zip, .read = read_graph};
