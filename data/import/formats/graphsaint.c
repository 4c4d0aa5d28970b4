/* GraphSAINT's Flickr, Yelp, Amazon, Reddit and PPI. adj_train.npz is not needed: it holds the
 * edges between train nodes, which is the graph that train --inductive makes. */
#include "base/log.h"
#include "base/memory.h"
#include "data/import/formats/json_nodes.h"
#include "data/import/formats/source_files.h"
#include "data/import/matrix/matrix_edges.h"
#include "data/import/matrix/matrix_features.h"

enum { ADJACENCY, ROLES, FEATURES, CLASS_MAP, TRAIN_ADJACENCY };

static const SourceLayout LAYOUT = {
    .name = "GraphSAINT",
    .files = {[ADJACENCY] = {"/adj_full.npz", .telling = true},
              [ROLES] = {"/role.json", .telling = true},
              [FEATURES] = {"/feats.npy", .optional = true},
              [CLASS_MAP] = {"/class_map.json", .optional = true},
              [TRAIN_ADJACENCY] = {"/adj_train.npz", .telling = true, .optional = true}}};

static const char *const ROLE_KEYS[SPLIT_COUNT] = {NULL, "tr", "va", "te"};

typedef struct {
    Dataset *dataset;
    bool has_list[SPLIT_COUNT];
} Roles;

static Status read_role(JsonFile *file, void *state) {
    Roles *roles = state;
    Split split = SPLIT_TEST;
    while (split > SPLIT_NONE && !json_file_is_key(file, ROLE_KEYS[split]))
        split--;
    if (split == SPLIT_NONE)
        return json_file_skip(file);
    roles->has_list[split] = true;
    TRY(json_file_expect(file, TOKEN_ARRAY, "a list of nodes"));
    for (;;) {
        TRY(json_file_next(file));
        if (file->token.kind == TOKEN_ARRAY_END)
            return STATUS_OK;
        int64_t node = 0;
        TRY(json_file_index(file, roles->dataset->nodes, "a node", &node));
        Split earlier = (Split)roles->dataset->split[node];
        if (earlier != SPLIT_NONE && earlier != split)
            return FAIL_TOKEN(file, "is in both \"%s\" and \"%s\"; splits must not overlap",
                              ROLE_KEYS[earlier], ROLE_KEYS[split]);
        roles->dataset->split[node] = (uint8_t)split;
    }
}

static Status read_roles(const char *path, Dataset *dataset) {
    static const char CONTENT[] = "the lists of nodes \"tr\", \"va\" and \"te\"";
    Roles roles = {.dataset = dataset};
    dataset->split = NEW_ZEROED(uint8_t, dataset->nodes);
    TRY(json_file_read(path, CONTENT, read_role, &roles));
    for (Split split = SPLIT_TRAIN; split <= SPLIT_TEST; split++)
        if (!roles.has_list[split])
            return FAIL_INPUT("%s has no \"%s\"; it needs %s, which may be empty", path,
                              ROLE_KEYS[split], CONTENT);
    return STATUS_OK;
}

static Status read_files(const SourcePaths *paths, Import *import) {
    Dataset *dataset = import->dataset;
    MatrixEdges edges = {.layout = EDGES_ADJACENCY_FLAGS};
    TRY(matrix_open(paths->of[ADJACENCY], &edges.matrix));
    Status status = matrix_edges_import(&edges, import);
    matrix_close(edges.matrix);
    TRY(status);
    TRY(read_roles(paths->of[ROLES], dataset));

    if (paths->of[CLASS_MAP])
        TRY(class_map_read(paths->of[CLASS_MAP], &(NodeKeys){.nodes = dataset->nodes}, import));
    else
        log_notice("there is no class_map.json beside %s, so the dataset has no labels",
                   paths->of[ADJACENCY]);
    if (!paths->of[FEATURES]) {
        log_notice("there is no feats.npy beside %s, so the dataset has no features",
                   paths->of[ADJACENCY]);
        return STATUS_OK;
    }
    Matrix *features = NULL;
    TRY(matrix_open(paths->of[FEATURES], &features));
    return matrix_features_import(features, paths->of[ADJACENCY], import);
}

const ImportFormat GRAPHSAINT_FORMAT = {.layout = &LAYOUT, .read_files = read_files};
