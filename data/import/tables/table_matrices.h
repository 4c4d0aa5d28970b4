/* Arrays in the place of tables. Where one serves whole and by position, it is read as a matrix.
 * Any other is left to be opened as a table. */
#ifndef DATA_IMPORT_TABLES_TABLE_MATRICES_H
#define DATA_IMPORT_TABLES_TABLE_MATRICES_H

#include "data/import/matrix/matrix.h"
#include "data/import/tables/tables.h"

/* Each is NULL unless it is read as a matrix. */
typedef struct {
    Matrix *features, *labels, *edges;
    bool is_adjacency; /* the edges are no pairs */
} Matrices;

/* Gives an open set a node for each row, and checks the rows against a closed one. */
MUST_CHECK Status matrices_match_rows(const Matrix *matrix, const char *path, NodeSet *nodes);
/* Both close an open set where the matrix has a row per node. The edges come after all tables of
 * nodes. */
MUST_CHECK Status matrices_open_nodes(Matrices *matrices, Tables *tables);
MUST_CHECK Status matrices_open_edges(Matrices *matrices, Tables *tables);
/* These fill the dataset, which has its nodes. */
MUST_CHECK Status matrices_read_nodes(Matrices *matrices, const Tables *tables);
MUST_CHECK Status matrices_read_edges(const Matrices *matrices, const Tables *tables);
void matrices_close(Matrices *matrices);

/* The steps of tables_read that concern the nodes, for each type of a typed graph: tables.c */

/* Before the edges: opens the tables of nodes, and closes the set if they give the nodes. */
MUST_CHECK Status tables_begin_nodes(Tables *tables, Matrices *matrices);
/* Adds the ids of labels and split to a set that is still open after the edges. */
MUST_CHECK Status tables_complete_ids(Tables *tables);
/* Once the set is closed: fills the dataset's nodes, features, labels and split. */
MUST_CHECK Status tables_finish_nodes(Tables *tables, Matrices *matrices);
void tables_free(Tables *tables, Matrices *matrices);

#endif
