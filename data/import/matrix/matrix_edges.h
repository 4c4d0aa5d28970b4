/* The edges that a matrix holds, as pairs of nodes or as an adjacency matrix. */
#ifndef DATA_IMPORT_MATRIX_MATRIX_EDGES_H
#define DATA_IMPORT_MATRIX_MATRIX_EDGES_H

#include "data/dataset/dataset_edges.h"
#include "data/import/format.h"
#include "data/import/matrix/matrix.h"

typedef enum {
    EDGES_BY_SHAPE,   /* one of the next three; a dense [2, 2] is refused as ambiguous */
    EDGES_IN_COLUMNS, /* [2, E] */
    EDGES_IN_ROWS,    /* [E, 2] */
    /* [N, N], where entry (i, j) is the edge i -> j. */
    EDGES_ADJACENCY,         /* 0 is no edge; other values are weights, unless all are 1 */
    EDGES_ADJACENCY_FLAGS,   /* 0 is no edge; there are no weights */
    EDGES_ADJACENCY_PATTERN, /* every entry of a sparse matrix is an edge, even a 0 */
} EdgeLayout;

/* The matrices and features are borrowed. */
typedef struct {
    Matrix *matrix;
    EdgeLayout layout;
    Matrix *weights;              /* [E] for pairs, or NULL */
    int64_t nodes;                /* 0 where only the edges tell */
    const char *nodes_from;       /* for messages: what gave `nodes` */
    Matrix *types;                /* one for each pair, or NULL */
    const EdgeFeatures *features; /* a row for each pair, or NULL */
} MatrixEdges;

/* Replaces EDGES_BY_SHAPE, checks the shapes, and sets `nodes` where it is 0. The calls below do
 * this themselves. */
MUST_CHECK Status matrix_edges_settle(MatrixEdges *edges);

/* The stream borrows the matrices. Close it even after a failure. */
MUST_CHECK Status matrix_edges_open(MatrixEdges *edges, EdgeStream *stream);
void matrix_edges_close(EdgeStream *stream);

/* Sets the dataset's nodes and edges, and `merged_edges`; also `stores_edges_once`, for a
 * symmetric matrix. */
MUST_CHECK Status matrix_edges_import(MatrixEdges *edges, Import *import);

/* Opens an array with a row for each of so many edges: matrix_edge_features.c. The features come
 * zeroed, or with the names of its columns. Close them whatever the result. */
MUST_CHECK Status matrix_edge_features_open(Npz *npz, const char *key, int64_t edges,
                                            const Import *import, EdgeFeatures *features);

#endif
