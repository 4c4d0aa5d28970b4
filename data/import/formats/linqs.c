/* LINQS's Cora, Citeseer and WebKB. A row of NAME.content is a paper's id, its features and its
 * class, and a row of NAME.cites the cited paper, then the citing one. Edges lead to the cited. */
#include <stdio.h>

#include "data/import/formats/source_files.h"
#include "data/import/rows/table.h"

enum { CONTENT, CITES };

static const SourceLayout LAYOUT = {
    .name = "LINQS",
    .files = {[CONTENT] = {".content", .telling = true}, [CITES] = {".cites", .telling = true}}};

static Status read_files(const SourcePaths *paths, Import *import) {
    Table *content = NULL;
    TRY(table_open(paths->of[CONTENT], NULL, &content));
    int32_t columns = content->columns;
    table_close(content);
    if (columns < 3)
        return FAIL_INPUT("%s has %d columns, but needs a paper's id, its features and its class",
                          paths->of[CONTENT], columns);
    char last_column[16];
    snprintf(last_column, sizeof last_column, "%d", columns);

    ImportOptions tables = *import->options;
    tables.features = paths->of[CONTENT];
    tables.lack_headers = true;
    tables.id_column = "1";
    tables.label_column = last_column;
    tables.edges = paths->of[CITES];
    tables.edge_columns = "2,1";
    tables.unknown_nodes = UNKNOWN_NODES_DROP; /* Citeseer cites papers that have no row */
    return source_read_tables(&tables, import);
}

const ImportFormat LINQS_FORMAT = {.layout = &LAYOUT, .read_files = read_files};
