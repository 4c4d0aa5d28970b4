/* GraphSAGE's PPI and Reddit. PREFIX-G.json has the graph and the split, and the maps beside it
 * give each node's row of features and its labels by its id. */
#include <inttypes.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/progress.h"
#include "data/import/formats/json_nodes.h"
#include "data/import/formats/node_link.h"
#include "data/import/formats/source_files.h"
#include "data/import/matrix/matrix_features.h"
#include "data/import/rows/table.h"
#include "data/import/streams/scratch.h"

enum { GRAPH, ID_MAP, CLASS_MAP, FEATURES };

static const SourceLayout LAYOUT = {.name = "GraphSAGE",
                                    .files = {[GRAPH] = {"-G.json", .telling = true},
                                              [ID_MAP] = {"-id_map.json", .telling = true},
                                              [CLASS_MAP] = {"-class_map.json", .telling = true},
                                              [FEATURES] = {"-feats.npy", .optional = true}}};

/* Nodes and edges */

/* Gives each position its node. They keep their order, unless their ids are 0..N-1. */
static Status number_nodes(const char *path, const NodeLinkGraph *graph, Node *node_of,
                           Dataset *dataset) {
    IdTable kept = {0};
    for (int64_t position = 0; position < graph->ids.count; position++)
        node_of[position] = graph->splits[position] == SPLIT_NONE
                                ? DROPPED_NODE
                                : id_table_add(&kept, id_table_at(&graph->ids, position));
    dataset->nodes = kept.count;
    dataset->split = NEW_ARRAY(uint8_t, kept.count);
    bool is_range = id_table_is_range(&kept);
    if (kept.texts.count > 0)
        id_table_to_strings(&kept, &dataset->ids.strings);
    else if (!is_range)
        dataset->ids.numbers = NEW_ARRAY(int64_t, kept.count);
    id_table_free(&kept);
    for (int64_t position = 0; position < graph->ids.count; position++) {
        if (node_of[position] == DROPPED_NODE)
            continue;
        int64_t number = id_table_at(&graph->ids, position).number;
        if (is_range)
            node_of[position] = (Node)number;
        if (dataset->ids.numbers)
            dataset->ids.numbers[node_of[position]] = number;
        dataset->split[node_of[position]] = graph->splits[position];
    }
    if (dataset->nodes == 0)
        return FAIL_INPUT("%s: no node has \"val\" and \"test\"; give each both, true or false",
                          path);
    return STATUS_OK;
}

static Status build_edges(const char *path, NodeLinkGraph *graph, const Node *node_of,
                          Import *import) {
    EdgeList *links = &graph->links;
    int64_t kept = 0;
    for (int64_t link = 0; link < links->count; link++) {
        links->sources[kept] = node_of[links->sources[link]];
        links->targets[kept] = node_of[links->targets[link]];
        kept += links->sources[kept] != DROPPED_NODE && links->targets[kept] != DROPPED_NODE;
    }
    if (import->dataset->nodes < graph->ids.count)
        log_notice("%s: dropped %s nodes that lack \"val\" or \"test\", as GraphSAGE does, and "
                   "their %s links",
                   path, text_count(graph->ids.count - import->dataset->nodes).text,
                   text_count(links->count - kept).text);
    links->count = kept;
    import->stores_edges_once = true;
    EdgeStream stream = edge_list_stream(links, path);
    return edges_build(&stream, import->dataset, &import->merged_edges);
}

/* Features in another order than the nodes */

typedef struct {
    Scratch *scratch;
    int64_t row_bytes;
} Reordered;

static Status read_reordered(void *state, int64_t first, int64_t count, float *rows) {
    const Reordered *features = state;
    return scratch_read(features->scratch, first * features->row_bytes, rows,
                        count * features->row_bytes);
}

static void close_reordered(void *state) {
    Reordered *features = state;
    scratch_close(features->scratch);
    free(features);
}

typedef struct {
    const NodeKeys *keys;
    int64_t rows;
    Node *node_of_row; /* [rows] DROPPED_NODE where the row is no node's */
    bool *has_row;     /* [nodes] */
} RowMap;

static Status reorder_features(const RowMap *map, Import *import) {
    Dataset *dataset = import->dataset;
    FeatureReader stored = dataset->features;
    Reordered *features = NEW_ZEROED(Reordered, 1);
    features->row_bytes = dataset->schema.features * (int64_t)sizeof(float);
    dataset->features = (FeatureReader){read_reordered, close_reordered, .state = features};
    float *values = NEW_ARRAY(float, dataset->schema.features);
    Status status = scratch_open(import->scratch_folder, &features->scratch);
    progress_begin("Ordering features", map->rows);
    for (int64_t row = 0; row < map->rows && status == STATUS_OK; row++) {
        status = stored.read(stored.state, row, 1, values);
        if (status == STATUS_OK && map->node_of_row[row] != DROPPED_NODE)
            status = scratch_write(features->scratch, map->node_of_row[row] * features->row_bytes,
                                   values, features->row_bytes);
        progress_update(row + 1, NULL);
    }
    progress_end();
    free(values);
    stored.close(stored.state);
    return status;
}

static Status read_row_of_node(JsonFile *file, void *state) {
    const RowMap *map = state;
    Node node = 0;
    TRY(json_file_node(file, map->keys, &node));
    if (node == DROPPED_NODE)
        return json_file_skip(file);
    if (map->has_row[node])
        return FAIL_TOKEN(file, "is listed twice; give each node one row");
    map->has_row[node] = true;
    int64_t row = 0;
    TRY(json_file_next(file));
    TRY(json_file_index(file, map->rows, "a row of the features", &row));
    if (map->node_of_row[row] != DROPPED_NODE)
        return FAIL_TOKEN(file, "is the row of two nodes; give each node one of its own");
    map->node_of_row[row] = node;
    return STATUS_OK;
}

static Status place_rows(const char *path, RowMap *map, Import *import) {
    for (int64_t row = 0; row < map->rows; row++)
        map->node_of_row[row] = DROPPED_NODE;
    TRY(json_file_read(path, "each node's row of the features", read_row_of_node, map));
    const NodeKeys *keys = map->keys;
    for (int64_t position = 0; position < keys->ids->count; position++) {
        if (keys->node_of[position] == DROPPED_NODE || map->has_row[keys->node_of[position]])
            continue;
        Id id = id_table_at(keys->ids, position);
        return id.text ? FAIL_INPUT("%s lacks the node '%s'; each needs its row of the features",
                                    path, table_excerpt(id.text).text)
                       : FAIL_INPUT("%s lacks the node %" PRId64 "; each needs its row of the "
                                    "features",
                                    path, id.number);
    }
    for (int64_t row = 0; row < map->rows; row++)
        if (map->node_of_row[row] != row)
            return reorder_features(map, import);
    return STATUS_OK;
}

static Status read_features(const SourcePaths *paths, const NodeKeys *keys, Import *import) {
    Dataset *dataset = import->dataset;
    Matrix *matrix = NULL;
    TRY(matrix_open(paths->of[FEATURES], &matrix));
    int64_t rows = matrix_info(matrix)->rows;
    int64_t columns = matrix_info(matrix)->columns;
    TRY(matrix_features_open(matrix, import, &dataset->features));
    dataset->schema.features = narrow_i32(columns);
    if (columns == 0)
        return STATUS_OK;
    RowMap map = {keys, rows, NEW_ARRAY(Node, rows), NEW_ZEROED(bool, dataset->nodes)};
    Status status = place_rows(paths->of[ID_MAP], &map, import);
    free(map.node_of_row);
    free(map.has_row);
    return status;
}

static Status read_nodes(const SourcePaths *paths, NodeLinkGraph *graph, Node *node_of,
                         Import *import) {
    const char *path = paths->of[GRAPH];
    if (!node_link_settle(graph))
        log_notice("%s: links were read as positions in \"nodes\", as GraphSAGE defines them",
                   path);
    TRY(number_nodes(path, graph, node_of, import->dataset));
    TRY(build_edges(path, graph, node_of, import));
    edge_list_free(&graph->links);
    NodeKeys keys = {import->dataset->nodes, &graph->ids, node_of};
    TRY(class_map_read(paths->of[CLASS_MAP], &keys, import));
    return paths->of[FEATURES] ? read_features(paths, &keys, import) : STATUS_OK;
}

static Status read_files(const SourcePaths *paths, Import *import) {
    NodeLinkGraph graph;
    Status status = node_link_read(paths->of[GRAPH], &graph);
    Node *node_of = NEW_ARRAY(Node, graph.ids.count);
    if (status == STATUS_OK)
        status = read_nodes(paths, &graph, node_of, import);
    free(node_of);
    node_link_free(&graph);
    return status;
}

const ImportFormat GRAPHSAGE_FORMAT = {.layout = &LAYOUT, .read_files = read_files};
