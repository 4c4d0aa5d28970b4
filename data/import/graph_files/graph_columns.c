/* Which attribute holds the nodes' ids, and which attributes are columns. */
#include <inttypes.h>
#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "data/import/as_trained.h"
#include "data/import/graph_files/graph_tables.h"

/* These hold the nodes' names, unless their values repeat as classes do. */
static const char *const CAPTIONS[] = {"label", "name", "NodeLabel", "id"};
/* What programs save among the attributes for their own use. The first list tells the program. */
static const struct {
    const char *always[7], *at_times[3];
} OWN_ATTRIBUTES[] = {{{"r", "g", "b", "x", "y", "size"}, {"z"}},             /* Gephi */
                      {{"index", "x", "y", "vx", "vy"}, {"fx", "fy"}},        /* d3 */
                      {{"SUID", "selected"}, {"shared name", "shared_name"}}, /* Cytoscape */
                      {{"root_index"}, {NULL}},                               /* Cytoscape 2 */
                      {{"isGroup"}, {"gid"}}};                                /* yEd */

/* Ids */

static Status add_values(const Elements *nodes, ElementReader *reader, int32_t field,
                         bool must_differ, IdTable *values) {
    const char *name = elements_name(nodes, field);
    for (int64_t node = 0, line = 0; node < nodes->count; node++) {
        TRY(element_reader_next(reader, &line));
        const char *cell = element_reader_cell(reader, field);
        if (*cell)
            id_table_add(values, graph_cell_id(cell));
        if (must_differ && values->count == node)
            return FAIL_INPUT("%s, line %" PRId64 ": the %s '%s' is empty or that of an earlier "
                              "node; give each node one of its own",
                              nodes->path, line, table_excerpt(name).text,
                              table_excerpt(cell).text);
    }
    return STATUS_OK;
}

/* Sets `values` to the different ones that the nodes have, or for NO_FIELD to their positions. */
static Status list_values(const Elements *nodes, int32_t field, bool must_differ, IdTable *values) {
    id_table_free(values);
    for (int64_t node = 0; field == NO_FIELD && node < nodes->count; node++)
        id_table_add(values, (Id){.number = node});
    if (field == NO_FIELD)
        return STATUS_OK;
    ElementReader *reader = element_reader_open(nodes);
    Status status = add_values(nodes, reader, field, must_differ, values);
    element_reader_close(reader);
    return status;
}

static bool is_among(const char *choice, const char *name) {
    return import_names_column(choice, name, NO_COLUMN - 1);
}

/* Whether an option, or a prediction's model, has a use for the attribute. */
static bool is_wanted(const ImportOptions *options, const char *name) {
    return (!options->labels && is_among(options->label_column, name)) ||
           is_among(options->split_column, name) || is_among(options->feature_columns, name) ||
           is_among(options->keep_columns, name) ||
           (options->trained && trained_names_feature(options->trained, name));
}

/* Marks the captions, and takes the first that can serve as ids where those are still open. */
static Status find_captions(GraphTables *tables, bool needs_ids, bool *is_left_out,
                            int32_t *id_field) {
    const Elements *nodes = &tables->graph.nodes;
    for (int32_t field = FIRST_ATTRIBUTE, best = COUNT_OF(CAPTIONS);
         field < elements_field_count(nodes); field++) {
        const char *name = elements_name(nodes, field);
        int rank = 0;
        while (rank < COUNT_OF(CAPTIONS) &&
               !cell_is_one_of(name, (const char *[]){CAPTIONS[rank], NULL}))
            rank++;
        if (rank == COUNT_OF(CAPTIONS) || nodes->fields[field].is_list)
            continue;
        bool is_second_id = strcmp(CAPTIONS[rank], "id") == 0;
        if (!is_second_id && is_wanted(tables->graph.options, name))
            continue;
        TRY(list_values(nodes, field, false, &tables->ids));
        is_left_out[field] = is_second_id || 4 * tables->ids.count > 3 * nodes->fields[field].count;
        if (needs_ids && tables->ids.count == nodes->count && rank < best) {
            best = rank;
            *id_field = field;
        }
    }
    return STATUS_OK;
}

static bool are_alike(const IdTable *one, const IdTable *other) {
    for (int64_t i = 0; i < one->count; i++)
        if (id_table_find(other, id_table_at(one, i)) != i)
            return false;
    return true;
}

static Status settle_ids(GraphTables *tables, bool *is_left_out) {
    const ParsedGraph *graph = &tables->graph;
    const Elements *nodes = &graph->nodes;
    const char *choice = graph->options->id_column;
    int32_t chosen = choice ? elements_find(nodes, choice) : NO_FIELD;
    int32_t field = chosen != NO_FIELD                  ? chosen
                    : nodes->fields[FIELD_ID].count > 0 ? FIELD_ID
                                                        : graph->key_field;
    /* Cytoscape numbers the nodes anew in each session. */
    bool lacks_ids = graph->keys_only_count || elements_find(nodes, "SUID") != NO_FIELD;
    TRY(find_captions(tables, chosen == NO_FIELD && lacks_ids, is_left_out, &field));
    tables->id_name = chosen != NO_FIELD ? elements_name(nodes, chosen) : "id";
    column_list_add(&tables->node_fields, field);
    if (field != graph->key_field) {
        TRY(list_values(nodes, graph->key_field, true, &tables->keys));
        TRY(list_values(nodes, field, true, &tables->ids));
        tables->renames = !are_alike(&tables->keys, &tables->ids);
    }
    if (tables->renames && field != FIELD_ID && chosen == NO_FIELD)
        log_notice("%s: the nodes' ids are those of their attribute '%s'", graph->path,
                   elements_name(nodes, field));
    if (!tables->renames) {
        id_table_free(&tables->keys);
        id_table_free(&tables->ids);
    }
    return STATUS_OK;
}

/* Columns */

static void leave_out(const ParsedGraph *graph, const char *const *names, bool *is_left_out) {
    for (; *names; names++) {
        int32_t field = elements_find(&graph->nodes, *names);
        if (field != NO_FIELD)
            is_left_out[field] = !is_wanted(graph->options, *names);
    }
}

static void find_own_attributes(const ParsedGraph *graph, bool *is_left_out) {
    leave_out(graph, (const char *[]){graph->id_copy, NULL}, is_left_out);
    for (int i = 0; i < COUNT_OF(OWN_ATTRIBUTES); i++) {
        bool has_all = true;
        for (const char *const *name = OWN_ATTRIBUTES[i].always; *name; name++)
            has_all &= elements_find(&graph->nodes, *name) != NO_FIELD;
        if (has_all) {
            leave_out(graph, OWN_ATTRIBUTES[i].always, is_left_out);
            leave_out(graph, OWN_ATTRIBUTES[i].at_times, is_left_out);
        }
    }
}

static void choose_node_columns(GraphTables *tables, const bool *is_left_out) {
    const ImportOptions *options = tables->graph.options;
    const Elements *nodes = &tables->graph.nodes;
    StringList left_out = {0};
    for (int64_t i = 0; i < nodes->attributes.count; i++) {
        int32_t field = nodes->attributes.columns[i];
        const char *name = elements_name(nodes, field);
        /* Where --drop-columns names one, the tables must find it. */
        bool is_dropped = is_among(options->drop_columns, name) &&
                          !cell_is_one_of(name, (const char *[]){tables->id_name, NULL});
        bool is_id = field == tables->node_fields.columns[0];
        if (is_dropped || !(is_id || is_left_out[field]))
            column_list_add(&tables->node_fields, field);
        else if (!is_id)
            strings_append(&left_out, name, strlen(name));
    }
    char *names = strings_join(&left_out, ", ");
    if (left_out.count > 0 && !options->features)
        log_notice("%s: left out the attributes that name or draw the nodes: %s",
                   tables->graph.path, names);
    free(names);
    strings_free(&left_out);
}

static Status choose_edge_columns(GraphTables *tables) {
    ParsedGraph *graph = &tables->graph;
    const ImportOptions *options = graph->options;
    Elements *edges = &graph->edges;
    column_list_add(&tables->edge_fields, FIELD_SOURCE);
    column_list_add(&tables->edge_fields, FIELD_TARGET);
    for (int64_t i = 0; i < edges->attributes.count; i++)
        column_list_add(&tables->edge_fields, edges->attributes.columns[i]);
    int32_t weight = elements_find(edges, "weight");
    tables->weight_field = NO_FIELD;
    bool is_feature =
        is_among(options->edge_feature_columns, "value") ||
        (options->trained && strings_hold(&options->trained->edge_feature_names, "value"));
    if (weight == NO_FIELD && graph->weighs_by_value && !is_feature &&
        !is_among(options->weight_column, "value") && !is_among(options->type_column, "value"))
        weight = tables->weight_field = elements_find(edges, "value");
    /* As NetworkX and Gephi take an edge without one. */
    if (weight != NO_FIELD && !edges->fields[weight].fallback)
        edges->fields[weight].fallback = text_copy("1");
    /* Newman's files and d3's examples have their weights there. */
    if (weight == NO_FIELD && elements_find(edges, "value") != NO_FIELD &&
        !options->weight_column && !options->trained && !is_among(options->type_column, "value") &&
        !is_feature)
        return FAIL_INPUT("%s: the edges' attribute 'value' could be their weights; give "
                          "--weight-column value if it is, or --weight-column none",
                          graph->path);
    return STATUS_OK;
}

/* Direction */

static Status find_direction(GraphTables *tables, ElementReader *reader) {
    const ParsedGraph *graph = &tables->graph;
    const ImportOptions *options = graph->options;
    const Elements *edges = &graph->edges;
    bool has_directed = graph->is_directed, has_undirected = !graph->is_directed;
    for (int64_t edge = 0, line = 0; edges->fields[FIELD_DIRECTED].count > 0 && edge < edges->count;
         edge++) {
        TRY(element_reader_next(reader, &line));
        char flag = *element_reader_cell(reader, FIELD_DIRECTED);
        has_directed |= flag == '1';
        has_undirected |= flag == '0';
    }
    tables->is_undirected = !has_directed;
    /* Mirroring is quicker, but would not add up the weights of u-v and v-u, nor see relations. */
    tables->gives_both_ways = has_undirected && (has_directed || tables->edge_fields.count > 2) &&
                              !options->directed &&
                              !(options->trained && options->trained->directed);
    return STATUS_OK;
}

Status graph_tables_settle(GraphTables *tables) {
    const ParsedGraph *graph = &tables->graph;
    if (graph->nodes.count < 1 || graph->nodes.count > MAX_NODES)
        return FAIL_INPUT("%s has %s nodes, but a graph needs 1 to %s; check how it was written",
                          graph->path, text_count(graph->nodes.count).text,
                          text_count(MAX_NODES).text);
    bool *is_left_out = NEW_ZEROED(bool, elements_field_count(&graph->nodes));
    find_own_attributes(graph, is_left_out);
    Status status = settle_ids(tables, is_left_out);
    if (status == STATUS_OK)
        choose_node_columns(tables, is_left_out);
    free(is_left_out);
    TRY(status);
    TRY(choose_edge_columns(tables));
    ElementReader *reader = element_reader_open(&graph->edges);
    status = find_direction(tables, reader);
    element_reader_close(reader);
    return status;
}

void graph_tables_free(GraphTables *tables) {
    elements_free(&tables->graph.nodes);
    elements_free(&tables->graph.edges);
    column_list_free(&tables->node_fields);
    column_list_free(&tables->edge_fields);
    id_table_free(&tables->keys);
    id_table_free(&tables->ids);
}
