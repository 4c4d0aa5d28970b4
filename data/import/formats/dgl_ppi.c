/* PPI as DGL and PyG download it: a graph, features and labels for each split, with ids from 0 in
 * each. They are joined into one graph, the train nodes first. No link joins two of the graphs
 * that SPLIT_graph_id.npy tells apart, so that file is not needed. */
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "data/import/formats/node_link.h"
#include "data/import/formats/source_files.h"
#include "data/import/matrix/matrix_features.h"
#include "data/import/matrix/matrix_labels.h"

enum { GRAPH, FEATURES, LABELS, FILES_PER_PIECE };
enum { PIECES = 3 };

static const SourceLayout LAYOUT = {.name = "DGL's PPI",
                                    .files = {{"/train_graph.json", .telling = true},
                                              {.ending = "/train_feats.npy"},
                                              {.ending = "/train_labels.npy"},
                                              {"/valid_graph.json", .telling = true},
                                              {.ending = "/valid_feats.npy"},
                                              {.ending = "/valid_labels.npy"},
                                              {"/test_graph.json", .telling = true},
                                              {.ending = "/test_feats.npy"},
                                              {.ending = "/test_labels.npy"}}};

/* Each piece has its nodes, its features, and its labels until they are joined. */
static Status read_features(void *state, int64_t first, int64_t count, float *rows) {
    const Dataset *pieces = state;
    for (const Dataset *piece = pieces; count > 0; piece++) {
        int64_t taken = min_i64(count, max_i64(0, piece->nodes - first));
        if (taken > 0)
            TRY(piece->features.read(piece->features.state, first, taken, rows));
        rows += taken * piece->schema.features;
        count -= taken;
        first = max_i64(0, first - piece->nodes);
    }
    return STATUS_OK;
}

static void free_pieces(void *state) {
    Dataset *pieces = state;
    for (int i = 0; i < PIECES; i++)
        dataset_free(&pieces[i]);
    free(pieces);
}

/* Here a link's numbers are rows of the arrays, in whichever order the nodes are listed. */
static Status read_links(const char *path, int64_t first_node, Dataset *piece, EdgeList *edges) {
    NodeLinkGraph graph;
    Status status = node_link_read(path, &graph);
    piece->nodes = graph.ids.count;
    if (status == STATUS_OK &&
        (!id_table_is_range(&graph.ids) || first_node + piece->nodes > MAX_NODES))
        status = FAIL_INPUT("%s: the nodes' ids must be 0 to %s, their rows in the arrays", path,
                            text_count(piece->nodes - 1).text);
    for (int64_t link = 0; link < graph.links.count && status == STATUS_OK; link++)
        status = edge_list_add(edges, (Node)(first_node + graph.links.sources[link]),
                               (Node)(first_node + graph.links.targets[link]), 1);
    node_link_free(&graph);
    return status;
}

static Status read_arrays(char *const *paths, const Import *import, Dataset *piece) {
    Matrix *matrix = NULL;
    TRY(matrix_open(paths[LABELS], &matrix));
    Status status = matrix_labels_read(matrix, paths[GRAPH], import->options, piece);
    matrix_close(matrix);
    TRY(status);
    Import into_piece = *import;
    into_piece.dataset = piece;
    TRY(matrix_open(paths[FEATURES], &matrix));
    return matrix_features_import(matrix, paths[GRAPH], &into_piece);
}

static Status append_piece(char *const *paths, Split split, Dataset *piece, Dataset *dataset) {
    Schema *schema = &dataset->schema;
    if (split == SPLIT_TRAIN)
        *schema = schema_copy(&piece->schema);
    int64_t bytes = schema_label_bytes(schema);
    bool features_fit = piece->schema.features == schema->features;
    if (!features_fit || piece->schema.labels != schema->labels ||
        schema_label_bytes(&piece->schema) != bytes)
        return FAIL_INPUT("%s has another number of columns than the same file for train; all "
                          "three splits must be of one dataset",
                          paths[features_fit ? LABELS : FEATURES]);
    schema->classes = (int32_t)max_i64(schema->classes, piece->schema.classes);

    int64_t first = dataset->nodes;
    dataset->nodes += piece->nodes;
    dataset->split = memory_resize(dataset->split, dataset->nodes, 1);
    memset(dataset->split + first, (int)split, (size_t)piece->nodes);
    if (bytes > 0) {
        dataset->labels = memory_resize(dataset->labels, dataset->nodes, (size_t)bytes);
        memcpy((char *)dataset->labels + first * bytes, piece->labels, piece->nodes * bytes);
    }
    free(piece->labels);
    piece->labels = NULL;
    return STATUS_OK;
}

static Status join_pieces(const SourcePaths *paths, EdgeList *edges, Import *import) {
    Dataset *dataset = import->dataset;
    Dataset *pieces = NEW_ZEROED(Dataset, PIECES);
    dataset->features = (FeatureReader){read_features, free_pieces, .state = pieces};
    for (int64_t i = 0; i < PIECES; i++) {
        char *const *files = paths->of + i * FILES_PER_PIECE;
        TRY(read_links(files[GRAPH], dataset->nodes, &pieces[i], edges));
        TRY(read_arrays(files, import, &pieces[i]));
        TRY(append_piece(files, (Split)(SPLIT_TRAIN + i), &pieces[i], dataset));
    }
    import->stores_edges_once = true;
    EdgeStream stream = edge_list_stream(edges, paths->of[GRAPH]);
    TRY(edges_build(&stream, dataset, &import->merged_edges));
    source_drop_self_loops(import);
    return STATUS_OK;
}

static Status read_files(const SourcePaths *paths, Import *import) {
    EdgeList edges = {0};
    Status status = join_pieces(paths, &edges, import);
    edge_list_free(&edges);
    return status;
}

const ImportFormat DGL_PPI_FORMAT = {.layout = &LAYOUT, .read_files = read_files};
