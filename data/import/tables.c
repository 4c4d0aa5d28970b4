/* Joins the tables of a graph. The nodes come from the features, else from a table without ids,
 * else from all the ids that are met, in sorted order. */
#include "data/import/tables.h"

#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "data/import/lookalikes.h"

static Status check_options(const ImportOptions *options) {
    if (options->label_column && !options->labels && !options->features)
        return FAIL_INPUT("--label-column needs --labels or --features, the table that has it");
    if (options->id_column && !options->features && !options->labels && !options->split)
        return FAIL_INPUT("--id-column is for --features, --labels and --split; choose the columns "
                          "of --edges with --edge-columns");
    return STATUS_OK;
}

static Status check_id_option(const Tables *tables) {
    const char *choice = tables->options->id_column;
    if (!choice || tables->features.took_id_option || tables->labels.took_id_option ||
        tables->split.took_id_option)
        return STATUS_OK;
    if (strcmp(choice, "none") == 0)
        return FAIL_INPUT("--id-column none fits no table, since each has a column of ids; leave "
                          "the option out, or rename that column");
    return FAIL_INPUT("--id-column %s: no table of features, labels or split has such a column "
                      "that can hold node ids",
                      choice);
}

static Status open_node_tables(Tables *tables) {
    const ImportOptions *options = tables->options;
    if (options->features)
        TRY(table_features_open(tables));
    if (options->labels || options->label_column)
        TRY(table_labels_open(tables, options->labels ? options->labels : options->features));
    if (options->split)
        TRY(table_split_open(tables));
    TRY(check_id_option(tables));
    if (tables->labels.table && tables->labels.id_column == NO_COLUMN)
        TRY(node_table_match_rows(&tables->labels, &tables->nodes));
    if (tables->split.table && tables->split.id_column == NO_COLUMN)
        TRY(node_table_match_rows(&tables->split, &tables->nodes));
    return STATUS_OK;
}

static Status add_ids(const NodeTable *rows, NodeSet *nodes) {
    if (!rows->table)
        return STATUS_OK;
    table_rewind(rows->table);
    Node node = 0;
    while (table_next(rows->table))
        TRY(nodes_read(nodes, rows->table, rows->id_column, &node));
    return rows->table->status;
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

static Status close_open_nodes(Tables *tables, EdgeList *edges) {
    NodeSet *nodes = &tables->nodes;
    int64_t in_edges = nodes->ids.count;
    TRY(add_ids(&tables->labels, nodes));
    TRY(add_ids(&tables->split, nodes));
    if (nodes->ids.count == 0)
        return FAIL_INPUT("%s has no edges, and no other table gives any nodes",
                          tables->options->edges);
    if (nodes->ids.count > in_edges && in_edges > 0)
        log_notice("%s nodes of the labels or the split are in no edge",
                   text_count(nodes->ids.count - in_edges).text);
    lookalikes_notice(&nodes->ids.texts, tables->options->edges, "nodes");
    int32_t *new_number = nodes_close(nodes, true);
    for (int64_t edge = 0; edge < edges->count; edge++) {
        edges->sources[edge] = new_number[edges->sources[edge]];
        edges->targets[edge] = new_number[edges->targets[edge]];
    }
    free(new_number);
    return STATUS_OK;
}

static Status read_graph(Tables *tables, EdgeList *edges, Import *import) {
    Dataset *dataset = import->dataset;
    TRY(check_options(tables->options));
    TRY(open_node_tables(tables));
    TRY(table_edges_read(tables, edges));
    if (tables->nodes.mode == NODES_OPEN)
        TRY(close_open_nodes(tables, edges));
    TRY(check_mixed_ids(&tables->nodes.ids,
                        tables->nodes.origin ? tables->nodes.origin : "the tables"));
    dataset->nodes = tables->nodes.count;
    if (tables->labels.table)
        TRY(table_labels_read(tables, dataset));
    if (tables->split.table)
        TRY(table_split_read(tables, dataset));
    if (tables->features.table)
        TRY(table_features_attach(tables, dataset));
    dataset->ids = nodes_export(&tables->nodes);
    id_table_free(&tables->nodes.ids);
    EdgeStream stream = edge_list_stream(edges, tables->options->edges);
    return edges_build(&stream, dataset, &import->merged_edges);
}

Status tables_read(Import *import) {
    Tables tables = {
        .options = import->options, .class_column = NO_COLUMN, .split_column = NO_COLUMN};
    EdgeList edges = {0};
    Status status = read_graph(&tables, &edges, import);
    edge_list_free(&edges);
    id_table_free(&tables.nodes.ids);
    table_close(tables.features.table);
    table_close(tables.labels.table);
    table_close(tables.split.table);
    free(tables.feature_rows);
    return status;
}
