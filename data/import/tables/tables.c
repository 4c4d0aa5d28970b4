/* Joins the tables of a graph. The nodes come from --nodes, else from the features, else from a
 * table or matrix without ids, else from all the ids that are met, in sorted order. */
#include "data/import/tables/tables.h"

#include <inttypes.h>
#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "data/dataset_types.h"
#include "data/import/lookalikes.h"
#include "data/import/tables/table_matrices.h"

/* Opening */

static bool has_split_lists(const ImportOptions *options) {
    return options->train || options->val || options->test;
}

Status tables_need_nodes(Tables *tables) {
    NodeTable *rows = &tables->features;
    if (tables->nodes.mode != NODES_OPEN || !rows->table)
        return STATUS_OK;
    return rows->id_column == NO_COLUMN ? node_table_match_rows(rows, &tables->nodes)
                                        : node_table_list(rows, &tables->nodes);
}

static Status read_node_list(Tables *tables) {
    NodeTable *rows = &tables->listed;
    const char *choice = tables->options->id_column;
    TRY(node_table_open(tables->options->nodes, tables->options, rows));
    if (rows->table->columns - rows->first_column == 1) {
        rows->id_column = rows->first_column;
        rows->took_id_option = choice && (columns_has_name(rows->table, choice) ||
                                          strtol(choice, NULL, 10) == rows->id_column + 1);
    } else {
        TRY(node_table_find_ids(rows, choice, NO_COLUMN));
    }
    if (rows->id_column == NO_COLUMN)
        return FAIL_INPUT("%s has no column headed id; name the one with the nodes by --id-column",
                          rows->table->path);
    if (!columns_counts_rows(rows->table, rows->id_column))
        columns_notice_numbered_row(rows->table, "nodes");
    return node_table_list(rows, &tables->nodes);
}

/* The file that --split-column is in, where --split names none. */
static const char *find_split_file(const Tables *tables) {
    const Table *candidates[] = {tables->features.table, tables->labels.table,
                                 tables->listed.table};
    const char *path = tables->options->features;
    for (int i = COUNT_OF(candidates) - 1; i >= 0; i--)
        if (candidates[i] &&
            (!path || columns_has_name(candidates[i], tables->options->split_column)))
            path = candidates[i]->path;
    return path;
}

static Status open_node_tables(Tables *tables, Matrices *matrices) {
    const ImportOptions *options = tables->options;
    if (options->nodes)
        TRY(read_node_list(tables));
    TRY(matrices_open_nodes(matrices, tables));
    if (options->features && !matrices->features)
        TRY(table_features_open(tables));
    const char *labels = options->labels     ? options->labels
                         : options->features ? options->features
                                             : options->nodes;
    if ((options->labels || options->label_column) && !matrices->labels)
        TRY(table_labels_open(tables, labels));
    const char *split = options->split          ? options->split
                        : options->split_column ? find_split_file(tables)
                                                : NULL;
    if (options->split_column && !split)
        return FAIL_INPUT("--split-column needs a table that has it; give one with --split");
    return split ? table_split_open(tables, split) : STATUS_OK;
}

static Status match_positional_tables(Tables *tables) {
    if (tables->labels.table && tables->labels.id_column == NO_COLUMN)
        TRY(node_table_match_rows(&tables->labels, &tables->nodes));
    if (tables->split.table && tables->split.id_column == NO_COLUMN && !tables->split_has_lists)
        TRY(node_table_match_rows(&tables->split, &tables->nodes));
    return STATUS_OK;
}

/* The nodes */

/* Adds the ids of labels and split to an open set. */
static Status add_other_ids(Tables *tables) {
    const NodeTable *rows = &tables->labels;
    if (rows->table && rows->id_column != NO_COLUMN) {
        table_rewind(rows->table);
        Node node = 0;
        while (table_next(rows->table))
            TRY(node_table_node(rows, &tables->nodes, 0, &node));
        TRY(rows->table->status);
    }
    if (tables->split.table)
        TRY(table_split_read(tables, NULL));
    return table_split_read_lists(tables, NULL);
}

/* Matrix Market counts from 1, but the tables beside it may have been written from 0. */
static Status find_first_id(Tables *tables) {
    NodeSet numbered = tables->nodes;
    tables->nodes = (NodeSet){0};
    Status status = add_other_ids(tables);
    IdTable ids = tables->nodes.ids;
    tables->nodes = numbered;
    bool has_zero = id_table_find(&ids, (Id){.number = 0}) != ID_ABSENT;
    bool has_last = id_table_find(&ids, (Id){.number = numbered.count}) != ID_ABSENT;
    bool has_numbers = ids.count > ids.texts.count;
    id_table_free(&ids);
    TRY(status);
    if (has_numbers && !has_zero && !has_last)
        return FAIL_INPUT("%s counts its nodes from 1, but the ids of the other tables could count "
                          "from 0 or 1; give --first-id 0 or --first-id 1",
                          tables->options->edges);
    tables->nodes.first_id = has_last && !has_zero;
    return STATUS_OK;
}

static Status settle_first_id(Tables *tables, const Matrices *matrices) {
    const char *choice = tables->options->first_id;
    NodeSet *nodes = &tables->nodes;
    if (choice && !nodes->is_positional)
        return FAIL_INPUT("--first-id is for nodes that come from a table or matrix without ids, "
                          "and here they do not; leave it out");
    if (choice)
        nodes->first_id = *choice == '1';
    else if (nodes->is_positional && matrices->edges && matrix_info(matrices->edges)->is_text &&
             matrices->is_adjacency)
        TRY(find_first_id(tables));
    return STATUS_OK;
}

/* As 1,200 or 1.200 or 1 200, where the space may be a no-break one. */
static bool has_thousands_separator(const char *text) {
    size_t digits = strspn(text, "0123456789");
    size_t separator = strspn(text + digits, ",.' \xc2\xa0\xe2\x80\xaf");
    return digits >= 1 && digits <= 3 && separator > 0 &&
           strspn(text + digits + separator, "0123456789") == 3;
}

/* A spreadsheet's formatting or a note among the rows shows as ids of text among numbers. */
static Status check_mixed_ids(const IdTable *ids, const char *origin) {
    static const char *const TOTALS[] = {"total", "totals", "grand total", "sum", NULL};
    const StringList *texts = &ids->texts;
    if (texts->count == 0 || texts->count == ids->count)
        return STATUS_OK;
    const char *first = strings_at(texts, 0);
    if (has_thousands_separator(first))
        return FAIL_INPUT(
            "%s: the node id '%s' seems to have a thousands separator; write ids without one",
            origin, table_excerpt(first).text);
    if (texts->count == 1 && cell_is_one_of(first, TOTALS))
        return FAIL_INPUT("%s: '%s' is the only node id that is no number; remove its row", origin,
                          first);
    log_notice("%s node ids are whole numbers, but %s are not, such as '%s'; all are nodes",
               text_count(ids->count - texts->count).text, text_count(texts->count).text,
               table_excerpt(first).text);
    return STATUS_OK;
}

static bool first_node_has_edges(const Dataset *dataset) {
    bool found = dataset->offsets[1] > 0;
    for (int64_t edge = 0; edge < dataset->edges && !found; edge++)
        found = dataset->sources[edge] == 0;
    return found;
}

/* Ids from 1 fit the rows as well, where the last node has no edges. */
static void notice_unused_zero(const Tables *tables, const Dataset *dataset) {
    if (tables->nodes.is_positional && !tables->options->first_id && !tables->import->source &&
        dataset->edges > 0 && !first_node_has_edges(dataset))
        log_notice("%s never names node 0, the first row of %s; give --first-id 1 if its ids count "
                   "from 1",
                   tables->options->edges, tables->nodes.origin);
}

/* A single column of words does not show whether the first is a header. */
static Status check_first_listed(const Tables *tables, const Dataset *dataset) {
    const Table *table = tables->listed.table;
    if (!table || table->has_header || table->kind != TABLE_TEXT || tables->listed.took_id_option ||
        cell_kind(columns_name(table, tables->listed.id_column)) != CELL_TEXT ||
        (dataset->labels && dataset_has_label(dataset, 0)) || first_node_has_edges(dataset))
        return STATUS_OK;
    return FAIL_INPUT("%s: line %" PRId64 " could be a header, or a node without edges; give "
                      "--id-column '%s' if it is a header, or --id-column %" PRId32 " if not",
                      table->path, table->first_line, nodes_name(&tables->nodes, 0).text,
                      tables->listed.id_column + 1);
}

Status tables_complete_ids(Tables *tables) {
    NodeSet *nodes = &tables->nodes;
    int64_t in_edges = nodes->ids.count;
    TRY(add_other_ids(tables));
    if (nodes->ids.count == 0)
        return FAIL_INPUT("%s has no edges, and no other table gives any nodes",
                          tables->options->edges);
    if (nodes->ids.count > in_edges && in_edges > 0)
        log_notice("%s nodes of the labels or the split are in no edge",
                   text_count(nodes->ids.count - in_edges).text);
    lookalikes_notice(&nodes->ids.texts, tables->options->edges, "nodes");
    return STATUS_OK;
}

/* The graph */

Status tables_begin_nodes(Tables *tables, Matrices *matrices) {
    if (tables->import->known_nodes > 0)
        nodes_number(&tables->nodes, tables->import->known_nodes, tables->import->source);
    TRY(open_node_tables(tables, matrices));
    if (tables->features.table)
        TRY(table_features_read(tables, tables->import->dataset));
    return match_positional_tables(tables);
}

static Status read_nodes_and_edges(Tables *tables, Matrices *matrices, EdgeList *edges) {
    NodeSet *nodes = &tables->nodes;
    TRY(tables_begin_nodes(tables, matrices));
    TRY(matrices_open_edges(matrices, tables));
    TRY(settle_first_id(tables, matrices));
    if (nodes->drops_unknown && nodes->mode == NODES_OPEN)
        return FAIL_INPUT("--unknown-nodes drop needs --nodes or --features, since without them "
                          "every id is a node");
    if (!matrices->edges)
        TRY(table_edges_read(tables, edges));
    if (nodes->mode == NODES_OPEN) {
        nodes_add_small_ids(nodes, edges);
        TRY(tables_complete_ids(tables));
        nodes_close_with_edges(nodes, edges);
    }
    return STATUS_OK;
}

Status tables_finish_nodes(Tables *tables, Matrices *matrices) {
    const NodeSet *nodes = &tables->nodes;
    Dataset *dataset = tables->import->dataset;
    TRY(check_mixed_ids(&nodes->ids, nodes->origin ? nodes->origin : "the tables"));
    dataset->nodes = tables->nodes.count;
    TRY(matrices_read_nodes(matrices, tables));
    if (tables->labels.table)
        TRY(table_labels_read(tables, dataset));
    if (tables->split.table || has_split_lists(tables->options))
        dataset->split = NEW_ZEROED(uint8_t, dataset->nodes);
    if (tables->split.table)
        TRY(table_split_read(tables, dataset->split));
    return table_split_read_lists(tables, dataset->split);
}

static Status read_graph(Tables *tables, Matrices *matrices, EdgeList *edges) {
    Import *import = tables->import;
    Dataset *dataset = import->dataset;
    TRY(table_options_check(tables->options));
    TRY(read_nodes_and_edges(tables, matrices, edges));
    TRY(tables_finish_nodes(tables, matrices));
    TRY(table_options_check_used(tables));
    if (edges->typed)
        dataset_name_relations(dataset, &tables->relations, edges);
    EdgeStream stream = edge_list_stream(edges, tables->options->edges);
    TRY(matrices->edges ? matrices_read_edges(matrices, tables)
                        : edges_build(&stream, dataset, &import->merged_edges));
    edge_list_free(edges);
    TRY(check_first_listed(tables, dataset));
    if (!matrices->is_adjacency)
        notice_unused_zero(tables, dataset);
    dataset->ids = nodes_export(&tables->nodes);
    return STATUS_OK;
}

void tables_free(Tables *tables, Matrices *matrices) {
    matrices_close(matrices);
    id_table_free(&tables->nodes.ids);
    table_close(tables->listed.table);
    table_close(tables->features.table);
    table_close(tables->labels.table);
    table_close(tables->split.table);
    column_list_free(&tables->label_columns);
    column_list_free(&tables->split_columns);
    id_table_free(&tables->dropped_items);
    free(tables->lists_conflict);
    id_table_free(&tables->relations);
}

Status tables_read(Import *import) {
    Tables tables = {.options = import->options,
                     .import = import,
                     .nodes.drops_unknown = import->options->unknown_nodes == UNKNOWN_NODES_DROP};
    Matrices matrices = {0};
    EdgeList edges = {0};
    Status status = read_graph(&tables, &matrices, &edges);
    edge_list_free(&edges);
    tables_free(&tables, &matrices);
    return status;
}
