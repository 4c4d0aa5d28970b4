/* Each type finds its nodes as an untyped graph does (tables.c), and all relations are read between
 * the two halves of that. */
#include "data/import/tables/typed_tables.h"

#include <math.h>

#include "base/log.h"
#include "base/memory.h"
#include "data/import/layouts/graph_column.h"
#include "data/import/tables/edge_columns.h"
#include "data/import/tables/table_matrices.h"

typedef struct {
    ImportOptions options;
    Import import;
    Tables tables;
    Matrices matrices;
    char *id_column, *feature_columns; /* what those options say for this type */
} TypeReader;

typedef struct {
    const Import *import;
    TypedGraph *graph;
    const char *const *edges; /* [relations] */
    TypeReader *types;        /* [type_count] */
    int32_t type_count;
} Reader;

static NodeSet *nodes_of(const Reader *reader, int32_t type) {
    return &reader->types[type].tables.nodes;
}

static const char *name_of(const Reader *reader, int32_t type) {
    return strings_at(&reader->graph->type_names, type);
}

/* Nodes */

static Status begin_type(const Reader *reader, int32_t type, const TypeFiles *files) {
    TypeReader *own = &reader->types[type];
    ImportOptions *options = &own->options;
    *options = *reader->import->options;
    options->nodes = files->nodes;
    options->features = files->features;
    options->labels = files->labels;
    const StringList *names = &reader->graph->type_names;
    options->id_column = own->id_column = import_choice_for(options->id_column, names, type, true);
    options->feature_columns = own->feature_columns =
        import_choice_for(options->feature_columns, names, type, true);
    if (!files->labels)
        options->split = options->train = options->val = options->test = options->split_column =
            options->split_at = options->label_column = NULL;
    for (int32_t r = reader->graph->relation_count - 1; r >= 0; r--)
        if (reader->graph->relations[r].source_type == type ||
            reader->graph->relations[r].target_type == type)
            options->edges = reader->edges[r];
    own->import = *reader->import;
    own->import.options = options;
    own->import.dataset = &reader->graph->types[type];
    own->import.type_name = name_of(reader, type);
    own->import.known_nodes = files->known_nodes;
    own->tables = (Tables){.options = options, .import = &own->import, .nodes = nodes_new(options)};
    TRY(tables_begin_nodes(&own->tables, &own->matrices));
    if (!own->matrices.labels)
        return STATUS_OK;
    return matrices_match_rows(own->matrices.labels, options->labels, &own->tables.nodes);
}

/* These two options apply to the types that have a use for them. */
static Status apply_id_options(const Reader *reader) {
    const ImportOptions *options = reader->import->options;
    bool any_closed = false, any_positional = false;
    for (int32_t type = 0; type < reader->type_count; type++) {
        NodeSet *nodes = nodes_of(reader, type);
        any_closed |= nodes->mode != NODES_OPEN;
        any_positional |= nodes->is_positional;
        if (nodes->is_positional && options->first_id)
            nodes->first_id = *options->first_id == '1';
    }
    options = import_stated(options);
    if (options->first_id && !any_positional)
        log_notice("--first-id has no effect, since the nodes have ids of their own");
    if (options->unknown_nodes == UNKNOWN_NODES_DROP && !any_closed)
        log_notice("--unknown-nodes drop has no effect: without --nodes or --features, every id is "
                   "a node");
    return STATUS_OK;
}

static void renumber(const int32_t *new_number, Node *ends, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        ends[i] = new_number[ends[i]];
}

static Status close_type(const Reader *reader, int32_t type) {
    TRY(tables_complete_ids(&reader->types[type].tables));
    int32_t *new_number = nodes_close(nodes_of(reader, type), true);
    for (int32_t r = 0; r < reader->graph->relation_count; r++) {
        const Relation *relation = &reader->graph->relations[r];
        if (relation->source_type == type)
            renumber(new_number, relation->edges.sources, relation->edges.count);
        if (relation->target_type == type)
            renumber(new_number, relation->edges.targets, relation->edges.count);
    }
    free(new_number);
    return STATUS_OK;
}

static Status check_first_id(const Reader *reader, int32_t type) {
    if (!nodes_of(reader, type)->is_positional)
        return STATUS_OK;
    for (int32_t r = 0; r < reader->graph->relation_count; r++) {
        const Relation *relation = &reader->graph->relations[r];
        for (int64_t edge = 0; edge < relation->edges.count; edge++)
            if ((relation->source_type == type && relation->edges.sources[edge] == 0) ||
                (relation->target_type == type && relation->edges.targets[edge] == 0))
                return STATUS_OK;
    }
    return tables_ask_first_id(&reader->types[type].tables);
}

static Status finish_type(const Reader *reader, int32_t type) {
    TypeReader *own = &reader->types[type];
    if (own->tables.nodes.mode == NODES_OPEN)
        TRY(close_type(reader, type));
    TRY(tables_finish_nodes(&own->tables, &own->matrices));
    TRY(check_first_id(reader, type));
    own->import.dataset->ids = graph_column_export(&own->tables);
    return STATUS_OK;
}

static void add_items(IdTable *all, const IdTable *items) {
    for (int64_t i = 0; i < items->count; i++)
        id_table_add(all, id_table_at(items, i));
}

/* An option is of use if it is so to any one type. */
static Status check_options_used(const Reader *reader) {
    Tables all = {.options = reader->import->options, .import = &reader->types[0].import};
    for (int32_t type = 0; type < reader->type_count; type++) {
        const Tables *tables = &reader->types[type].tables;
        all.listed.took_id_option |= tables->listed.took_id_option ||
                                     tables->features.took_id_option ||
                                     tables->labels.took_id_option || tables->split.took_id_option;
        all.met_lists |= tables->met_lists;
        all.lists_settled |= tables->lists_settled;
        if (tables->lists_conflict)
            all.lists_conflict = tables->lists_conflict;
        add_items(&all.dropped_items, &tables->dropped_items);
        add_items(&all.dropped_items, &tables->dropped_edge_items);
        add_items(&all.categorical_items, &tables->categorical_items);
        add_items(&all.edge_feature_items, &tables->edge_feature_items);
    }
    Status status = table_options_check_used(&all);
    id_table_free(&all.dropped_items);
    id_table_free(&all.categorical_items);
    id_table_free(&all.edge_feature_items);
    return status;
}

/* Relations */

static Status match_axis(const Reader *reader, int32_t type, const Matrix *matrix, bool of_rows,
                         const char *path) {
    const MatrixInfo *info = matrix_info(matrix);
    NodeSet *nodes = nodes_of(reader, type);
    int64_t count = of_rows ? info->rows : info->columns;
    if (nodes->mode == NODES_OPEN && count >= 1 && count <= MAX_NODES &&
        count <= info->entries + MATRIX_MAX_UNSEEN_ROWS)
        nodes_number(nodes, count, path);
    if (nodes->mode == NODES_OPEN)
        return matrix_fail_shape(matrix, "(sources, targets), and store more than a trace of them");
    if (count != nodes->count)
        return FAIL_INPUT("%s has %s %s, but %s gives %s nodes of the type %s; its rows are the "
                          "sources, and its columns the targets",
                          path, text_count(count).text, of_rows ? "rows" : "columns", nodes->origin,
                          text_count(nodes->count).text, name_of(reader, type));
    return nodes->reordered ? STATUS_OK : nodes_match_order(nodes, path);
}

typedef struct {
    const Matrix *matrix;
    EdgeList *edges;
    bool has_weights; /* some value is neither 0 nor 1 */
} Adjacency;

static Status take_entries(void *context, const MatrixEntries *entries) {
    Adjacency *adjacency = context;
    for (int64_t i = 0; i < entries->count; i++) {
        double value = entries->values[i];
        if (!(value >= 0) || !isfinite((float)value))
            return matrix_fail_value(adjacency->matrix, entries, i,
                                     "but weights must not be negative, and finite in float32");
        adjacency->has_weights |= value != 0 && value != 1;
        if (value != 0)
            TRY(edge_list_add(adjacency->edges, (Node)entries->rows[i], (Node)entries->columns[i],
                              (float)value));
    }
    return STATUS_OK;
}

static Status read_adjacency(const Reader *reader, Relation *relation, Matrix *matrix,
                             const char *path) {
    TRY(match_axis(reader, relation->source_type, matrix, true, path));
    TRY(match_axis(reader, relation->target_type, matrix, false, path));
    relation->edges.weighted = true;
    Adjacency adjacency = {matrix, &relation->edges, false};
    TRY(matrix_visit(matrix, take_entries, &adjacency));
    relation->edges.weighted = adjacency.has_weights;
    return STATUS_OK;
}

static EdgesAs layout_of(const Reader *reader, int32_t r) {
    return layout_of_edges(reader->import->options, reader->graph->relations[r].name);
}

/* Reads a relation at once if it is an adjacency matrix: that may give the nodes, which the tables
 * of other relations then refer to. */
static Status read_if_adjacency(const Reader *reader, int32_t r, bool *is_adjacency) {
    const char *path = reader->edges[r];
    *is_adjacency = false;
    if (!matrix_is_file(path) || matrix_file_has_strings(path) ||
        layout_of(reader, r) == AS_NEIGHBOURS)
        return STATUS_OK;
    Matrix *matrix = NULL;
    TRY(matrix_open(path, &matrix));
    const MatrixInfo *info = matrix_info(matrix);
    bool is_stated = info->sparse || layout_of(reader, r) == AS_MATRIX;
    *is_adjacency = is_stated || (!edge_columns_are_chosen(reader->import->options) &&
                                  info->rank == 2 && info->rows != 2 && info->columns != 2);
    Status status = STATUS_OK;
    if (*is_adjacency) {
        Relation *relation = &reader->graph->relations[r];
        bool is_sure =
            is_stated || (nodes_of(reader, relation->source_type)->count == info->rows ||
                          nodes_of(reader, relation->target_type)->count == info->columns);
        status = is_sure ? read_adjacency(reader, relation, matrix, path)
                         : matrix_fail_shape(matrix, "(2, edges) or (edges, 2); choose two columns "
                                                     "with --edge-columns, or save an adjacency "
                                                     "matrix as a sparse one");
    }
    matrix_close(matrix);
    return status;
}

static Status read_table(const Reader *reader, int32_t r) {
    Relation *relation = &reader->graph->relations[r];
    ImportOptions options = *reader->import->options;
    options.edges = reader->edges[r];
    StringList keys = {0};
    for (const Relation *own = reader->graph->relations;
         own < reader->graph->relations + reader->graph->relation_count; own++)
        strings_adopt(&keys, text_format("%s:%s:%s", name_of(reader, own->source_type), own->name,
                                         name_of(reader, own->target_type)));
    char *columns = import_choice_for(options.edge_columns, &keys, r, true);
    strings_free(&keys);
    options.edge_columns = columns;
    RelationTable table = {&options,
                           nodes_of(reader, relation->source_type),
                           nodes_of(reader, relation->target_type),
                           name_of(reader, relation->source_type),
                           name_of(reader, relation->target_type),
                           .layout = layout_of(reader, r),
                           .tables = &reader->types[relation->source_type].tables};
    Status status = table_edges_read_relation(&table, &relation->edges);
    free(columns);
    return status;
}

static Status check_weights(const Reader *reader) {
    const char *choice = edge_weight_choice(import_stated(reader->import->options));
    for (int32_t r = 0; r < reader->graph->relation_count; r++)
        if (!choice || reader->graph->relations[r].edges.weighted)
            return STATUS_OK;
    return FAIL_INPUT("--weight-column: no file of --edges has a column '%s'; check its spelling",
                      choice);
}

static Status read_all(const Reader *reader, const TypeFiles *types, bool *is_adjacency) {
    int32_t relations = reader->graph->relation_count;
    for (int32_t type = 0; type < reader->type_count; type++)
        TRY(begin_type(reader, type, &types[type]));
    for (int32_t r = 0; r < relations; r++)
        TRY(read_if_adjacency(reader, r, &is_adjacency[r]));
    TRY(apply_id_options(reader));
    for (int32_t r = 0; r < relations; r++)
        if (!is_adjacency[r])
            TRY(read_table(reader, r));
    TRY(check_weights(reader));
    for (int32_t type = 0; type < reader->type_count; type++)
        TRY(finish_type(reader, type));
    return check_options_used(reader);
}

Status typed_tables_fill(const Import *import, const TypeFiles *types, const char *const *edges,
                         TypedGraph *graph) {
    int32_t count = (int32_t)graph->type_names.count;
    Reader reader = {import, graph, edges, NEW_ZEROED(TypeReader, count), count};
    bool *is_adjacency = NEW_ARRAY(bool, graph->relation_count);
    Status status = read_all(&reader, types, is_adjacency);
    for (int32_t type = 0; type < count; type++) {
        tables_free(&reader.types[type].tables, &reader.types[type].matrices);
        free(reader.types[type].id_column);
        free(reader.types[type].feature_columns);
    }
    free(is_adjacency);
    free(reader.types);
    return status;
}
