/* Finds what the columns of a table of edges hold, and whether it has a header. */
#ifndef DATA_IMPORT_TABLES_EDGE_COLUMNS_H
#define DATA_IMPORT_TABLES_EDGE_COLUMNS_H

#include "data/import/tables/tables.h"

typedef struct {
    Table *table;
    int32_t source, target, weight, type; /* the last two may be NO_COLUMN */
    int32_t indices;                      /* the first columns, which pandas added */
    bool chosen;                          /* by the option or by the usual names, not by position */
    bool has_lists;                       /* of all the targets of a source */
} EdgeColumns;

/* The column that --weight-column names, or NULL. */
static inline const char *edge_weight_choice(const ImportOptions *options) {
    const char *choice = options->weight_column;
    return choice && strcmp(choice, "none") != 0 ? choice : NULL;
}

static inline bool edge_columns_are_chosen(const ImportOptions *options) {
    return options->edge_columns || edge_weight_choice(options) || options->type_column;
}

/* The table has columns. Refuses it where a guess could misread it. */
MUST_CHECK Status edge_columns_settle(Table *table, const RelationTable *relation,
                                      EdgeColumns *layout);

#endif
