/* Arrays in the place of tables. Where one serves whole and by position, it is read as a matrix.
 * Any other is left to be opened as a table. */
#ifndef DATA_IMPORT_TABLE_MATRICES_H
#define DATA_IMPORT_TABLE_MATRICES_H

#include "data/import/matrix.h"
#include "data/import/tables.h"

/* Each is NULL unless it is read as a matrix. */
typedef struct {
    Matrix *features, *labels, *edges;
    bool is_adjacency; /* the edges are no pairs */
} Matrices;

/* Both close an open set where the matrix has a row per node. The edges come after all tables of
 * nodes. */
MUST_CHECK Status matrices_open_nodes(Matrices *matrices, Tables *tables);
MUST_CHECK Status matrices_open_edges(Matrices *matrices, Tables *tables);
/* These fill the dataset, which has its nodes. */
MUST_CHECK Status matrices_read_nodes(Matrices *matrices, const Tables *tables);
MUST_CHECK Status matrices_read_edges(const Matrices *matrices, const Tables *tables);
void matrices_close(Matrices *matrices);

#endif
