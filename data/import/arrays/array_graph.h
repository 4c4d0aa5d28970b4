/* A graph as named arrays: the members of an .npz, or a group of arrays in memory. */
#ifndef DATA_IMPORT_ARRAYS_ARRAY_GRAPH_H
#define DATA_IMPORT_ARRAYS_ARRAY_GRAPH_H

#include "data/import/matrix/matrix_edges.h"

/* The arrays from ARRAY_X to ARRAY_TEST_MASK have a row per node. */
typedef enum {
    ARRAY_X,
    ARRAY_Y,
    ARRAY_TRAIN_MASK,
    ARRAY_VAL_MASK,
    ARRAY_TEST_MASK,
    ARRAY_NUM_NODES,
    ARRAY_TRAIN_NODES,
    ARRAY_VAL_NODES,
    ARRAY_TEST_NODES,
    ARRAY_KEY_COUNT
} ArrayKey;

/* What a library calls its arrays, and how it shapes them. */
typedef struct {
    const char *keys[ARRAY_KEY_COUNT], *edges_key;
    EdgeLayout edges;
    int mask_axis; /* in a mask of several splits, the one that counts nodes */
    bool stores_edges_once;
} ArrayLayout;

typedef struct {
    Npz *npz;
    const ArrayLayout *layout;
    StringList used; /* the keys that were read; a notice tells of the others */
} ArrayGraph;

/* The first of `names` that is there after `prefix`, which then counts as used; or NULL. The list
 * ends with NULL, and the caller frees the key. */
char *array_graph_find(ArrayGraph *graph, const char *prefix, const char *const *names);
/* Opens that array, or leaves *matrix NULL. */
MUST_CHECK Status array_graph_open(ArrayGraph *graph, const char *prefix, const char *const *names,
                                   Matrix **matrix);
MUST_CHECK Status array_graph_open_weights(ArrayGraph *graph, const char *prefix, Matrix **weights);

/* Opens edge_attr under `prefix`, for the pairs of `edges`. Close the
 * features whatever the result. */
MUST_CHECK Status array_edge_features_open(ArrayGraph *graph, const char *prefix,
                                           const Matrix *edges, const Import *import,
                                           EdgeFeatures *features);

/* Typed nodes, under TYPE/x and SRC/REL/DST/edge_index: array_types.c */

bool array_types_are_there(const Npz *npz);
MUST_CHECK Status array_types_read(ArrayGraph *graph, Import *import);

/* The nodes of one type, or all of them: array_nodes.c */

typedef struct {
    ArrayGraph *graph;
    Matrix *arrays[ARRAY_KEY_COUNT]; /* NULL where absent */
    StringList text_labels;          /* in the place of ARRAY_Y */
    StringList feature_names;
    NodeIds ids;
    int64_t count;
    char *count_from; /* the array that gave their number, or NULL */
} ArrayNodes;

/* Opens the arrays under `prefix`, and counts the nodes if those tell. Only a `target` has labels
 * and a split, which may also stand without the prefix. Close the nodes whatever the result. */
MUST_CHECK Status array_nodes_open(ArrayGraph *graph, const char *prefix, bool is_target,
                                   ArrayNodes *nodes);
/* Fills the dataset's nodes, ids, labels, split and features, once `count` and `count_from` are
 * set. */
MUST_CHECK Status array_nodes_read(ArrayNodes *nodes, Import *import);
void array_nodes_close(ArrayNodes *nodes);

/* Ids and names: array_names.c. Each leaves its result empty where there is no such array. */

/* Refuses a name that comes twice. */
MUST_CHECK Status array_names_read(ArrayGraph *graph, const char *prefix, const char *name,
                                   StringList *names);
/* *count is -1 without ids. The ids 0..N-1 of untyped nodes are as none. */
MUST_CHECK Status array_names_read_ids(ArrayGraph *graph, const char *prefix, NodeIds *ids,
                                       int64_t *count);
/* Whether the member holds strings. *texts gets them then, a row each. */
MUST_CHECK Status array_names_read_texts(const ArrayGraph *graph, const char *key, bool *has_texts,
                                         StringList *texts);
/* Gives the dataset a class for each distinct text, and none for an empty one. */
MUST_CHECK Status array_names_make_classes(const StringList *texts, const char *origin,
                                           Dataset *dataset);

#endif
