#include "data/import/tables/table_matrices.h"

#include "base/log.h"
#include "base/memory.h"
#include "data/import/as_trained.h"
#include "data/import/matrix/matrix_edges.h"
#include "data/import/matrix/matrix_features.h"
#include "data/import/matrix/matrix_labels.h"
#include "data/import/tables/edge_columns.h"

static bool is_matrix(const char *path) {
    return path && matrix_is_file(path) && !matrix_file_has_strings(path);
}

static void leave_to_table(Matrix **matrix) {
    matrix_close(*matrix);
    *matrix = NULL;
}

Status matrices_match_rows(const Matrix *matrix, const char *path, NodeSet *nodes) {
    const MatrixInfo *info = matrix_info(matrix);
    if (nodes->mode != NODES_OPEN)
        return matrix_check_rows(matrix, nodes->count, nodes->origin);
    if (info->rows < 1 || info->rows > MAX_NODES || !matrix_vouches_for_rows(matrix))
        return matrix_fail_shape(matrix, "of 1 to 2^31 - 1 rows, a row per node, and store more "
                                         "than a trace of them");
    nodes_number(nodes, info->rows, path);
    return STATUS_OK;
}

/* One that cannot be read as a table has none. */
static bool has_chosen_ids(const char *path, const Tables *tables) {
    const ImportOptions *options = tables->options;
    if (!options->id_column || !columns_is_number(options->id_column))
        return false;
    NodeTable rows;
    bool has_ids = node_table_open(path, tables->import, &rows) == STATUS_OK &&
                   node_table_find_ids(&rows, options->id_column, NO_COLUMN) == STATUS_OK &&
                   rows.id_column != NO_COLUMN;
    table_close(rows.table);
    return has_ids;
}

/* A model names the columns of an array only if some held categories. */
static bool has_categories(const Tables *tables) {
    const ImportOptions *options = tables->options;
    const StringList *names = trained_features(tables->import).names;
    return (options->categorical && !import_refuses_categories(options) &&
            columns_are_numbers(options->categorical)) ||
           (names->count > 0 && text_starts_with(strings_at(names, 0), UNNAMED_COLUMN));
}

Status matrices_open_nodes(Matrices *matrices, Tables *tables) {
    const ImportOptions *options = tables->options;
    bool chooses_features =
        options->feature_columns || has_categories(tables) ||
        (options->label_column && !options->labels) ||
        (options->drop_columns && columns_are_numbers(options->drop_columns)) ||
        (options->split_column && !options->split && columns_is_number(options->split_column));
    if (!chooses_features && !tables_have_triplets(tables) && is_matrix(options->features) &&
        !has_chosen_ids(options->features, tables)) {
        TRY(matrix_open(options->features, &matrices->features));
        TRY(matrices_match_rows(matrices->features, options->features, &tables->nodes));
    }
    if (!options->label_column && is_matrix(options->labels) &&
        !has_chosen_ids(options->labels, tables)) {
        TRY(matrix_open(options->labels, &matrices->labels));
        const MatrixInfo *info = matrix_info(matrices->labels);
        if (info->columns == 1 && !info->sparse)
            leave_to_table(&matrices->labels);
    }
    return STATUS_OK;
}

Status matrices_open_edges(Matrices *matrices, Tables *tables) {
    const ImportOptions *options = tables->options;
    NodeSet *nodes = &tables->nodes;
    if (matrices->labels)
        TRY(matrices_match_rows(matrices->labels, options->labels, nodes));
    EdgesAs layout = layout_of_edges(options, NULL);
    if (!is_matrix(options->edges) || layout == AS_NEIGHBOURS)
        return STATUS_OK;
    TRY(matrix_open(options->edges, &matrices->edges));
    const MatrixInfo *info = matrix_info(matrices->edges);
    bool has_choice = edge_columns_are_chosen(options);
    bool is_square = info->rows == info->columns;
    matrices->is_adjacency = info->sparse || layout == AS_MATRIX ||
                             (is_square && !has_choice && info->rows != 2 && layout != AS_PAIRS);
    if (matrices->is_adjacency && has_choice)
        return FAIL_INPUT("%s is an adjacency matrix, whose entries are the edges and their "
                          "weights; leave out --edge-columns, --weight-column and --type-column",
                          options->edges);
    if (matrices->is_adjacency)
        return matrices_match_rows(matrices->edges, options->edges, nodes);
    bool are_positions = nodes->mode == NODES_NUMBERED && !options->first_id &&
                         !nodes->drops_unknown && !info->counts_from_one;
    if (has_choice || !are_positions || (info->rows == 2) == (info->columns == 2))
        leave_to_table(&matrices->edges);
    return STATUS_OK;
}

Status matrices_read_nodes(Matrices *matrices, const Tables *tables) {
    const NodeSet *nodes = &tables->nodes;
    Matrix *features = matrices->features;
    matrices->features = NULL;
    if (features)
        TRY(matrix_features_import(features, nodes->origin, tables->import));
    if (features && nodes->reordered)
        TRY(nodes_match_order(nodes, tables->options->features));
    if (matrices->labels)
        TRY(nodes_match_order(nodes, tables->options->labels));
    return matrices->labels ? matrix_labels_read(matrices->labels, nodes->origin, tables->options,
                                                 tables->import->dataset)
                            : STATUS_OK;
}

typedef struct {
    EdgeStream rows;
    const NodeSet *nodes;
} ById;

static Status read_by_id(void *state, const EdgeBlock *block) {
    const ById *by_id = state;
    TRY(by_id->rows.read(by_id->rows.state, block));
    for (int64_t i = 0; i < block->count; i++) {
        if (block->sources)
            block->sources[i] = nodes_find(by_id->nodes, (Id){.number = block->sources[i] + 1});
        block->targets[i] = nodes_find(by_id->nodes, (Id){.number = block->targets[i] + 1});
    }
    return STATUS_OK;
}

Status matrices_read_edges(const Matrices *matrices, const Tables *tables) {
    const NodeSet *nodes = &tables->nodes;
    Import *import = tables->import;
    MatrixEdges edges = {.matrix = matrices->edges,
                         .layout = matrices->is_adjacency ? EDGES_ADJACENCY : EDGES_BY_SHAPE,
                         .nodes = nodes->count,
                         .nodes_from = nodes->origin};
    bool has_ids = nodes->mode == NODES_LISTED && id_table_counts_from(&nodes->ids, 1);
    if (nodes->mode == NODES_LISTED)
        log_notice("%s has no ids, so its rows and columns are taken %s of %s",
                   tables->options->edges,
                   has_ids ? "as the nodes 1, 2, 3 and so on" : "in the order", nodes->origin);
    if (!has_ids)
        return matrix_edges_import(&edges, import);
    ById by_id = {.nodes = nodes};
    Status status = matrix_edges_open(&edges, &by_id.rows);
    EdgeStream stream = by_id.rows;
    stream.read = read_by_id;
    stream.state = &by_id;
    if (status == STATUS_OK)
        status = edges_build(&stream, import->dataset, &import->merged_edges);
    matrix_edges_close(&by_id.rows);
    import->stores_edges_once |= matrix_info(matrices->edges)->symmetric;
    return status;
}

void matrices_close(Matrices *matrices) {
    matrix_close(matrices->features);
    matrix_close(matrices->labels);
    matrix_close(matrices->edges);
}
