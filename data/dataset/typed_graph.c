#include "data/dataset/typed_graph.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "data/dataset/dataset_features.h"
#include "data/dataset/edge_features.h"
#include "data/dataset/one_hot.h"
#include "data/feature_names.h"
#include "data/id_table.h"

int32_t typed_graph_type(TypedGraph *graph, const char *name) {
    int32_t type = type_names_find(&graph->type_names, name);
    if (type >= 0)
        return type;
    type = narrow_i32(graph->type_names.count);
    strings_append(&graph->type_names, name, strlen(name));
    graph->types = memory_resize(graph->types, type + 1, sizeof(Dataset));
    graph->types[type] = (Dataset){0};
    return type;
}

Relation *typed_graph_add_relation(TypedGraph *graph, int32_t source_type, const char *name,
                                   int32_t target_type) {
    graph->relations = memory_resize(graph->relations, graph->relation_count + 1, sizeof(Relation));
    Relation *relation = &graph->relations[graph->relation_count++];
    *relation = (Relation){text_copy(name), source_type, target_type, {0}};
    return relation;
}

void typed_graph_free(TypedGraph *graph) {
    for (int64_t type = 0; type < graph->type_names.count; type++)
        dataset_free(&graph->types[type]);
    for (int32_t i = 0; i < graph->relation_count; i++) {
        free(graph->relations[i].name);
        edge_list_free(&graph->relations[i].edges);
    }
    strings_free(&graph->type_names);
    free(graph->types);
    free(graph->relations);
    *graph = (TypedGraph){0};
}

/* Nodes. `starts` is [types + 1], the first node of each. */

static void join_labels(Dataset *piece, int64_t start, Dataset *dataset) {
    Schema *schema = &dataset->schema;
    if (piece->split) {
        REQUIRE(!dataset->split);
        dataset->split = NEW_ZEROED(uint8_t, dataset->nodes);
        schema->splits = piece->schema.splits;
        if (piece->splits)
            dataset->splits = NEW_ZEROED(uint8_t, schema->splits.stored * dataset->nodes);
        for (int32_t index = 0; index < dataset_held_splits(piece); index++)
            memcpy(dataset_split_at(dataset, index) + start, dataset_split_at(piece, index),
                   (size_t)piece->nodes);
    }
    if (!piece->labels)
        return;
    REQUIRE(!dataset->labels);
    schema->labels = piece->schema.labels;
    schema->classes = piece->schema.classes;
    schema->class_names = strings_copy(&piece->schema.class_names);
    int64_t bytes = schema_label_bytes(schema);
    char *labels = dataset->labels = memory_alloc(dataset->nodes, (size_t)bytes);
    memset(labels, LABEL_UNKNOWN, (size_t)(dataset->nodes * bytes)); /* -1 in either width */
    memcpy(labels + start * bytes, piece->labels, (size_t)(piece->nodes * bytes));
}

/* Where any id is text, all become text. */
static void join_ids(const TypedGraph *graph, Dataset *dataset) {
    bool has_text = false;
    for (int64_t type = 0; type < graph->type_names.count; type++)
        has_text |= graph->types[type].ids.strings.count > 0;
    int64_t *next = dataset->ids.numbers = has_text ? NULL : NEW_ARRAY(int64_t, dataset->nodes);
    for (int64_t type = 0; type < graph->type_names.count; type++) {
        const NodeIds *ids = &graph->types[type].ids;
        for (int64_t node = 0; node < graph->types[type].nodes; node++) {
            Id id = node_ids_at(ids, node, node);
            if (next) {
                *next++ = id.number;
                continue;
            }
            ShortText digits;
            const char *text = id_text(id, &digits);
            strings_append(&dataset->ids.strings, text, strlen(text));
        }
    }
}

/* Types share one array, and so weights and scaling, only if their columns may mean the same. */
static void join_features(const TypedGraph *graph, Dataset *dataset) {
    Schema *schema = &dataset->schema;
    const StringList *first = &graph->types[0].schema.feature_names;
    bool agree = true;
    for (int32_t type = 1; type < schema->node_types; type++)
        agree &= strings_equal(first, &graph->types[type].schema.feature_names);
    if (agree) {
        dataset_features_unite(dataset);
        schema->feature_names = strings_copy(first);
        return;
    }
    schema->type_feature_names = NEW_ARRAY(StringList, schema->node_types);
    for (int32_t type = 0; type < schema->node_types; type++)
        schema->type_feature_names[type] = strings_copy(&graph->types[type].schema.feature_names);
}

static void join_nodes(TypedGraph *graph, const int64_t *starts, Dataset *dataset) {
    Schema *schema = &dataset->schema;
    int32_t types = schema->node_types = narrow_i32(graph->type_names.count);
    dataset->nodes = starts[types];
    dataset->node_types = NEW_ARRAY(uint16_t, dataset->nodes);
    dataset->features_by_type = NEW_ARRAY(FeatureReader, types);
    schema->type_features = NEW_ARRAY(int32_t, types);
    schema->type_nodes = NEW_ARRAY(int64_t, types);
    schema->node_type_names = strings_copy(&graph->type_names);
    for (int32_t type = 0; type < types; type++) {
        Dataset *piece = &graph->types[type];
        for (int64_t node = starts[type]; node < starts[type + 1]; node++)
            dataset->node_types[node] = (uint16_t)type;
        schema->type_nodes[type] = piece->nodes;
        schema->type_features[type] = piece->schema.features;
        dataset->features_by_type[type] = piece->features;
        piece->features = (FeatureReader){0};
        join_labels(piece, starts[type], dataset);
    }
    join_ids(graph, dataset);
    join_features(graph, dataset);
}

/* Edges */

static char *name_relation(const TypedGraph *graph, const Relation *relation) {
    for (const Relation *other = graph->relations; other < graph->relations + graph->relation_count;
         other++)
        if (strcmp(other->name, relation->name) == 0 &&
            (other->source_type != relation->source_type ||
             other->target_type != relation->target_type))
            return text_format("%s:%s:%s", strings_at(&graph->type_names, relation->source_type),
                               relation->name,
                               strings_at(&graph->type_names, relation->target_type));
    return text_copy(relation->name);
}

typedef struct {
    const TypedGraph *graph;
    const int64_t *starts;
    int32_t *type_of; /* [relation_count] */
    IdTable columns;  /* the names of the edge features of all relations */
    float *lacking;   /* [columns.count] what an edge has for one that its relation lacks */
} Joining;

static Status read_relations(void *state, const EdgeBlock *block) {
    const Joining *joining = state;
    int64_t first = 0; /* of the relation, in the stream */
    for (int32_t r = 0; r < joining->graph->relation_count; r++) {
        const Relation *relation = &joining->graph->relations[r];
        const EdgeList *edges = &relation->edges;
        int64_t end = min_i64(first + edges->count, block->first + block->count);
        for (int64_t at = max_i64(first, block->first); at < end; at++) {
            int64_t i = at - block->first, edge = at - first;
            block->targets[i] =
                (Node)(joining->starts[relation->target_type] + edges->targets[edge]);
            if (block->sources)
                block->sources[i] =
                    (Node)(joining->starts[relation->source_type] + edges->sources[edge]);
            if (block->types)
                block->types[i] = (uint16_t)joining->type_of[r];
            if (block->weights)
                block->weights[i] = edges->weighted ? edges->weights[edge] : 1;
        }
        first += edges->count;
    }
    return STATUS_OK;
}

/* Fills rows[count][columns.count] from the relation's edge `first` on. */
static Status read_own_features(const Joining *joining, const EdgeFeatures *own, int64_t first,
                                int64_t count, float *rows) {
    int64_t width = joining->columns.count, own_width = own->names.count;
    for (int64_t i = 0; i < count; i++)
        memcpy(rows + i * width, joining->lacking, (size_t)width * sizeof *rows);
    if (own_width == 0)
        return STATUS_OK;
    float *given = NEW_ARRAY(float, count *own_width);
    Status status = own->reader.read(own->reader.state, first, count, given);
    for (int64_t k = 0; k < own_width && status == STATUS_OK; k++) {
        int32_t column = id_table_find(&joining->columns, (Id){.text = strings_at(&own->names, k)});
        for (int64_t i = 0; i < count; i++)
            rows[i * width + column] = given[i * own_width + k];
    }
    free(given);
    return status;
}

static Status read_features(void *state, int64_t first, int64_t count, float *rows) {
    const Joining *joining = state;
    int64_t start = 0; /* of the relation, in the stream */
    for (int32_t r = 0; r < joining->graph->relation_count; r++) {
        const EdgeList *edges = &joining->graph->relations[r].edges;
        int64_t from = max_i64(start, first), end = min_i64(start + edges->count, first + count);
        if (from < end)
            TRY(read_own_features(joining, &edges->features, from - start, end - from,
                                  rows + (from - first) * joining->columns.count));
        start += edges->count;
    }
    return STATUS_OK;
}

void typed_graph_tell_features_apart(TypedGraph *graph) {
    const Relation *end = graph->relations + graph->relation_count;
    int64_t width = 0;
    bool differ = false;
    for (const Relation *relation = graph->relations; relation < end; relation++) {
        if (!edge_features_are_unnamed(&relation->edges.features.names))
            continue;
        differ |= width > 0 && width != relation->edges.features.names.count;
        width = relation->edges.features.names.count;
    }
    for (Relation *relation = graph->relations; differ && relation < end; relation++) {
        StringList *names = &relation->edges.features.names;
        if (!edge_features_are_unnamed(names))
            continue;
        char *stem = text_format(
            "%s/%s/%s/" EDGE_ATTR, strings_at(&graph->type_names, relation->source_type),
            relation->name, strings_at(&graph->type_names, relation->target_type));
        width = names->count;
        strings_free(names);
        *names = edge_features_numbered(stem, width);
        free(stem);
    }
}

/* Columns of one name are one. Where a relation lacks one, a category is 0 and a number missing. */
static EdgeFeatures join_edge_features(Joining *joining) {
    for (int32_t r = 0; r < joining->graph->relation_count; r++) {
        const StringList *names = &joining->graph->relations[r].edges.features.names;
        for (int64_t i = 0; i < names->count; i++)
            id_table_add(&joining->columns, (Id){.text = strings_at(names, i)});
    }
    EdgeFeatures features = {.reader = {read_features, .state = joining}};
    id_table_to_strings(&joining->columns, &features.names);
    joining->lacking = NEW_ARRAY(float, features.names.count);
    for (int64_t i = 0; i < features.names.count; i++) {
        const char *name = strings_at(&features.names, i);
        joining->lacking[i] =
            one_hot_stem(name, 0) > 0 || text_ends_with(name, MISSING_ENDING) ? 0 : NAN;
    }
    return features;
}

static Status join_edges(TypedGraph *graph, const int64_t *starts, const char *origin,
                         Dataset *dataset, bool *crosses, int64_t *merged) {
    Joining joining = {graph, starts, .type_of = NEW_ARRAY(int32_t, graph->relation_count)};
    EdgeFeatures features = join_edge_features(&joining);
    EdgeStream stream = {origin, .read = read_relations, .state = &joining, .typed = true,
                         .features = &features};
    IdTable names = {0};
    for (int32_t r = 0; r < graph->relation_count; r++) {
        const Relation *relation = &graph->relations[r];
        char *name = name_relation(graph, relation);
        joining.type_of[r] = id_table_add(&names, (Id){.text = name});
        free(name);
        crosses[joining.type_of[r]] = relation->source_type != relation->target_type;
        stream.count += relation->edges.count;
        stream.weighted |= relation->edges.weighted;
    }
    dataset->schema.edge_types = narrow_i32(names.count);
    id_table_to_strings(&names, &dataset->schema.edge_type_names);
    id_table_free(&names);
    Status status = edges_build(&stream, dataset, merged);
    free(joining.type_of);
    free(joining.lacking);
    id_table_free(&joining.columns);
    strings_free(&features.names);
    for (int32_t r = 0; r < graph->relation_count; r++)
        edge_list_free(&graph->relations[r].edges);
    return status;
}

Status typed_graph_join(TypedGraph *graph, const char *origin, Dataset *dataset, bool **crosses,
                        int64_t *merged) {
    int64_t types = graph->type_names.count;
    if (types > MAX_TYPES || graph->relation_count < 1 || graph->relation_count > MAX_TYPES)
        return FAIL_INPUT("%s has %s node types and %s relations; a graph has 1 to %s of each",
                          origin, text_count(types).text, text_count(graph->relation_count).text,
                          text_count(MAX_TYPES).text);
    int64_t *starts = NEW_ZEROED(int64_t, types + 1);
    for (int64_t type = 0; type < types; type++)
        starts[type + 1] = starts[type] + graph->types[type].nodes;
    *crosses = NEW_ZEROED(bool, graph->relation_count);
    Status status = STATUS_OK;
    if (starts[types] < 1 || starts[types] > MAX_NODES) {
        status = FAIL_INPUT("%s gives %s nodes, but a graph needs 1 to %s", origin,
                            text_count(starts[types]).text, text_count(MAX_NODES).text);
    } else {
        join_nodes(graph, starts, dataset);
        status = join_edges(graph, starts, origin, dataset, *crosses, merged);
    }
    free(starts);
    TRY(status);
    return schema_check_type_names(&dataset->schema, origin);
}
