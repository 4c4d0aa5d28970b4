/* The table of edges: a source and a target per row, and perhaps a weight and a type. */
#include <math.h>
#include <string.h>
#include <strings.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "data/import/layouts/graph_keys.h"
#include "data/import/layouts/neighbours.h"
#include "data/import/layouts/text_matrix.h"
#include "data/import/matrix/matrix.h"
#include "data/import/rows/table_pieces.h"
#include "data/import/rows/table_plain.h"
#include "data/import/rows/table_typed.h"
#include "data/import/tables/table_edge_features.h"

typedef struct {
    EdgeColumns layout;
    NodeSet *nodes, *target_nodes;
    bool has_node_types;
    IdTable *relations;
    EdgeList *edges;
    const char *source_name, *target_name; /* NULL where a repeated header is no danger */
    /* Where edges have features, and a row may give none or two. */
    bool tracks_rows;
    int32_t *row_of; /* [edges] */
    int64_t rows, row_capacity;
} Reading;

typedef struct {
    IdBatch ends; /* source and target in turn; only the sources, where nodes are typed */
    IdBatch typed_targets;
    StringList relations;
    float *weights;
    int64_t weight_capacity;
    ColumnList reverses; /* the edges that are the second of their row */
    NeighbourRow lists;
    IdBatch lone;     /* sources without a target */
    int64_t *numbers; /* the ends of a typed piece */
    int64_t number_capacity;
    int64_t first_edge,
        unstored; /* edges that have their place in the list, but are not there yet */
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
                             "float32. Mend it, or give --weight-column none");
}

typedef struct {
    const char *source;
    const char *const *targets;
    int64_t count;
} Row;

static inline bool next_row(const EdgeColumns *layout, Table *rows, NeighbourRow *lists, Row *row) {
    if (!(layout->has_lists ? neighbours_next(layout, rows, lists) : table_next(rows)))
        return false;
    *row = layout->has_lists ? (Row){lists->source, lists->targets, lists->count}
                             : (Row){rows->cells[layout->source],
                                     (const char *const *)rows->cells + layout->target, 1};
    return true;
}

static Status read_relation(const EdgeColumns *layout, const Table *rows, Batch *batch) {
    const char *cell = rows->cells[layout->type];
    Id id;
    if (!*cell || strlen(cell) > MAX_ID_BYTES || !table_cell_id(rows, layout->type, cell, &id) ||
        table_type(rows, layout->type).kind == VALUE_OTHER ||
        table_type(rows, layout->type).is_list)
        return FAIL_CELL(rows, layout->type, "is no relation; give each edge a name or a number");
    strings_append(&batch->relations, cell, strlen(cell));
    return STATUS_OK;
}

/* The relation and the weight of the batch's newest edge. */
static Status read_extras(const EdgeColumns *layout, const Table *rows, int64_t edge,
                          Batch *batch) {
    if (layout->type != NO_COLUMN)
        TRY(read_relation(layout, rows, batch));
    if (layout->weight == NO_COLUMN)
        return STATUS_OK;
    batch->weights =
        memory_reserve(batch->weights, &batch->weight_capacity, edge + 1, sizeof(float));
    return read_weight(rows, layout->weight, &batch->weights[edge]);
}

static void convert_plain_rows(const Reading *reading, Table *rows, Batch *batch) {
    enum { MOST = 256 };
    int64_t pairs[2 * MOST];
    for (int64_t count = MOST; count == MOST;) {
        count = table_next_plain_pairs(rows, pairs, MOST);
        if (!reading->has_node_types)
            id_batch_add_numbers(&batch->ends, reading->nodes, pairs, (int)(2 * count));
        for (int64_t i = 0; reading->has_node_types && i < count; i++) {
            id_batch_add_numbers(&batch->ends, reading->nodes, pairs + 2 * i, 1);
            id_batch_add_numbers(&batch->typed_targets, reading->target_nodes, pairs + 2 * i + 1,
                                 1);
        }
    }
}

/* Takes all the rows of a typed piece, unless their ends or weights are out of the ordinary. */
static Status convert_typed_rows(const Reading *reading, Table *rows, Batch *batch) {
    const EdgeColumns *layout = &reading->layout;
    bool apart = reading->has_node_types;
    int64_t count = table_typed_rows(rows), stride = apart ? 1 : 2;
    if (count == 0)
        return STATUS_OK;
    int64_t *sources = batch->numbers =
        memory_reserve(batch->numbers, &batch->number_capacity, 2 * count, sizeof(int64_t));
    int64_t *targets = sources + (apart ? count : 1);
    if (!table_typed_ids(rows, layout->source, sources, stride) ||
        !table_typed_ids(rows, layout->target, targets, stride))
        return STATUS_OK;
    if (layout->weight != NO_COLUMN) {
        batch->weights =
            memory_reserve(batch->weights, &batch->weight_capacity, count, sizeof(float));
        bool are_sound = table_typed_floats(rows, layout->weight, 0, count, batch->weights, 1);
        for (int64_t i = 0; are_sound && i < count; i++)
            are_sound = isfinite(batch->weights[i]) && batch->weights[i] >= 0;
        if (!are_sound)
            return STATUS_OK;
    }
    id_batch_add_numbers(&batch->ends, reading->nodes, sources, (int)(count * stride));
    if (apart)
        id_batch_add_numbers(&batch->typed_targets, reading->target_nodes, targets, (int)count);
    if (layout->type == NO_COLUMN) {
        table_typed_skip(rows);
        return STATUS_OK;
    }
    table_typed_keep_cells(rows, &layout->type, 1);
    while (table_next(rows))
        TRY(read_relation(layout, rows, batch));
    return rows->status;
}

static Status add_row(const Reading *reading, const Table *rows, const Row *row, Batch *batch) {
    const EdgeColumns *layout = &reading->layout;
    bool apart = reading->has_node_types;
    IdBatch *ends = &batch->ends, *target_ends = apart ? &batch->typed_targets : ends;
    if (row->count == 0 && reading->nodes->mode == NODES_OPEN)
        return id_batch_add(&batch->lone, reading->nodes, rows, layout->source, row->source);
    Id source = {0};
    bool is_parsed = row->count > 1 && !reading->nodes->has_graphs;
    if (is_parsed)
        TRY(nodes_parse_id(rows, layout->source, row->source, &source));
    for (int64_t i = 0; i < row->count; i++) {
        if (is_header_again(reading, row->source, row->targets[i]))
            return FAIL_CELL(rows, layout->source, "repeats the header; remove this row");
        if (is_parsed && i > 0)
            id_batch_add_id(ends, reading->nodes, source);
        else
            TRY(id_batch_add(ends, reading->nodes, rows, layout->source, row->source));
        TRY(id_batch_add(target_ends, reading->target_nodes, rows, layout->target,
                         row->targets[i]));
        TRY(read_extras(layout, rows, (apart ? ends->count : ends->count / 2) - 1, batch));
    }
    return STATUS_OK;
}

static bool runs_both_ways(const EdgeColumns *layout, const Table *rows, const Row *row) {
    return layout->direction > 0 && strcasecmp(rows->cells[layout->direction], "undirected") == 0 &&
           !cell_is_same(row->source, *row->targets);
}

static Status convert_rows(const void *state, Table *rows, void *batch_state) {
    const Reading *reading = state;
    const EdgeColumns *layout = &reading->layout;
    Batch *batch = batch_state;
    IdBatch *ends = &batch->ends;
    id_batch_clear(ends);
    id_batch_clear(&batch->typed_targets);
    batch->reverses.count = batch->relations.count = batch->relations.used_bytes = 0;
    bool apart = reading->has_node_types;
    IdBatch *target_ends = apart ? &batch->typed_targets : ends;
    ends->keeps_small_ids = batch->lone.keeps_small_ids = !apart;
    id_batch_clear(&batch->lone);
    bool are_pairs = !layout->has_lists && layout->direction == 0;
    if (are_pairs)
        TRY(convert_typed_rows(reading, rows, batch));
    bool may_be_plain = are_pairs && layout->source == 0 && layout->target == 1 &&
                        layout->weight == NO_COLUMN && layout->type == NO_COLUMN;
    for (;;) {
        if (may_be_plain)
            convert_plain_rows(reading, rows, batch);
        Row row;
        if (!next_row(layout, rows, &batch->lists, &row))
            break;
        TRY(add_row(reading, rows, &row, batch));
        if (!runs_both_ways(layout, rows, &row))
            continue;
        column_list_add(&batch->reverses, (int32_t)(apart ? ends->count : ends->count / 2));
        TRY(add_row(reading, rows, &(Row){*row.targets, &row.source, 1}, batch));
    }
    id_batch_find(&batch->lone, reading->nodes);
    id_batch_find(ends, reading->nodes);
    if (apart)
        id_batch_find(target_ends, reading->target_nodes);
    return rows->status;
}

/* Reads the table again, for the place of the first unknown node. */
static Status fail_unknown_node(const Reading *reading, NeighbourRow *lists) {
    const EdgeColumns *layout = &reading->layout;
    Table *table = layout->table;
    Node node = 0;
    if (layout->has_lists || layout->direction > 0 || reading->edges->count == 0)
        TRY(table_go_to_row(table, -1));
    else
        TRY(table_go_to_row(table, reading->edges->count - 1));
    for (Row row; next_row(layout, table, lists, &row);) {
        for (int64_t i = 0; i < row.count; i++) {
            TRY(nodes_read(reading->nodes, table, layout->source, row.source, &node));
            TRY(nodes_read(reading->target_nodes, table, layout->target, row.targets[i], &node));
        }
    }
    return FAIL_INPUT("%s changed while it was being read; try again", table->path);
}

static Status commit_relation(const Reading *reading, const char *cell) {
    Id id;
    REQUIRE(table_cell_id(reading->layout.table, reading->layout.type, cell, &id));
    int32_t type = id_table_add(reading->relations, id);
    if (type >= MAX_TYPES)
        return FAIL_INPUT("%s has more than %s relations; check --type-column",
                          reading->layout.table->path, text_count(MAX_TYPES).text);
    reading->edges->types[reading->edges->count] = (uint16_t)type;
    return STATUS_OK;
}

/* The threads share this, and the page faults that it brings. */
static void store_bare_edges(const void *state, void *batch_state) {
    const EdgeList *edges = ((const Reading *)state)->edges;
    Batch *batch = batch_state;
    const Node *ends = batch->ends.nodes;
    for (int64_t i = 0, first = batch->first_edge, count = batch->unstored; i < count; i++) {
        edges->sources[first + i] = ends[2 * i];
        edges->targets[first + i] = ends[2 * i + 1];
    }
    batch->unstored = 0;
}

static Status commit_rows(void *state, void *batch_state) {
    Reading *reading = state;
    EdgeList *edges = reading->edges;
    Batch *batch = batch_state;
    bool apart = reading->has_node_types;
    id_batch_commit(&batch->ends, reading->nodes);
    id_batch_commit_lone(&batch->lone, reading->nodes);
    if (apart)
        id_batch_commit(&batch->typed_targets, reading->target_nodes);
    int64_t count = apart ? batch->ends.count : batch->ends.count / 2;
    if (edges->count + count > edges->capacity)
        TRY(edge_list_grow(edges, edges->count + count));
    if (reading->tracks_rows)
        reading->row_of = memory_reserve(reading->row_of, &reading->row_capacity,
                                         edges->count + count + 1, sizeof *reading->row_of);
    if (!apart && !edges->weighted && !edges->typed && !reading->tracks_rows &&
        id_batch_has_all(&batch->ends)) {
        batch->first_edge = edges->count;
        batch->unstored = count;
        edges->count += count;
        reading->rows += count;
        return STATUS_OK;
    }
    for (int64_t i = 0, reverses = 0; i < count; i++) {
        bool is_reverse =
            reverses < batch->reverses.count && batch->reverses.columns[reverses] == i;
        reverses += is_reverse;
        reading->rows += !is_reverse;
        Node source = batch->ends.nodes[apart ? i : 2 * i];
        Node target = apart ? batch->typed_targets.nodes[i] : batch->ends.nodes[2 * i + 1];
        if (source == ID_ABSENT || target == ID_ABSENT) {
            NodeSet *nodes = source == ID_ABSENT ? reading->nodes : reading->target_nodes;
            if (!nodes->drops_unknown || nodes->mode == NODES_OPEN)
                return fail_unknown_node(reading, &batch->lists);
            nodes->dropped++;
            continue;
        }
        edges->sources[edges->count] = source;
        edges->targets[edges->count] = target;
        if (reading->tracks_rows)
            reading->row_of[edges->count] = (int32_t)(reading->rows - 1);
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
    neighbour_row_free(&batch->lists);
    id_batch_free(&batch->lone);
    column_list_free(&batch->reverses);
    free(batch->weights);
    free(batch->numbers);
}

static Status read_rows(const EdgeColumns *layout, const RelationTable *relation, EdgeList *edges) {
    Table *table = layout->table;
    NodeSet *nodes = relation->sources, *targets = relation->targets;
    Reading reading = {
        *layout,       nodes, targets, relation->source_type != NULL, relation->relations,
        .edges = edges};
    if (nodes->has_graphs && !table->has_graphs)
        return graph_keys_make(table, layout->source, &(Id){0});
    const char *source_name = table->has_header ? columns_name(table, layout->source) : "";
    if (nodes->mode == NODES_OPEN && table->has_header && table->kind == TABLE_TEXT &&
        !columns_is_number(source_name)) {
        reading.source_name = source_name;
        reading.target_name = columns_name(table, layout->target);
    }
    const int32_t used[] = {layout->source, layout->target, layout->weight, layout->type,
                            layout->direction};
    PieceReader reader = {"Reading edges",  &reading,    sizeof(Batch),
                          convert_rows,     commit_rows, free_batch,
                          store_bare_edges, used,        COUNT_OF(used)};
    reader.columns = layout->more_targets > 0 ? NULL : used;
    edges->weighted = layout->weight != NO_COLUMN;
    reading.tracks_rows = layout->features.count > 0 &&
                          (layout->direction > 0 || nodes->drops_unknown || targets->drops_unknown);
    Status status = table_read_pieces(table, &reader);
    if (status == STATUS_OK && layout->features.count > 0)
        status = table_edge_features_read(table, &layout->features, reading.rows, reading.row_of,
                                          relation->tables, edges);
    else
        free(reading.row_of);
    TRY(status);
    if (nodes->dropped + targets->dropped > 0 && edges->count == 0)
        return FAIL_INPUT("no edge of %s joins two nodes of %s; check that both use the same ids",
                          table->path, (nodes->dropped > 0 ? nodes : targets)->origin);
    nodes_notice_dropped(nodes, table->path, "edges");
    nodes_notice_dropped(targets, table->path, "edges");
    return STATUS_OK;
}

static Status read_pairs(Table *table, const RelationTable *relation, EdgeColumns *layout,
                         EdgeList *edges) {
    TRY(edge_columns_settle(table, relation, layout));
    ShortText source = columns_option_name(table, layout->source),
              target = columns_option_name(table, layout->target);
    if (relation->end_names && (table->kind == TABLE_TEXT || table->kind == TABLE_TYPED) &&
        !columns_is_number(source.text) && !columns_is_number(target.text) &&
        !(cell_is_one_of(source.text, SOURCE_NAMES) && cell_is_one_of(target.text, TARGET_NAMES)))
        *relation->end_names = text_format("%s,%s", source.text, target.text);
    return read_rows(layout, relation, edges);
}

static Status read_table(Table *table, const RelationTable *relation, EdgeList *edges) {
    if (table->columns == 0)
        return STATUS_OK;
    if (relation->layout == AS_MATRIX)
        return text_matrix_read(table, relation, edges);
    EdgeColumns layout = {0};
    Status status = read_pairs(table, relation, &layout, edges);
    column_list_free(&layout.features);
    return status;
}

/* An array with two rows has an edge in each column, unless the options choose columns. */
static Status open_table(const RelationTable *relation, Table **table) {
    const ImportOptions *options = relation->options;
    MatrixInfo info = {0};
    if (!edge_columns_are_chosen(options) && matrix_is_file(options->edges))
        TRY(matrix_file_describe(options->edges, &info));
    if (info.rows != 2) {
        Status status = table_open_edges(options->edges, options, table);
        return status == STATUS_OK ? status : neighbours_ask_instead(relation, status);
    }
    if (info.columns == 2)
        return FAIL_INPUT("%s has the shape (2, 2), whose edges could be its rows or its columns; "
                          "%ssave it as text",
                          options->edges,
                          relation->source_type ? "" : "give --edge-columns 1,2 for rows, or ");
    return table_open_transposed(options->edges, table);
}

/* The caller closes *table. */
static Status read_file(const RelationTable *relation, Table **table, EdgeList *edges) {
    if (relation->layout != AS_NEIGHBOURS) {
        TRY(open_table(relation, table));
        return read_table(*table, relation, edges);
    }
    EdgeColumns layout;
    TRY(neighbours_open(relation, table, &layout));
    return layout.table ? read_rows(&layout, relation, edges) : STATUS_OK;
}

Status table_edges_read_relation(const RelationTable *relation, EdgeList *edges) {
    Table *table = NULL;
    const ImportOptions *options = relation->options;
    edges->weighted = edge_weight_choice(options) != NULL;
    edges->typed = options->type_column != NULL;
    Status status = read_file(relation, &table, edges);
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
    RelationTable all = {tables->options,
                         &tables->nodes,
                         &tables->nodes,
                         .relations = &tables->relations,
                         .end_names = &tables->import->origin->edge_names,
                         .layout = layout_of_edges(tables->options, NULL),
                         .tables = tables};
    return table_edges_read_relation(&all, edges);
}
