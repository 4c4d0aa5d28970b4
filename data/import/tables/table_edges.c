/* The table of edges: a source and a target per row, and a weight and a type if asked for. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "data/import/rows/cell_list.h"
#include "data/import/rows/table_pieces.h"
#include "data/import/rows/table_plain.h"
#include "data/import/tables/edge_names.h"
#include "data/import/tables/tables.h"

/* Without names, a table of MATRIX_COLUMNS that is no longer than wide, or any table beyond
 * MAX_PLAIN_COLUMNS, is taken for a matrix. */
enum { MATRIX_COLUMNS = 4, MAX_PLAIN_COLUMNS = 256 };
enum { MAX_KEYED_COLUMNS = 16, SURELY_COUNTED_ROWS = 20 };

typedef struct {
    Table *table;
    int32_t source, target, weight, type;
    int32_t indices; /* the first columns, which pandas added */
    bool chosen;     /* by the option or by the usual names, not by position */
    bool has_lists;  /* of all the targets of a source */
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

/* Triples often have the relation in the middle, so the ends are the first two other columns. */
static void pass_over_other_roles(Layout *layout) {
    int32_t ends[2], found = 0;
    for (int32_t column = layout->source; column < layout->table->columns && found < 2; column++)
        if (column != layout->type && column != layout->weight)
            ends[found++] = column;
    if (found == 2) {
        layout->source = ends[0];
        layout->target = ends[1];
    }
}

static Status find_columns(Layout *layout, const RelationTable *relation) {
    const ImportOptions *options = relation->options;
    Table *table = layout->table;
    int32_t source = NO_COLUMN, target = NO_COLUMN;
    bool named = edge_names_find(table, relation, &source, &target);
    layout->indices = (int32_t)min_i64(columns_count_indices(table), table->columns - 2);
    table->has_header |=
        named || layout->indices > 0 || columns_has_name(table, options->weight_column);
    columns_find_numbered_header(table);
    layout->source = named ? source : layout->indices;
    layout->target = named ? target : layout->indices + 1;
    if (options->type_column) {
        TRY(columns_choose(table, "type-column", options->type_column, &layout->type));
        table->has_header |= columns_has_name(table, options->type_column);
    }
    layout->chosen = named || options->edge_columns;
    if (options->edge_columns)
        TRY(choose_columns(layout, options->edge_columns));
    if (options->weight_column)
        TRY(columns_choose(table, "weight-column", options->weight_column, &layout->weight));
    if (options->type_column && !layout->chosen)
        pass_over_other_roles(layout);
    if (layout->type != NO_COLUMN &&
        (layout->type == layout->source || layout->type == layout->target ||
         layout->type == layout->weight))
        return FAIL_INPUT("%s: the relation needs a column of its own; check --type-column and "
                          "--edge-columns",
                          table->path);
    if (layout->source == layout->target || layout->weight == layout->source ||
        layout->weight == layout->target)
        return FAIL_INPUT("%s: source, target and weight each need a column of their own; check "
                          "--edge-columns and --weight-column",
                          table->path);
    return STATUS_OK;
}

/* As "Table 1" above numbers, whose word would become a node. */
static Status check_word_over_numbers(const Layout *layout) {
    Table *table = layout->table;
    bool has_word = false;
    for (int end = 0; end < 2; end++) {
        int32_t column = end == 0 ? layout->source : layout->target;
        if (table->samples[column].kinds[CELL_TEXT] > 0)
            return STATUS_OK;
        has_word |= columns_count(table, column, CELL_TEXT) > 0;
    }
    if (!has_word || table->sampled_rows < 2)
        return STATUS_OK;
    return FAIL_INPUT("%s: line %" PRId64 " could be a title or an edge; give --header edges to "
                      "pass over it, or --edge-columns %" PRId32 ",%" PRId32 " if it is an edge",
                      table->path, table->first_line, layout->source + 1, layout->target + 1);
}

static Status settle_header(const Layout *layout, const RelationTable *relation) {
    Table *table = layout->table;
    const NodeSet *nodes =
        relation->sources->mode != NODES_OPEN ? relation->sources : relation->targets;
    const char *source = strings_at(&table->first_row, layout->source);
    const char *target = strings_at(&table->first_row, layout->target);
    if (table->has_header || table->kind != TABLE_TEXT || nodes_have(relation->sources, source) ||
        nodes_have(relation->targets, target) || cell_kind(source) != CELL_TEXT ||
        cell_kind(target) != CELL_TEXT)
        return STATUS_OK;
    table->has_header = edge_name_is_for(source, relation->source_type) &&
                        edge_name_is_for(target, relation->target_type);
    if (table->has_header)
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
    if (!relation->options->edge_columns)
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

static bool looks_like_matrix(const Layout *layout) {
    const Table *table = layout->table;
    int32_t width = table->columns - layout->indices;
    int32_t rows = table->sampled_rows + !table->has_header;
    if (width < MATRIX_COLUMNS || (rows > width && width <= MAX_PLAIN_COLUMNS))
        return false;
    /* pandas numbers the columns, or heads them with the ids that the index has. */
    return !table->has_header || columns_are_numbered(table, layout->indices) ||
           (layout->indices > 0 && rows >= min_i64(width, MAX_PLAIN_COLUMNS) &&
            columns_count(table, layout->source, CELL_TEXT) == 0);
}

/* As {"source": [..], "target": [..]}, which would make nodes of its keys. */
static Status check_not_keyed_by_column(Table *table) {
    if (table->kind != TABLE_JSON || !table->has_header || table->sampled_rows > MAX_KEYED_COLUMNS)
        return STATUS_OK;
    bool has_source = false, has_target = false;
    for (table_rewind(table); table_next(table);) {
        has_source |= cell_is_one_of(table->cells[0], SOURCE_NAMES);
        has_target |= cell_is_one_of(table->cells[0], TARGET_NAMES);
    }
    if ((has_source && has_target) || (table->columns > 2 && columns_are_numbered(table, 1)))
        return FAIL_INPUT("%s is keyed by column, not by node; save a list of edges, as pandas "
                          "does with orient='records'",
                          table->path);
    return table->status;
}

/* A first column that numbers the rows is seldom the sources, where two more follow. */
static Status check_not_edge_numbers(const Layout *layout) {
    const Table *table = layout->table;
    int32_t first = layout->source;
    if (first + 2 >= table->columns || first + 2 == layout->weight || layout->type != NO_COLUMN ||
        columns_count(table, first + 2, CELL_FRACTION) > 0 || !columns_counts_rows(table, first))
        return STATUS_OK;
    bool is_named_so = table->has_header && columns_sounds_like_ids(columns_name(table, first)) &&
                       !columns_sounds_like_ids(columns_name(table, first + 1));
    bool is_chain = 2 * table->samples[first + 1].counting > table->sampled_rows;
    if (!is_named_so &&
        (table->has_header || is_chain || table->sampled_rows < SURELY_COUNTED_ROWS ||
         table->samples[first + 2].kinds[CELL_FLAG] == table->sampled_rows))
        return STATUS_OK;
    return FAIL_INPUT("%s: column %" PRId32 " numbers the rows, and may not be the sources; give "
                      "--edge-columns %" PRId32 ",%" PRId32 " to pass over it, or --edge-columns "
                      "%" PRId32 ",%" PRId32 " if it is",
                      table->path, first + 1, first + 2, first + 3, first + 1, first + 2);
}

/* The first two columns are the default, unless something speaks against them. */
static Status check_default_columns(const Layout *layout) {
    Table *table = layout->table;
    TRY(check_not_keyed_by_column(table));
    if (looks_like_matrix(layout))
        return FAIL_INPUT("%s has %s columns and looks like a matrix; give one edge per row, or "
                          "confirm with --edge-columns %" PRId32 ",%" PRId32,
                          table->path, text_count(table->columns).text, layout->source + 1,
                          layout->target + 1);
    TRY(check_not_edge_numbers(layout));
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
    int32_t unused = table->columns - 2 - (layout->weight != NO_COLUMN) -
                     (layout->type != NO_COLUMN) - (layout->source > 0 ? layout->indices : 0);
    if (unused > 0)
        log_notice("%s: edges run from column %" PRId32 " to column %" PRId32 ", and %" PRId32
                   " more %s not read%s",
                   table->path, layout->source + 1, layout->target + 1, unused,
                   unused == 1 ? "column is" : "columns are",
                   layout->weight == NO_COLUMN ? "; --weight-column takes one as weights" : "");
}

/* Rows */

typedef struct {
    Layout layout;
    NodeSet *nodes, *target_nodes;
    bool has_node_types;
    IdTable *relations;
    EdgeList *edges;
    const char *source_name, *target_name; /* NULL where a repeated header is no danger */
} Reading;

typedef struct {
    IdBatch ends; /* source and target in turn; only the sources, where nodes are typed */
    IdBatch typed_targets;
    StringList relations;
    float *weights;
    int64_t weight_capacity;
    CellList targets;
} Batch;

/* Files that were joined end to end repeat their header, whose names would become nodes. */
static bool is_header_again(const Reading *reading, const char *source, const char *target) {
    return reading->source_name && *source == *reading->source_name &&
           strcmp(source, reading->source_name) == 0 && strcmp(target, reading->target_name) == 0;
}

static Status read_weight(const Table *rows, int32_t column, float *weight) {
    const char *cell = rows->cells[column];
    bool is_number = table_float(rows, cell, weight);
    if (is_number && isfinite(*weight) && *weight >= 0)
        return STATUS_OK;
    const char *doubt = is_number ? NULL : table_number_doubt(rows, cell);
    return FAIL_CELL(rows, column, "%s",
                     doubt ? doubt
                           : "is no weight; weights are numbers, not negative, and finite in "
                             "float32");
}

/* Sets *targets to those of the current row. */
static Status find_targets(const Layout *layout, const Table *rows, CellList *list,
                           CellList *targets) {
    *targets = (CellList){.items = rows->cells + layout->target, .count = 1};
    if (!layout->has_lists)
        return STATUS_OK;
    if (!cell_is_bracketed(*targets->items))
        return FAIL_CELL(rows, layout->target, "is no list of neighbours; give each node one");
    cell_list_split(list, *targets->items);
    *targets = *list;
    return STATUS_OK;
}

/* The relation and the weight of the batch's newest edge. */
static Status read_extras(const Layout *layout, const Table *rows, int64_t edge, Batch *batch) {
    if (layout->type != NO_COLUMN) {
        const char *cell = rows->cells[layout->type];
        Id id;
        if (!*cell || strlen(cell) > MAX_ID_BYTES || !cell_id(cell, &id))
            return FAIL_CELL(rows, layout->type,
                             "is no relation; give each edge a name or a number");
        strings_append(&batch->relations, cell, strlen(cell));
    }
    if (layout->weight == NO_COLUMN)
        return STATUS_OK;
    batch->weights =
        memory_reserve(batch->weights, &batch->weight_capacity, edge + 1, sizeof(float));
    return read_weight(rows, layout->weight, &batch->weights[edge]);
}

static Status convert_rows(const void *state, Table *rows, void *batch_state) {
    const Reading *reading = state;
    const Layout *layout = &reading->layout;
    Batch *batch = batch_state;
    IdBatch *ends = &batch->ends;
    id_batch_clear(ends);
    id_batch_clear(&batch->typed_targets);
    batch->relations.count = batch->relations.used_bytes = 0;
    bool apart = reading->has_node_types;
    IdBatch *target_ends = apart ? &batch->typed_targets : ends;
    ends->keeps_small_ids = !apart;
    bool may_be_plain = layout->source == 0 && layout->target == 1 && layout->weight == NO_COLUMN &&
                        layout->type == NO_COLUMN;
    for (;;) {
        for (int64_t pair[2]; may_be_plain && table_next_plain_pair(rows, pair);) {
            id_batch_add_numbers(ends, reading->nodes, pair, apart ? 1 : 2);
            if (apart)
                id_batch_add_numbers(target_ends, reading->target_nodes, pair + 1, 1);
        }
        if (!table_next(rows))
            break;
        const char *source = rows->cells[layout->source];
        CellList targets;
        TRY(find_targets(layout, rows, &batch->targets, &targets));
        for (int64_t i = 0; i < targets.count; i++) {
            if (is_header_again(reading, source, targets.items[i]))
                return FAIL_CELL(rows, layout->source, "repeats the header; remove this row");
            TRY(id_batch_add(ends, reading->nodes, rows, layout->source, source));
            TRY(id_batch_add(target_ends, reading->target_nodes, rows, layout->target,
                             targets.items[i]));
            TRY(read_extras(layout, rows, (apart ? ends->count : ends->count / 2) - 1, batch));
        }
    }
    id_batch_find(ends, reading->nodes);
    if (apart)
        id_batch_find(target_ends, reading->target_nodes);
    return rows->status;
}

/* Reads the table again, for the place of the first unknown node. */
static Status fail_unknown_node(const Reading *reading, CellList *list) {
    const Layout *layout = &reading->layout;
    Table *table = layout->table;
    Node node = 0;
    TRY(table_go_to_row(table, layout->has_lists ? 0 : reading->edges->count));
    do {
        CellList targets;
        TRY(find_targets(layout, table, list, &targets));
        TRY(nodes_read(reading->nodes, table, layout->source, table->cells[layout->source], &node));
        for (int64_t i = 0; i < targets.count; i++)
            TRY(nodes_read(reading->target_nodes, table, layout->target, targets.items[i], &node));
    } while (table_next(table));
    return FAIL_INPUT("%s changed while it was being read; try again", table->path);
}

static Status commit_relation(const Reading *reading, const char *cell) {
    Id id;
    REQUIRE(cell_id(cell, &id));
    int32_t type = id_table_add(reading->relations, id);
    if (type >= MAX_TYPES)
        return FAIL_INPUT("%s has more than %s relations; check --type-column",
                          reading->layout.table->path, text_count(MAX_TYPES).text);
    reading->edges->types[reading->edges->count] = (uint16_t)type;
    return STATUS_OK;
}

static Status commit_rows(void *state, void *batch_state) {
    const Reading *reading = state;
    EdgeList *edges = reading->edges;
    Batch *batch = batch_state;
    bool apart = reading->has_node_types;
    id_batch_commit(&batch->ends, reading->nodes);
    if (apart)
        id_batch_commit(&batch->typed_targets, reading->target_nodes);
    int64_t count = apart ? batch->ends.count : batch->ends.count / 2;
    if (edges->count + count > edges->capacity)
        edge_list_reserve(edges, 2 * (edges->count + count));
    for (int64_t i = 0; i < count; i++) {
        Node source = batch->ends.nodes[apart ? i : 2 * i];
        Node target = apart ? batch->typed_targets.nodes[i] : batch->ends.nodes[2 * i + 1];
        if (source == ID_ABSENT || target == ID_ABSENT) {
            NodeSet *nodes = source == ID_ABSENT ? reading->nodes : reading->target_nodes;
            if (!nodes->drops_unknown || nodes->mode == NODES_OPEN)
                return fail_unknown_node(reading, &batch->targets);
            nodes->dropped++;
            continue;
        }
        edges->sources[edges->count] = source;
        edges->targets[edges->count] = target;
        if (edges->weighted)
            edges->weights[edges->count] = batch->weights[i];
        if (edges->typed)
            TRY(commit_relation(reading, strings_at(&batch->relations, i)));
        edges->count++;
    }
    return STATUS_OK;
}

static void free_batch(void *state) {
    Batch *batch = state;
    id_batch_free(&batch->ends);
    id_batch_free(&batch->typed_targets);
    strings_free(&batch->relations);
    cell_list_free(&batch->targets);
    free(batch->weights);
}

static Status read_rows(const Layout *layout, const RelationTable *relation, EdgeList *edges) {
    Table *table = layout->table;
    NodeSet *nodes = relation->sources, *targets = relation->targets;
    Reading reading = {
        *layout,       nodes, targets, relation->source_type != NULL, relation->relations,
        .edges = edges};
    const char *source_name = columns_name(table, layout->source);
    if (nodes->mode == NODES_OPEN && table->has_header && table->kind == TABLE_TEXT &&
        !columns_is_number(source_name)) {
        reading.source_name = source_name;
        reading.target_name = columns_name(table, layout->target);
    }
    PieceReader reader = {"Reading edges", &reading,    sizeof(Batch),
                          convert_rows,    commit_rows, free_batch};
    TRY(table_read_pieces(table, &reader));
    if (nodes->dropped + targets->dropped > 0 && edges->count == 0)
        return FAIL_INPUT("no edge of %s joins two nodes of %s; check that both use the same ids",
                          table->path, (nodes->dropped > 0 ? nodes : targets)->origin);
    nodes_notice_dropped(nodes, table->path, "edges");
    nodes_notice_dropped(targets, table->path, "edges");
    return STATUS_OK;
}

static bool has_first_cell_only(const Table *table) {
    for (int32_t column = 1; column < table->columns; column++)
        if (*columns_name(table, column) != '\0')
            return false;
    return true;
}

static Status read_table(Table *table, const RelationTable *relation, EdgeList *edges) {
    if (table->columns == 0)
        return STATUS_OK;
    if (table->columns == 1)
        return FAIL_INPUT("%s, line %" PRId64 " has one column, but an edge needs a source and a "
                          "target; divide them by a comma, semicolon, tab or space",
                          table->path, table->first_line);
    if (has_first_cell_only(table))
        return FAIL_INPUT("%s, line %" PRId64
                          " has only its first cell filled; remove it if it is a title",
                          table->path, table->first_line);
    Layout layout = {.table = table, .weight = NO_COLUMN, .type = NO_COLUMN};
    TRY(find_columns(&layout, relation));
    TRY(settle_header(&layout, relation));
    if (!layout.chosen && !table->has_header && table->kind == TABLE_TEXT &&
        (relation->sources->mode == NODES_OPEN || relation->targets->mode == NODES_OPEN))
        TRY(check_word_over_numbers(&layout));
    if (!layout.chosen)
        TRY(check_default_columns(&layout));
    notice_unused_columns(&layout);
    columns_notice_numbered_row(table, "edges");
    /* JSON keyed by node has lists of neighbours, unless its entries have named fields. */
    layout.has_lists = table->kind == TABLE_JSON && table->has_header && table->columns == 2 &&
                       strcmp(columns_name(table, 1), "value") == 0;
    if (!layout.has_lists && table->samples[layout.target].lists > table->sampled_rows / 2 &&
        !layout.chosen)
        return FAIL_INPUT("%s: column %" PRId32 " holds lists; give one edge per row, or confirm "
                          "that these are ids with --edge-columns",
                          table->path, layout.target + 1);
    return read_rows(&layout, relation, edges);
}

Status table_edges_read_relation(const RelationTable *relation, EdgeList *edges) {
    Table *table = NULL;
    const ImportOptions *options = relation->options;
    TRY(relation->in_columns ? table_open_transposed(options->edges, &table)
                             : table_open(options->edges, options, &table));
    edges->weighted = options->weight_column != NULL;
    edges->typed = options->type_column != NULL;
    Status status = read_table(table, relation, edges);
    if (status == STATUS_OK && edges->count == 0 && edges->typed)
        status = FAIL_INPUT("%s has no edges, and so no relations; leave out --type-column",
                            table->path);
    if (status == STATUS_OK && edges->count == 0 &&
        (relation->sources->mode != NODES_OPEN || relation->source_type))
        log_notice("%s has no edges", table->path);
    table_close(table);
    return status;
}

Status table_edges_read(Tables *tables, EdgeList *edges) {
    RelationTable all = {tables->options, tables->edges_in_columns, &tables->nodes, &tables->nodes,
                         .relations = &tables->relations};
    return table_edges_read_relation(&all, edges);
}
