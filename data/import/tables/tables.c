/* Joins the tables of a graph. The nodes come from --nodes, else from the features, else from a
 * table or matrix without ids, else from all the ids that are met, in sorted order. */
#include "data/import/tables/tables.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "data/dataset/dataset_types.h"
#include "data/import/layouts/graph_column.h"
#include "data/import/layouts/split_archive.h"
#include "data/import/layouts/triplets.h"
#include "data/import/steps/labels.h"
#include "data/import/steps/lookalikes.h"
#include "data/import/steps/split.h"
#include "data/import/tables/table_edge_features.h"
#include "data/import/tables/table_matrices.h"

/* Opening */

static bool has_split_lists(const ImportOptions *options) {
    return options->train || options->val || options->test;
}

bool tables_have_triplets(const Tables *tables) {
    return tables->options->features &&
           layout_of_features(tables->options, tables->import->type_name) == AS_TRIPLETS;
}

Status tables_need_nodes(Tables *tables) {
    NodeTable *rows = &tables->features;
    if (tables->nodes.mode != NODES_OPEN || !rows->table)
        return STATUS_OK;
    return rows->id_column == NO_COLUMN ? node_table_match_rows(rows, &tables->nodes)
                                        : node_table_list(rows, &tables->nodes);
}

static bool has_typed_labels(const Table *table, const ImportOptions *options) {
    return table->kind == TABLE_TYPED &&
           (options->label_column ? columns_has_name(table, options->label_column)
                                  : columns_find(table, LABEL_NAMES) != NO_COLUMN);
}

static Status read_node_list(Tables *tables) {
    NodeTable *rows = &tables->listed;
    const char *choice = tables->options->id_column;
    TRY(node_table_open(tables->options->nodes, tables->import, rows));
    if (rows->table->columns - rows->first_column == 1 + rows->table->has_graphs &&
        !has_typed_labels(rows->table, tables->options)) {
        rows->id_column = rows->first_column;
        rows->id_column += rows->table->has_graphs && rows->id_column == rows->table->graph_column;
        rows->took_id_option = choice && (columns_has_name(rows->table, choice) ||
                                          strtol(choice, NULL, 10) == rows->id_column + 1);
    } else {
        TRY(node_table_find_ids(rows, choice, NO_COLUMN));
    }
    if (rows->id_column == NO_COLUMN && rows->table->kind == TABLE_TYPED)
        return node_table_match_rows(rows, &tables->nodes);
    if (rows->id_column == NO_COLUMN)
        return FAIL_INPUT("%s has no column headed id; name the one with the nodes by --id-column",
                          rows->table->path);
    if (columns_may_be_numbered_header(rows->table) && rows->table->samples[0].repeats > 0 &&
        rows->id_column == 0)
        columns_assume_header(rows->table);
    TRY(graph_column_check(tables, rows));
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

/* Whether labels and split are looked for in tables that were not given for them. */
static bool looks_for_targets(const Tables *tables) {
    const ImportOptions *options = tables->options;
    return !tables->import->source && (!tables->import->type_name || options->labels);
}

/* A database gives every node a label, which is no class where all have the same. */
static Status find_label_column(const NodeTable *rows, int32_t *column) {
    Table *table = rows->table;
    *column = columns_find(table, LABEL_NAMES);
    if (*column != NO_COLUMN && table->samples[*column].is_no_data)
        *column = NO_COLUMN;
    bool varies = false;
    if (*column == NO_COLUMN && table->database.label >= 0)
        TRY(columns_vary(table, table->database.label, &varies));
    *column = varies ? table->database.label : *column;
    return STATUS_OK;
}

/* Without --labels, a column of the other tables gives them: the chosen one, or one headed so. */
static Status open_labels(Tables *tables) {
    const ImportOptions *options = tables->options;
    const char *path = options->labels;
    int32_t column = NO_COLUMN;
    const NodeTable *others[] = {&tables->features, &tables->listed};
    for (int i = 0; i < COUNT_OF(others) && !path; i++) {
        const Table *table = others[i]->table;
        if (table && options->label_column && columns_has_name(table, options->label_column))
            path = table->path;
        if (!table || options->label_column || !table->has_header || table->is_predictions ||
            !looks_for_targets(tables))
            continue;
        TRY(find_label_column(others[i], &column));
        if (column == NO_COLUMN || tables_drops_column(tables, table, column) ||
            node_table_is_kept(others[i], column))
            continue;
        path = table->path;
        log_notice("%s: the labels are those of the column '%s'", path,
                   columns_name(table, column));
    }
    if (!path && options->label_column)
        path = options->features ? options->features : options->nodes;
    return path ? table_labels_open(tables, path, column) : STATUS_OK;
}

static Status open_split(Tables *tables) {
    const ImportOptions *options = tables->options;
    const char *split = options->split          ? options->split
                        : options->split_column ? find_split_file(tables)
                                                : NULL;
    tables->split_is_archive = split_is_archive(options->split);
    if (tables->split_is_archive)
        return STATUS_OK;
    if (split)
        return table_split_open(tables, split);
    if (options->split_column)
        return FAIL_INPUT("--split-column needs a table that has it; give one with --split");
    if (!has_split_lists(options) && !options->split_fractions && looks_for_targets(tables))
        TRY(table_split_open_beside(tables));
    if (options->split_at && !tables->split.table)
        return FAIL_INPUT("--split-at cuts a column of numbers or dates; name it with "
                          "--split-column");
    return STATUS_OK;
}

static Status open_node_tables(Tables *tables, Matrices *matrices) {
    const ImportOptions *options = tables->options;
    TRY(graph_column_begin(tables));
    if (options->nodes)
        TRY(read_node_list(tables));
    TRY(matrices_open_nodes(matrices, tables));
    if (tables_have_triplets(tables))
        TRY(triplets_read(tables));
    else if (options->features && !matrices->features)
        TRY(table_features_open(tables));
    TRY(graph_column_check(tables, &tables->features));
    if (!matrices->labels)
        TRY(open_labels(tables));
    if (tables->labels.table && !table_is_same_file(tables->labels.table, tables->features.table))
        TRY(graph_column_check(tables, &tables->labels));
    TRY(open_split(tables));
    return tables->nodes.has_graphs && !tables->split_has_graphs
               ? graph_column_check(tables, &tables->split)
               : STATUS_OK;
}

static Status match_positional_tables(Tables *tables) {
    if (tables->labels.table && tables->labels.id_column == NO_COLUMN)
        TRY(node_table_match_rows(&tables->labels, &tables->nodes));
    if (tables->split.table && tables->split.id_column == NO_COLUMN && !tables->split_has_lists &&
        !tables->split_has_graphs)
        TRY(node_table_match_rows(&tables->split, &tables->nodes));
    return STATUS_OK;
}

/* The nodes */

/* Adds the ids of labels and split to an open set. */
static Status add_other_ids(Tables *tables) {
    const NodeTable *rows = &tables->labels;
    if (rows->table && rows->id_column != NO_COLUMN) {
        node_table_rewind(rows, NULL);
        Node node = 0;
        while (table_next(rows->table))
            TRY(node_table_node(rows, &tables->nodes, 0, &node));
        TRY(rows->table->status);
    }
    if (tables->triplets)
        triplets_add_ids(tables->triplets, &tables->nodes);
    if (tables->split.table)
        TRY(table_split_read(tables, NULL));
    return table_split_read_lists(tables, NULL);
}

/* Matrix Market and MATLAB count from 1, but the tables beside it may have been written from 0. */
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
    const char *stated = import_stated(tables->options)->first_id;
    if (stated && *stated == '1' && !nodes->is_positional &&
        nodes_find(nodes, (Id){.number = 0}) != ID_ABSENT)
        return FAIL_INPUT("--first-id 1 contradicts %s, which has the id 0; leave it out",
                          nodes->origin);
    if (stated && !nodes->is_positional && layout_of_edges(tables->options, NULL) != AS_MATRIX)
        log_notice("--first-id has no effect, since the nodes have ids of their own");
    if (choice && nodes->is_positional)
        nodes->first_id = *choice == '1';
    else if (nodes->is_positional && matrices->edges &&
             matrix_info(matrices->edges)->counts_from_one && matrices->is_adjacency)
        TRY(find_first_id(tables));
    return STATUS_OK;
}

Status tables_complete_ids(Tables *tables) {
    NodeSet *nodes = &tables->nodes;
    int64_t in_edges = nodes->ids.count;
    TRY(tables_check_label_ids(tables));
    TRY(add_other_ids(tables));
    if (nodes->ids.count == 0)
        return FAIL_INPUT("%s has no edges, and no other table gives any nodes",
                          tables->options->edges);
    if (nodes->ids.count > in_edges && in_edges > 0)
        log_notice("%s nodes of %sthe labels or the split are in no edge",
                   text_count(nodes->ids.count - in_edges).text,
                   tables->triplets ? "the features, " : "");
    const char *type = tables->import->type_name;
    return lookalikes_check(tables->options, &nodes->ids.texts,
                            type ? type : tables->options->edges, "nodes");
}

/* The graph */

/* Of a typed graph, those of the labelled type. A source's own paths do not outlast its reader. */
static void note_files(const Tables *tables) {
    const ImportOptions *options = tables->options;
    if (tables->import->source || (tables->import->type_name && !options->labels))
        return;
    bool is_listed =
        tables->labels.table && table_is_same_file(tables->labels.table, tables->listed.table);
    tables->import->origin->labels = options->labels ? options->labels
                                     : is_listed     ? options->nodes
                                                     : options->features;
    tables->import->origin->features = options->features;
    const NodeTable *features = &tables->features;
    tables->import->origin->features_lack_ids =
        features->table ? features->id_column == NO_COLUMN : !tables->triplets;
    if (features->table)
        tables->import->origin->decimal = table_shown_decimal(features->table);
}

Status tables_begin_nodes(Tables *tables, Matrices *matrices) {
    if (tables->import->known_nodes > 0)
        nodes_number(&tables->nodes, tables->import->known_nodes, tables->import->source);
    TRY(open_node_tables(tables, matrices));
    note_files(tables);
    if (tables->features.table)
        TRY(table_features_read(tables, tables->import->dataset));
    return match_positional_tables(tables);
}

static Status read_nodes_and_edges(Tables *tables, Matrices *matrices, EdgeList *edges) {
    NodeSet *nodes = &tables->nodes;
    TRY(tables_begin_nodes(tables, matrices));
    TRY(matrices_open_edges(matrices, tables));
    TRY(settle_first_id(tables, matrices));
    if (import_stated(tables->options)->unknown_nodes == UNKNOWN_NODES_DROP &&
        nodes->mode == NODES_OPEN)
        log_notice("--unknown-nodes drop has no effect: without --nodes or --features, every id is "
                   "a node");
    if (!matrices->edges)
        TRY(table_edges_read(tables, edges));
    if (tables->import->edge_feature_file)
        TRY(table_edge_features_read_file(tables->import->edge_feature_file, tables->import,
                                          edges));
    if (nodes->mode == NODES_OPEN) {
        TRY(nodes_add_small_ids(nodes, edges));
        TRY(tables_complete_ids(tables));
        nodes_close_with_edges(nodes, edges);
    }
    return STATUS_OK;
}

/* Whether a prediction has found labels and split by itself, only to copy them to its output. */
static bool only_copies_targets(const ImportOptions *options) {
    return options->trained && !options->shows_labels && !options->needs_split;
}

static Status read_labels(Tables *tables, Dataset *dataset) {
    const ImportOptions *stated = import_stated(tables->options);
    Status status = table_labels_read(tables, dataset);
    if (status != STATUS_BAD_INPUT || !only_copies_targets(stated) || stated->labels ||
        stated->label_column)
        return status;
    log_notice("the labels are left out, since the model needs none: %.*s", error_fault_bytes(),
               error_message());
    labels_drop(dataset);
    return STATUS_OK;
}

static Status read_split(Tables *tables, Dataset *dataset) {
    const ImportOptions *stated = import_stated(tables->options);
    Status status = table_split_read(tables, dataset);
    if (status != STATUS_BAD_INPUT || !only_copies_targets(stated) || split_origin(stated) ||
        stated->split_index)
        return status;
    log_notice("the split is left out, since the model needs none: %.*s", error_fault_bytes(),
               error_message());
    free(dataset->split);
    free(dataset->splits);
    dataset->split = dataset->splits = NULL;
    dataset->schema.splits = (Splits){0};
    return STATUS_OK;
}

Status tables_finish_nodes(Tables *tables, Matrices *matrices) {
    Dataset *dataset = tables->import->dataset;
    TRY(tables_check_mixed_ids(tables));
    dataset->nodes = tables->nodes.count;
    TRY(graph_column_group(tables));
    TRY(matrices_read_nodes(matrices, tables));
    if (tables->triplets)
        TRY(triplets_finish(tables));
    if (tables->split_is_archive)
        TRY(split_archive_read(tables, dataset));
    if (tables->labels.table)
        TRY(read_labels(tables, dataset));
    if (tables->split.table)
        TRY(read_split(tables, dataset));
    return has_split_lists(tables->options) ? table_split_read_lists(tables, dataset) : STATUS_OK;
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
    TRY(tables_check_nodes(tables));
    dataset->ids = graph_column_export(tables);
    return STATUS_OK;
}

void tables_free(Tables *tables, Matrices *matrices) {
    matrices_close(matrices);
    nodes_free(&tables->nodes);
    triplets_free(tables->triplets);
    id_table_free(&tables->graphs.names);
    free(tables->graphs.of);
    free(tables->graphs.first);
    table_close(tables->listed.table);
    table_close(tables->features.table);
    table_close(tables->labels.table);
    table_close(tables->split.table);
    column_list_free(&tables->label_columns);
    column_list_free(&tables->split_columns);
    split_columns_free(&tables->stored_splits);
    id_table_free(&tables->dropped_items);
    id_table_free(&tables->categorical_items);
    id_table_free(&tables->dropped_edge_items);
    id_table_free(&tables->edge_feature_items);
    free(tables->lists_conflict);
    id_table_free(&tables->relations);
}

Status tables_read(Import *import) {
    Tables tables = {
        .options = import->options, .import = import, .nodes = nodes_new(import->options)};
    Matrices matrices = {0};
    EdgeList edges = {0};
    Status status = read_graph(&tables, &matrices, &edges);
    edge_list_free(&edges);
    tables_free(&tables, &matrices);
    return status;
}
