/* Streams the rows of a text table in UTF-8, with or without a BOM and with any line ending. Cells
 * are divided by tabs, semicolons, commas or runs of spaces, and may be quoted. Blanks around a
 * cell, empty rows, a delimiter that ends every row and lines that begin with "# " are left out. */
#ifndef DATA_IMPORT_TABLE_H
#define DATA_IMPORT_TABLE_H

#include "data/import/cell.h"

/* How many cells of each kind a column has in the sample: a few hundred rows after the first. */
typedef struct {
    int32_t kinds[CELL_KIND_COUNT];
} ColumnSample;

typedef struct {
    int64_t offset, line;
} TablePlace;

typedef struct TableScanner TableScanner;

typedef struct {
    char *path;
    int32_t columns; /* 0 in a file with no rows */
    StringList first_row;
    int64_t first_line;
    ColumnSample *samples; /* [columns] */
    int32_t sampled_rows;

    /* The caller decides these before table_rewind. */
    bool has_header;
    bool keep_empty_rows; /* those with the table's number of cells */

    /* The current row. */
    char **cells; /* [columns] */
    TablePlace place;
    bool is_empty;      /* no cell has any text */
    bool is_blank_line; /* nor are there delimiters or quotes */

    Status status; /* of the last table_next */
    int64_t file_bytes;
    TableScanner *scanner;
} Table;

MUST_CHECK Status table_open(const char *path, Table **table);
/* Accepts NULL. */
void table_close(Table *table);
/* `other` may be NULL. */
bool table_is_same_file(const Table *table, const Table *other);

/* Goes to before the first row of data. */
void table_rewind(Table *table);
/* Goes to before a row that was read earlier. */
void table_seek(Table *table, TablePlace place);
/* Returns false at the end, and on a fault, which `status` then tells. Refuses a row with another
 * number of cells than the first. */
bool table_next(Table *table);

/* Records "PATH, line N, column C: 'CELL' " and then the message, for the current row. */
void table_record_cell(const Table *table, int32_t column, const char *format, ...)
    PRINTF_LIKE(3, 4);
#define FAIL_CELL(...) (table_record_cell(__VA_ARGS__), STATUS_BAD_INPUT)

/* The start of a cell, fit for one line of a message. */
ShortText table_excerpt(const char *cell);

#endif
