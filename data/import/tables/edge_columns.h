/* Finds what the columns of a table of edges hold, and whether it has a header. */
#ifndef DATA_IMPORT_TABLES_EDGE_COLUMNS_H
#define DATA_IMPORT_TABLES_EDGE_COLUMNS_H

#include "data/import/layouts/neighbour_lines.h"
#include "data/import/steps/edge_attr.h"
#include "data/import/tables/tables.h"

typedef struct {
    Table *table;
    int32_t source, target, weight, type; /* the last two may be NO_COLUMN */
    int32_t indices;                      /* the first columns, which pandas added */
    bool chosen;                          /* by the option or by the usual names, not by position */
    int32_t direction;   /* the column that says which edges run both ways; 0 where there is none */
    ColumnList features; /* which the caller frees */

    /* For layouts/neighbours.h. */
    bool has_lists;       /* of all the targets of a source */
    bool needs_brackets;  /* around each */
    int32_t more_targets; /* in the columns that follow, in the place of a list */
    bool is_by_position;  /* row i has the targets of node i */
    bool has_lines;       /* and no columns */
    LineForm lines;
} EdgeColumns;

/* The column that --weight-column names, or NULL. */
static inline const char *edge_weight_choice(const ImportOptions *options) {
    const char *choice = options->weight_column;
    return choice && strcmp(choice, "none") != 0 ? choice : NULL;
}

static inline bool edge_columns_are_chosen(const ImportOptions *options) {
    return options->edge_columns || edge_weight_choice(options) || options->type_column ||
           edge_feature_choice(options);
}

/* Sets only those columns that the options name, and weights that have their usual name. */
MUST_CHECK Status edge_columns_find_chosen(EdgeColumns *layout, const RelationTable *relation);
/* The table has columns. Refuses it where a guess could misread it. */
MUST_CHECK Status edge_columns_settle(Table *table, const RelationTable *relation,
                                      EdgeColumns *layout);

#endif
