/* An OGB folder with several types of nodes, as mag, and its CSV form: headerless tables in which
 * ids count within a type. */
#include <string.h>

#include "base/files.h"
#include "base/memory.h"
#include "data/import/formats/ogb.h"
#include "data/import/tables/table_edge_features.h"
#include "data/import/tables/typed_tables.h"

Status ogb_typed_add_type(const char *path, const char *name, int64_t nodes, TypedGraph *graph) {
    if (!type_name_is_valid(name) || type_names_find(&graph->type_names, name) >= 0 || nodes < 1 ||
        nodes > MAX_NODES || graph->type_names.count == MAX_TYPES)
        return FAIL_INPUT("%s: the node type '%s' needs a name of its own and a count from 1 to "
                          "%s; unpack the download again",
                          path, table_excerpt(name).text, text_count(MAX_NODES).text);
    int32_t type = typed_graph_type(graph, name);
    graph->types[type].nodes = nodes;
    return STATUS_OK;
}

Status ogb_typed_add_relation(const char *path, char *const triplet[3], TypedGraph *graph) {
    int32_t head = type_names_find(&graph->type_names, triplet[0]);
    int32_t tail = type_names_find(&graph->type_names, triplet[2]);
    if (head < 0 || tail < 0 || !type_name_is_valid(triplet[1]) ||
        graph->relation_count == MAX_TYPES)
        return FAIL_INPUT("%s: '%s' is no relation between two of the graph's node types; unpack "
                          "the download again",
                          path, table_excerpt(triplet[1]).text);
    typed_graph_add_relation(graph, head, triplet[1], tail);
    return STATUS_OK;
}

char *ogb_typed_relation_key(const TypedGraph *graph, int32_t r) {
    const Relation *relation = &graph->relations[r];
    return text_format("%s" OGB_JOINT "%s" OGB_JOINT "%s",
                       strings_at(&graph->type_names, relation->source_type), relation->name,
                       strings_at(&graph->type_names, relation->target_type));
}

Status ogb_typed_fail_labels(const char *raw) {
    return FAIL_INPUT("%s has labels for several node types, but one is classified; remove the "
                      "labels of the others",
                      raw);
}

/* The CSV form */

static Status read_types(Table *table, TypedGraph *graph) {
    table->has_header = true;
    table_rewind(table);
    if (table->columns == 0 || !table_next(table)) {
        TRY(table->status);
        return FAIL_INPUT(
            "%s should hold the node types above their counts; unpack the download again",
            table->path);
    }
    for (int32_t column = 0; column < table->columns; column++) {
        Id count;
        if (!cell_id(table->cells[column], &count) || count.text)
            return FAIL_CELL(table, column, "is no count of nodes; unpack the download again");
        TRY(ogb_typed_add_type(table->path, strings_at(&table->first_row, column), count.number,
                               graph));
    }
    return STATUS_OK;
}

static Status read_triplets(Table *table, TypedGraph *graph) {
    if (table->columns != 3)
        return FAIL_INPUT("%s should have a head type, a relation and a tail type on each line; "
                          "unpack the download again",
                          table->path);
    table->has_header = false;
    for (table_rewind(table); table_next(table);)
        TRY(ogb_typed_add_relation(table->path, table->cells, graph));
    return table->status;
}

static Status read_list(const char *raw, const char *name, Status (*read)(Table *, TypedGraph *),
                        TypedGraph *graph) {
    char *path = NULL;
    TRY(ogb_require_table(raw, name, &path));
    Table *table = NULL;
    Status status = table_open(path, &(ImportOptions){.decimal = DECIMAL_POINT}, &table);
    if (status == STATUS_OK)
        status = read(table, graph);
    table_close(table);
    free(path);
    return status;
}

/* The name of a table in a relation's folder. The caller frees it. */
static char *name_of_relation(const TypedGraph *graph, int32_t r, const char *table) {
    char *key = ogb_typed_relation_key(graph, r),
         *name = text_format("relations/%s/%s", key, table);
    free(key);
    return name;
}

static Status require_of_relation(const char *raw, const TypedGraph *graph, int32_t r,
                                  const char *table, char **path) {
    char *name = name_of_relation(graph, r, table);
    Status status = ogb_require_table(raw, name, path);
    free(name);
    return status;
}

static Status check_edge_count(const char *raw, const TypedGraph *graph, int32_t r,
                               const char *edges) {
    char *path = NULL;
    TRY(require_of_relation(raw, graph, r, "num-edge-list", &path));
    int64_t *counts = NULL, rows = 0, found = graph->relations[r].edges.count;
    Status status = ogb_read_numbers(path, &counts, &rows);
    if (status == STATUS_OK && (rows != 1 || counts[0] != found))
        status = FAIL_INPUT(
            "%s has %s rows, which is not the one count in %s; unpack the download again", edges,
            text_count(found).text, path);
    free(counts);
    free(path);
    return status;
}

static Status read_edge_features(const char *raw, const Import *import, TypedGraph *graph,
                                 int32_t r) {
    char *name = name_of_relation(graph, r, "edge-feat"), *path = ogb_find_table(raw, name);
    Status status = path && edge_attr_is_wanted(import->options)
                        ? table_edge_features_read_file(path, import, &graph->relations[r].edges)
                        : STATUS_OK;
    free(path);
    free(name);
    return status;
}

/* KIND/TYPE/KIND.csv.gz, or NULL. A folder of that type must hold labels, but may hold other
 * tables in the place of features. */
static Status find_of_type(const char *raw, const char *kind, const char *type,
                           const char **found) {
    char *name = text_format("%s/%s/%s", kind, type, kind), *folder = path_parent(name);
    char *path = ogb_find_table(raw, name);
    Status status = !path && folder_holds(raw, folder) && strcmp(kind, "node-label") == 0
                        ? ogb_require_table(raw, name, &path)
                        : STATUS_OK;
    *found = path;
    free(folder);
    free(name);
    return status;
}

static Status read_tables(const char *raw, const Import *import, TypedGraph *graph,
                          TypeFiles *types, char **edges) {
    for (int32_t type = 0, labelled = 0; type < graph->type_names.count; type++) {
        const char *name = strings_at(&graph->type_names, type);
        types[type].known_nodes = graph->types[type].nodes;
        TRY(find_of_type(raw, "node-feat", name, &types[type].features));
        TRY(find_of_type(raw, "node-label", name, &types[type].labels));
        if (types[type].labels && labelled++ > 0)
            return ogb_typed_fail_labels(raw);
    }
    for (int32_t r = 0; r < graph->relation_count; r++)
        TRY(require_of_relation(raw, graph, r, "edge", &edges[r]));
    ImportOptions options = *import->options;
    options.id_column = "none";
    options.decimal = DECIMAL_POINT;
    options.lack_headers = true;
    Import tables = *import;
    tables.options = &options;
    TRY(typed_tables_fill(&tables, types, (const char *const *)edges, graph));
    for (int32_t r = 0; r < graph->relation_count; r++) {
        TRY(check_edge_count(raw, graph, r, edges[r]));
        TRY(read_edge_features(raw, &tables, graph, r));
    }
    return STATUS_OK;
}

static Status read_csv(const char *raw, const Import *import, TypedGraph *graph) {
    TRY(read_list(raw, "num-node-dict", read_types, graph));
    TRY(read_list(raw, "triplet-type-list", read_triplets, graph));
    TypeFiles *types = NEW_ZEROED(TypeFiles, graph->type_names.count);
    char **edges = NEW_ZEROED(char *, graph->relation_count);
    Status status = read_tables(raw, import, graph, types, edges);
    for (int64_t type = 0; type < graph->type_names.count; type++) {
        free((void *)types[type].features);
        free((void *)types[type].labels);
    }
    for (int32_t r = 0; r < graph->relation_count; r++)
        free(edges[r]);
    free((void *)edges);
    free(types);
    return status;
}

/* The folder */

static bool is_binary(const char *raw) {
    return folder_holds(raw, "edge_index_dict.npz") || folder_holds(raw, "num_nodes_dict.npz");
}

static bool is_typed_raw(const char *folder) {
    char *types = ogb_find_table(folder, "num-node-dict");
    char *triplets = ogb_find_table(folder, "triplet-type-list");
    bool found = types || triplets || is_binary(folder);
    free(types);
    free(triplets);
    return found;
}

static bool is_ogb_typed(const char *path) {
    char *raw = path_join(path, "raw");
    bool found = is_typed_raw(raw) || is_typed_raw(path);
    free(raw);
    return found;
}

static Status read_folder(const char *folder, const char *raw, Import *import, TypedGraph *graph) {
    TRY(is_binary(raw) ? ogb_typed_read_binary(raw, import, graph) : read_csv(raw, import, graph));
    typed_graph_tell_features_apart(graph);
    for (int32_t type = 0; type < graph->type_names.count; type++) {
        Import of_type = *import;
        of_type.dataset = &graph->types[type];
        of_type.type_name = strings_at(&graph->type_names, type);
        if (of_type.dataset->labels)
            TRY(ogb_read_split(folder, &of_type));
    }
    return typed_graph_join(graph, import->source, import->dataset, &import->crosses,
                            &import->merged_edges);
}

static Status read_ogb_typed(const char *path, Import *import) {
    bool is_raw = is_typed_raw(path);
    char *other = path_join(path, is_raw ? ".." : "raw");
    TypedGraph graph = {0};
    Status status = read_folder(is_raw ? other : path, is_raw ? path : other, import, &graph);
    typed_graph_free(&graph);
    free(other);
    return status;
}

const ImportFormat OGB_TYPED_FORMAT = {.detect = is_ogb_typed, .read = read_ogb_typed};
