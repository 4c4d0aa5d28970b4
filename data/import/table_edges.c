/* The table of edges: a source and a target per row, and a weight if one is asked for. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/progress.h"
#include "data/import/tables.h"

static const char *const SOURCE_NAMES[] = {"source", "src",     "from", "source_id",
                                           "src_id", "from_id", NULL};
static const char *const TARGET_NAMES[] = {"target",    "dst",    "to",    "dest", "destination",
                                           "target_id", "dst_id", "to_id", NULL};

/* Without a header, a table of MATRIX_COLUMNS that is no longer than wide, or any table beyond
 * MAX_PLAIN_COLUMNS, is taken for a matrix. */
enum { MATRIX_COLUMNS = 4, MAX_PLAIN_COLUMNS = 256, PROGRESS_EDGES = 1 << 16 };

typedef struct {
    Table *table;
    int32_t source, target, weight;
    bool chosen; /* by the option or by the usual names, not by position */
} Layout;

static Status choose_columns(Layout *layout, const char *choice) {
    const char *comma = strchr(choice, ',');
    if (!comma || comma == choice || comma[1] == '\0' || strchr(comma + 1, ','))
        return FAIL_INPUT("--edge-columns %s: give two names or numbers, such as source,target",
                          choice);
    Table *table = layout->table;
    char *first = text_format("%.*s", (int)(comma - choice), choice);
    Status status = columns_choose(table, "edge-columns", first, &layout->source);
    table->has_header |= columns_has_name(table, first) || columns_has_name(table, comma + 1);
    free(first);
    TRY(status);
    return columns_choose(table, "edge-columns", comma + 1, &layout->target);
}

static Status find_columns(Layout *layout, const ImportOptions *options) {
    Table *table = layout->table;
    int32_t source = columns_find(table, SOURCE_NAMES);
    int32_t target = columns_find(table, TARGET_NAMES);
    bool named = source != NO_COLUMN && target != NO_COLUMN;
    bool has_index = table->columns > 2 && columns_have_index(table);
    table->has_header = named || has_index || columns_has_name(table, options->weight_column);
    layout->source = named ? source : has_index;
    layout->target = named ? target : has_index + 1;
    layout->chosen = named || options->edge_columns;
    if (options->edge_columns)
        TRY(choose_columns(layout, options->edge_columns));
    if (options->weight_column)
        TRY(columns_choose(table, "weight-column", options->weight_column, &layout->weight));
    if (layout->source == layout->target || layout->weight == layout->source ||
        layout->weight == layout->target)
        return FAIL_INPUT("%s: source, target and weight each need a column of their own; check "
                          "--edge-columns and --weight-column",
                          table->path);
    return STATUS_OK;
}

static Status settle_header(const Layout *layout, const Tables *tables) {
    Table *table = layout->table;
    const NodeSet *nodes = &tables->nodes;
    const char *source = strings_at(&table->first_row, layout->source);
    const char *target = strings_at(&table->first_row, layout->target);
    if (table->has_header || nodes_have(nodes, source) || nodes_have(nodes, target) ||
        cell_kind(source) != CELL_TEXT || cell_kind(target) != CELL_TEXT)
        return STATUS_OK;
    if (nodes->mode != NODES_OPEN) {
        table->has_header = true;
        if (nodes->ids.texts.count > 0 && !columns_have_text_over_numbers(table))
            log_notice("%s: took line %" PRId64 " as a header, since neither '%s' nor '%s' is a "
                       "node",
                       table->path, table->first_line, table_excerpt(source).text,
                       table_excerpt(target).text);
        return STATUS_OK;
    }
    bool recurs = false;
    TRY(columns_first_row_recurs(table, layout->source, layout->target, &recurs));
    table->has_header = !recurs && columns_have_text_over_numbers(table);
    if (recurs || table->has_header)
        return STATUS_OK;
    if (!tables->options->edge_columns)
        return FAIL_INPUT("%s: line %" PRId64 " could be a header or an edge; give --edge-columns "
                          "'%s,%s' if it is a header, or --edge-columns 1,2 if not",
                          table->path, table->first_line, table_excerpt(source).text,
                          table_excerpt(target).text);
    log_notice("%s: took line %" PRId64 " as an edge from '%s' to '%s'; if it is a header, give "
               "--edge-columns those names",
               table->path, table->first_line, table_excerpt(source).text,
               table_excerpt(target).text);
    return STATUS_OK;
}

/* The first two columns are the default, unless something speaks against them. */
static Status check_default_columns(const Layout *layout) {
    const Table *table = layout->table;
    if (!table->has_header && table->columns >= MATRIX_COLUMNS &&
        (table->sampled_rows < table->columns || table->columns > MAX_PLAIN_COLUMNS))
        return FAIL_INPUT("%s has %s columns and looks like a matrix; give one edge per row, or "
                          "confirm with --edge-columns 1,2",
                          table->path, text_count(table->columns).text);
    int32_t source = table->has_header ? columns_find(table, SOURCE_NAMES) : NO_COLUMN;
    int32_t target = table->has_header ? columns_find(table, TARGET_NAMES) : NO_COLUMN;
    if ((source == NO_COLUMN || source == layout->source) &&
        (target == NO_COLUMN || target == layout->target))
        return STATUS_OK;
    char *names = columns_list(table);
    error_record("%s: the header (%s) names only one end of an edge; give source and target with "
                 "--edge-columns",
                 table->path, names);
    free(names);
    return STATUS_BAD_INPUT;
}

static void notice_unused_columns(const Layout *layout) {
    const Table *table = layout->table;
    bool has_index = table->has_header && layout->source > 0 && columns_have_index(table);
    int32_t unused = table->columns - 2 - (layout->weight != NO_COLUMN) - has_index;
    if (unused > 0)
        log_notice("%s: edges run from column %" PRId32 " to column %" PRId32 ", and %" PRId32
                   " more %s not read%s",
                   table->path, layout->source + 1, layout->target + 1, unused,
                   unused == 1 ? "column is" : "columns are",
                   layout->weight == NO_COLUMN ? "; --weight-column takes one as weights" : "");
}

/* Files that were joined end to end repeat their header, whose names would become nodes. */
static bool is_header_again(const Layout *layout) {
    const Table *table = layout->table;
    const char *source = table->cells[layout->source];
    const char *target = table->cells[layout->target];
    return table->has_header && strcmp(source, columns_name(table, layout->source)) == 0 &&
           strcmp(target, columns_name(table, layout->target)) == 0 && !columns_is_number(source);
}

static Status read_rows(const Layout *layout, NodeSet *nodes, EdgeList *edges) {
    Table *table = layout->table;
    table_rewind(table);
    while (table_next(table)) {
        Node source = 0;
        Node target = 0;
        double weight = 1;
        if (nodes->mode == NODES_OPEN && is_header_again(layout))
            return FAIL_CELL(table, layout->source, "repeats the header; remove this row");
        TRY(nodes_read(nodes, table, layout->source, &source));
        TRY(nodes_read(nodes, table, layout->target, &target));
        if (edges->weighted && (!cell_number(table->cells[layout->weight], &weight) ||
                                !isfinite((float)weight) || weight < 0))
            return FAIL_CELL(table, layout->weight,
                             "is no weight; weights are numbers with a decimal point, not "
                             "negative, and finite in float32");
        edge_list_add(edges, source, target, (float)weight);
        if (edges->count % PROGRESS_EDGES == 0)
            progress_update(table->place.offset, NULL);
    }
    return table->status;
}

static bool is_title(const Table *table) {
    for (int32_t column = 1; column < table->columns; column++)
        if (*columns_name(table, column) != '\0')
            return false;
    return true;
}

static Status read_table(Table *table, Tables *tables, EdgeList *edges) {
    if (table->columns == 0)
        return STATUS_OK;
    if (table->columns == 1)
        return FAIL_INPUT("%s, line %" PRId64 " has one column, but an edge needs a source and a "
                          "target; divide them by a comma, semicolon, tab or space",
                          table->path, table->first_line);
    if (is_title(table))
        return FAIL_INPUT("%s, line %" PRId64
                          " has only its first cell filled; remove it if it is a title",
                          table->path, table->first_line);
    Layout layout = {.table = table, .weight = NO_COLUMN};
    TRY(find_columns(&layout, tables->options));
    TRY(settle_header(&layout, tables));
    if (!layout.chosen)
        TRY(check_default_columns(&layout));
    notice_unused_columns(&layout);
    progress_begin("Reading edges", table->file_bytes);
    Status status = read_rows(&layout, &tables->nodes, edges);
    progress_end();
    return status;
}

Status table_edges_read(Tables *tables, EdgeList *edges) {
    Table *table = NULL;
    TRY(table_open(tables->options->edges, &table));
    edges->weighted = tables->options->weight_column != NULL;
    Status status = read_table(table, tables, edges);
    if (status == STATUS_OK && edges->count == 0 && tables->nodes.mode != NODES_OPEN)
        log_notice("%s has no edges", table->path);
    table_close(table);
    return status;
}
