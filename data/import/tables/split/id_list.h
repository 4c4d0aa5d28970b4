/* The layout of a table that chooses some nodes: a column or a row of ids, or a mask. */
#ifndef DATA_IMPORT_TABLES_SPLIT_ID_LIST_H
#define DATA_IMPORT_TABLES_SPLIT_ID_LIST_H

#include "data/import/rows/columns.h"
#include "data/import/steps/split.h"

typedef struct {
    const char *column_option; /* the option that names the column of ids */
    const char *column;        /* the value of that, or NULL */
    Split split;               /* whose name may head a mask beside the ids; SPLIT_NONE for any */
    bool is_quiet;             /* gives no notices */
    /* A first word that is no node is a header. */
    bool (*is_node)(void *context, const char *word);
    void *context;
    SplitRequest *stored; /* chooses among several masks; without it, those are refused */
    ColumnList *masks;    /* with `stored`: gets those, and the caller frees them */
    bool holds_values;    /* the file gives labels or features too, which may be 0 and 1 */
} IdListRequest;

typedef struct {
    Table *table;
    int32_t first, end; /* the columns with ids */
    int32_t flags;      /* the column that says which rows count, or NO_COLUMN */
    int32_t doubtful;   /* one that might, but was not taken so; or NO_COLUMN */
    bool is_mask;       /* it has flags alone, a row for each node */
    bool took_column;   /* the request's column decided */
} IdList;

/* Settles header and columns of a table that has some, and goes to before its first row. */
MUST_CHECK Status id_list_begin(Table *table, const IdListRequest *request, IdList *list);
/* Asks about the doubtful column. */
MUST_CHECK Status id_list_ask(const IdListRequest *request, const IdList *list);
/* Whether the current row counts. */
MUST_CHECK Status id_list_read_flag(const IdList *list, bool *is_set);

#endif
