/* The binary form of a typed OGB folder: archives with an array for each type or relation. */
#include <string.h>

#include "base/files.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "data/import/formats/ogb.h"
#include "data/import/matrix/matrix_edges.h"
#include "data/import/matrix/matrix_features.h"
#include "data/import/matrix/matrix_labels.h"
#include "data/import/steps/edge_attr.h"

static const char NODE_COUNTS[] = "num_nodes_dict.npz", FEATURES[] = "node_feat_dict.npz",
                  EDGES[] = "edge_index_dict.npz", EDGE_FEATURES[] = "edge_feat_dict.npz";

typedef struct {
    const char *raw;
    const Import *import;
    TypedGraph *graph;
} Reader;

static Status read_type(const Reader *reader, Npz *npz, const char *key) {
    Matrix *counts = NULL;
    int64_t nodes = 0;
    TRY(matrix_open_member(npz, key, &counts));
    Status status = matrix_read_count(counts, &nodes);
    matrix_close(counts);
    TRY(status);
    return ogb_typed_add_type(npz_path(npz), key, nodes, reader->graph);
}

static Status find_type(const Reader *reader, const Npz *npz, const char *key, Dataset **piece) {
    int32_t type = type_names_find(&reader->graph->type_names, key);
    if (type < 0)
        return FAIL_INPUT("%s has the array %.80s, which %s does not list as a node type; download "
                          "the dataset again",
                          npz_path(npz), key, NODE_COUNTS);
    *piece = &reader->graph->types[type];
    return STATUS_OK;
}

static Status read_features(const Reader *reader, Npz *npz, const char *key) {
    Import of_type = *reader->import;
    of_type.type_name = key;
    TRY(find_type(reader, npz, key, &of_type.dataset));
    return matrix_features_import_member(npz, key, NODE_COUNTS, &of_type);
}

static Status read_labels(const Reader *reader, Npz *npz, const char *key) {
    if (npz_names(npz)->count > 1)
        return ogb_typed_fail_labels(reader->raw);
    Dataset *piece = NULL;
    TRY(find_type(reader, npz, key, &piece));
    return matrix_labels_read_member(npz, key, NODE_COUNTS, reader->import->options, piece);
}

typedef struct {
    const Matrix *matrix;
    Node *ends[2];
    int64_t nodes[2];
} Pairs;

static Status take_ends(void *context, const MatrixEntries *entries) {
    const Pairs *pairs = context;
    for (int64_t i = 0; i < entries->count; i++) {
        int64_t id = 0, end = entries->rows[i];
        if (!matrix_get_integer(entries, i, &id) || id < 0 || id >= pairs->nodes[end])
            return matrix_fail_value(pairs->matrix, entries, i,
                                     "out of range for its node type; ids count from 0");
        pairs->ends[end][entries->columns[i]] = (Node)id;
    }
    return STATUS_OK;
}

static Status read_pairs(const TypedGraph *graph, Matrix *matrix, Relation *relation) {
    const MatrixInfo *info = matrix_info(matrix);
    if (info->sparse || info->rank != 2 || info->rows != 2)
        return matrix_fail_shape(matrix, "(2, edges)");
    EdgeList *edges = &relation->edges;
    TRY(edge_list_reserve(edges, info->columns));
    edges->count = info->columns;
    Pairs pairs = {
        matrix,
        {edges->sources, edges->targets},
        {graph->types[relation->source_type].nodes, graph->types[relation->target_type].nodes}};
    return matrix_visit(matrix, take_ends, &pairs);
}

static Status read_relation(const Reader *reader, Npz *npz, const char *key) {
    char *triplet[3] = {text_copy(key)};
    for (int i = 1; i < COUNT_OF(triplet); i++) {
        char *joint = strstr(triplet[i - 1], OGB_JOINT);
        triplet[i] = joint ? joint + strlen(OGB_JOINT) : strchr(triplet[i - 1], '\0');
        if (joint)
            *joint = '\0';
    }
    TypedGraph *graph = reader->graph;
    Status status = ogb_typed_add_relation(npz_path(npz), triplet, graph);
    free(triplet[0]);
    TRY(status);
    Matrix *matrix = NULL;
    TRY(matrix_open_member(npz, key, &matrix));
    status = read_pairs(graph, matrix, &graph->relations[graph->relation_count - 1]);
    matrix_close(matrix);
    return status;
}

static Status read_edge_features(const Reader *reader, Npz *npz, const char *key) {
    for (int32_t r = 0; r < reader->graph->relation_count; r++) {
        char *own = ogb_typed_relation_key(reader->graph, r);
        bool is_own = strcmp(own, key) == 0;
        free(own);
        EdgeList *edges = &reader->graph->relations[r].edges;
        if (is_own && edges->features.names.count == 0)
            return matrix_edge_features_open(npz, key, edges->count, reader->import,
                                             &edges->features);
    }
    return FAIL_INPUT(
        "%s has the array %.80s, which %s does not list as a relation; download the dataset again",
        npz_path(npz), key, EDGES);
}

static Status read_archive(const Reader *reader, const char *name,
                           Status (*read)(const Reader *, Npz *, const char *key)) {
    Npz *npz = NULL;
    Status status = npz_open_in(reader->raw, name, &npz);
    for (int64_t i = 0; status == STATUS_OK && i < npz_names(npz)->count; i++)
        status = read(reader, npz, strings_at(npz_names(npz), i));
    npz_close(npz);
    return status;
}

Status ogb_typed_read_binary(const char *raw, const Import *import, TypedGraph *graph) {
    Reader reader = {raw, import, graph};
    TRY(read_archive(&reader, NODE_COUNTS, read_type));
    if (folder_holds(raw, FEATURES))
        TRY(read_archive(&reader, FEATURES, read_features));
    if (folder_holds(raw, "node-label.npz"))
        TRY(read_archive(&reader, "node-label.npz", read_labels));
    TRY(read_archive(&reader, EDGES, read_relation));
    return folder_holds(raw, EDGE_FEATURES) && edge_attr_is_wanted(import->options)
               ? read_archive(&reader, EDGE_FEATURES, read_edge_features)
               : STATUS_OK;
}
