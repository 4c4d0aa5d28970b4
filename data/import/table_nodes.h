/* The nodes of a graph that is given as tables, and the tables that have a row per node. */
#ifndef DATA_IMPORT_TABLE_NODES_H
#define DATA_IMPORT_TABLE_NODES_H

#include "data/import/columns.h"

typedef enum {
    NODES_OPEN,     /* every id that is met becomes a node */
    NODES_NUMBERED, /* the ids are 0..count-1 */
    NODES_LISTED,   /* the ids are those in `ids` */
} NodeMode;

/* A zeroed set is open and empty. */
typedef struct {
    NodeMode mode;
    int64_t count; /* once it is closed */
    IdTable ids;
    const char *origin; /* the table that gave the nodes, unless all of them did */
    bool reordered;     /* its rows have the ids 0..count-1 in another order */
} NodeSet;

/* The node that a cell of the current row names. An open set adds it; a closed one refuses it. */
MUST_CHECK Status nodes_read(NodeSet *nodes, const Table *table, int32_t column, Node *node);
bool nodes_have(const NodeSet *nodes, const char *cell);
/* Closes an open set. Ids 0..N-1 are always put in order, and others if `sort`. Returns each node's
 * new number, which the caller frees, or NULL where nothing moved. */
int32_t *nodes_close(NodeSet *nodes, bool sort);
NodeIds nodes_export(const NodeSet *nodes);

/* Usual headers, each list ending with NULL. */
extern const char *const ID_NAMES[], *const LABEL_NAMES[], *const SPLIT_NAMES[];

typedef struct {
    Table *table;         /* NULL where none was given */
    int32_t id_column;    /* NO_COLUMN where row i is node i */
    int32_t first_column; /* 1 after an unnamed index, else 0 */
    bool took_id_option;  /* --id-column decided */
} NodeTable;

/* Refuses a file without rows. Sets has_header where a usual or chosen name, or text above numbers,
 * shows one. */
MUST_CHECK Status node_table_open(const char *path, const char *id_choice, const char *label_choice,
                                  NodeTable *rows);
/* Takes the first row as a header on weaker grounds, and says so. */
void node_table_assume_header(NodeTable *rows);
/* Finds the id column, once has_header is settled. `value_column` is known to hold no ids, or is
 * NO_COLUMN. */
MUST_CHECK Status node_table_find_ids(NodeTable *rows, const char *id_choice, int32_t value_column);
/* Whether the column holds neither ids nor an index. */
bool node_table_is_value(const NodeTable *rows, int32_t column);

typedef struct {
    int64_t filled;     /* rows with some text */
    int64_t with_empty; /* all rows, but for blank lines at the end */
    int64_t first_gap;  /* the line of the first empty row before a filled one, or 0 */
} RowCounts;

MUST_CHECK Status node_table_count(NodeTable *rows, RowCounts *counts);
/* For a table without ids: gives an open set its nodes, and checks the rows against a closed one.
 */
MUST_CHECK Status node_table_match_rows(NodeTable *rows, NodeSet *nodes);
/* As table_next, for the row with this number. A table without ids ends with the last node. */
bool node_table_next(const NodeTable *rows, const NodeSet *nodes, int64_t row);
/* The node of the current row. */
MUST_CHECK Status node_table_node(const NodeTable *rows, NodeSet *nodes, int64_t row, Node *node);

#endif
