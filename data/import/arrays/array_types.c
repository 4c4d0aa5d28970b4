/* A typed graph, as PyG's HeteroData holds it. A type has no slash, and a relation may. */
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "data/dataset/typed_graph.h"
#include "data/import/arrays/array_graph.h"
#include "data/import/steps/drop_features.h"
#include "data/import/steps/label_type.h"

static const char EDGES[] = "/edge_index";

typedef struct {
    ArrayGraph *arrays;
    Import *import;
    TypedGraph graph;
    StringList prefixes; /* of each relation's arrays */
    ArrayNodes *nodes;   /* [types] */
    int32_t target;      /* the type with the labels and the split, or -1 */
} Reader;

/* Of SRC/REL/DST/edge_index, the length of all before the last slash; 0 for any other key. */
static size_t relation_length(const char *key) {
    if (!text_ends_with(key, EDGES))
        return 0;
    size_t length = strlen(key) - strlen(EDGES);
    const char *last = memrchr(key, '/', length);
    return last && last > strchr(key, '/') + 1 ? length : 0;
}

bool array_types_are_there(const Npz *npz) {
    const StringList *keys = npz_names(npz);
    for (int64_t i = 0; i < keys->count && !npz_has(npz, EDGES + 1); i++)
        if (relation_length(strings_at(keys, i)) > 0)
            return true;
    return false;
}

/* The relations give the order of the types, as they do for tables. */
static Status find_types(Reader *reader) {
    TypedGraph *graph = &reader->graph;
    const StringList *keys = npz_names(reader->arrays->npz);
    for (int64_t i = 0; i < keys->count; i++) {
        const char *key = strings_at(keys, i);
        size_t length = relation_length(key);
        if (length == 0)
            continue;
        strings_append(&reader->prefixes, key, length + 1);
        char *source = text_format("%.*s", (int)length, key);
        char *name = strchr(source, '/'), *target = strrchr(source, '/');
        *name++ = *target++ = '\0';
        int32_t source_type = typed_graph_type(graph, source);
        typed_graph_add_relation(graph, source_type, name, typed_graph_type(graph, target));
        free(source);
    }
    for (int64_t i = 0; i < keys->count; i++) {
        char *name = text_copy(strings_at(keys, i)), *slash = strchr(name, '/');
        if (slash && slash == strrchr(name, '/')) {
            *slash = '\0';
            typed_graph_type(graph, name);
        }
        free(name);
    }
    return schema_check_type_names(&(Schema){.node_types = (int32_t)graph->type_names.count,
                                             .node_type_names = graph->type_names},
                                   npz_path(reader->arrays->npz));
}

static StringList types_with(Reader *reader, const char *const *names) {
    StringList found = {0};
    for (int64_t type = 0; type < reader->graph.type_names.count; type++) {
        const char *name = strings_at(&reader->graph.type_names, type);
        char *prefix = text_format("%s/", name);
        char *key = array_graph_find(reader->arrays, prefix, names);
        if (key)
            strings_append(&found, name, strlen(name));
        free(key);
        free(prefix);
    }
    return found;
}

static Status choose_target(Reader *reader) {
    StringList labelled = types_with(reader, (const char *const[]){"y", NULL});
    Status status = label_type_choose(reader->import, npz_path(reader->arrays->npz),
                                      &reader->graph.type_names, &labelled, &reader->target);
    strings_free(&labelled);
    return status;
}

static Status read_edges(MatrixEdges *given, EdgeList *edges) {
    EdgeStream stream;
    Status status = matrix_edges_open(given, &stream);
    edges->weighted = stream.weighted;
    if (status == STATUS_OK)
        status = edge_list_reserve(edges, stream.count);
    if (status == STATUS_OK) {
        edges->count = stream.count;
        status = stream.read(stream.state, &(EdgeBlock){0, edges->count, edges->sources,
                                                        edges->targets, edges->weights, NULL});
    }
    matrix_edges_close(&stream);
    return status;
}

/* A type that no array has counted has as many nodes as its edges need. */
static Status cover_ends(Reader *reader, const char *edges, int side, int32_t type,
                         const Node *ends, int64_t count) {
    ArrayNodes *nodes = &reader->nodes[type];
    int64_t end = nodes->count_from ? nodes->count : count + MATRIX_MAX_UNSEEN_ROWS;
    for (int64_t i = 0; i < count; i++) {
        if (ends[i] >= end)
            return FAIL_INPUT("%s[%d, %lld] is %d, out of range for the %s nodes that '%s' %s; ids "
                              "count from 0 within their type, and num_nodes gives their number",
                              edges, side, (long long)i, ends[i], text_count(end).text,
                              strings_at(&reader->graph.type_names, type),
                              nodes->count_from ? "has" : "can be believed to have");
        nodes->count = max_i64(nodes->count, ends[i] + 1);
    }
    return STATUS_OK;
}

static Status read_relation(Reader *reader, int32_t r, MatrixEdges *given) {
    const char *prefix = strings_at(&reader->prefixes, r);
    Relation *relation = &reader->graph.relations[r];
    EdgeList *edges = &relation->edges;
    TRY(array_graph_open(reader->arrays, prefix, (const char *const[]){EDGES + 1, NULL},
                         &given->matrix));
    if (!given->matrix) /* it is Python's None */
        return STATUS_OK;
    TRY(array_graph_open_weights(reader->arrays, prefix, &given->weights));
    TRY(read_edges(given, edges));
    TRY(array_edge_features_open(reader->arrays, prefix, given->matrix, reader->import,
                                 &edges->features));
    const char *name = matrix_info(given->matrix)->name;
    TRY(cover_ends(reader, name, 0, relation->source_type, edges->sources, edges->count));
    return cover_ends(reader, name, 1, relation->target_type, edges->targets, edges->count);
}

static Status read_type(Reader *reader, int32_t type) {
    const StringList *types = &reader->graph.type_names;
    ImportOptions options = *reader->import->options;
    bool is_target = type == max_i64(reader->target, 0);
    char *dropped = import_choice_for(options.drop_columns, types, type, is_target);
    ImportOptions stated = {.drop_columns = import_stated(&options)->drop_columns ? dropped : NULL};
    options.drop_columns = dropped;
    options.stated = &stated;
    ImportOrigin others = {0};
    Import own = *reader->import;
    own.options = &options;
    own.origin = is_target ? own.origin : &others;
    own.dataset = &reader->graph.types[type];
    own.type_name = strings_at(types, type);
    ArrayNodes *nodes = &reader->nodes[type];
    if (!nodes->count_from)
        nodes->count_from = text_format("the edge_index of %s", own.type_name);
    Status status = array_nodes_read(nodes, &own);
    if (status == STATUS_OK && dropped)
        status = drop_features(&own);
    column_list_free(&others.feature_columns);
    free(dropped);
    return status;
}

static Status read_all(Reader *reader) {
    TypedGraph *graph = &reader->graph;
    Import *import = reader->import;
    TRY(find_types(reader));
    TRY(choose_target(reader));
    reader->nodes = NEW_ZEROED(ArrayNodes, graph->type_names.count);
    Status status = STATUS_OK;
    for (int32_t type = 0; type < graph->type_names.count && status == STATUS_OK; type++) {
        char *prefix = text_format("%s/", strings_at(&graph->type_names, type));
        status =
            array_nodes_open(reader->arrays, prefix, type == reader->target, &reader->nodes[type]);
        free(prefix);
    }
    for (int32_t r = 0; r < graph->relation_count && status == STATUS_OK; r++) {
        MatrixEdges given = {
            .layout = EDGES_IN_COLUMNS, .nodes = MAX_NODES, .nodes_from = "any type"};
        status = read_relation(reader, r, &given);
        matrix_close(given.matrix);
        matrix_close(given.weights);
    }
    TRY(status);
    typed_graph_tell_features_apart(graph);
    for (int32_t type = 0; type < graph->type_names.count; type++)
        TRY(read_type(reader, type));
    import->has_dropped_columns = true;
    return typed_graph_join(graph, npz_path(reader->arrays->npz), import->dataset, &import->crosses,
                            &import->merged_edges);
}

Status array_types_read(ArrayGraph *graph, Import *import) {
    Reader reader = {.arrays = graph, .import = import};
    Status status = read_all(&reader);
    for (int64_t type = 0; reader.nodes && type < reader.graph.type_names.count; type++)
        array_nodes_close(&reader.nodes[type]);
    free(reader.nodes);
    strings_free(&reader.prefixes);
    typed_graph_free(&reader.graph);
    return status;
}
