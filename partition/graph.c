#include "partition/graph.h"

#include "base/memory.h"
#include "base/numbers.h"
#include "base/random.h"
#include "data/dataset/dataset_edges.h"
#include "data/dataset/dataset_mirror.h"

typedef struct {
    int64_t loops;
    bool symmetric;
} Survey;

/* Compares hashes of the edges and of their reverses, which takes no memory and no search. */
static Survey survey_edges(const Dataset *dataset) {
    uint64_t difference = 0;
    int64_t loops = 0;
    bool is_known = dataset->one_way_counted && dataset->one_way_edges == 0;
#pragma omp parallel for schedule(dynamic, 4096) reduction(+ : difference, loops) if (dataset->edges >= THREADED_ENTRIES)
    for (uint64_t target = 0; target < (uint64_t)dataset->nodes; target++) {
        loops += edges_directions_at(dataset, (int64_t)target).loops;
        for (int64_t edge = dataset->offsets[target];
             !is_known && edge < dataset->offsets[target + 1]; edge++) {
            uint64_t source = (uint64_t)dataset->sources[edge];
            difference += random_mix(source << 32 | target) - random_mix(target << 32 | source);
        }
    }
    return (Survey){loops, difference == 0};
}

/* The union of a typed graph's relations, with parallel edges once, for edges_free. */
static Dataset unite_relations(const Dataset *dataset) {
    Dataset plain = {.nodes = dataset->nodes,
                     .offsets = NEW_ZEROED(int64_t, dataset->nodes + 1),
                     .sources = memory_aligned(dataset->edges * (int64_t)sizeof(Node))};
    for (int64_t node = 0; node < dataset->nodes; node++) {
        for (int64_t edge = dataset->offsets[node]; edge < dataset->offsets[node + 1]; edge++)
            if (edge == dataset->offsets[node] ||
                dataset->sources[edge] != dataset->sources[edge - 1])
                plain.sources[plain.edges++] = dataset->sources[edge];
        plain.offsets[node + 1] = plain.edges;
    }
    return plain;
}

static int64_t count_entries(const Dataset *dataset, bool *borrowed) {
    Survey survey = survey_edges(dataset);
    *borrowed = survey.symmetric && survey.loops == 0;
    return dataset->edges - survey.loops + (survey.symmetric ? 0 : edges_count_one_way(dataset));
}

int64_t graph_count_entries(const Dataset *dataset, bool *borrowed) {
    if (!dataset->edge_types)
        return count_entries(dataset, borrowed);
    Dataset plain = unite_relations(dataset);
    int64_t entries = count_entries(&plain, borrowed);
    edges_free(&plain);
    *borrowed = false;
    return entries;
}

static void drop_loops(Graph *graph) {
    int64_t kept = 0, edge = 0;
    for (Node node = 0; node < graph->nodes; node++) {
        for (; edge < graph->offsets[node + 1]; edge++)
            if (graph->neighbors[edge] != node)
                graph->neighbors[kept++] = graph->neighbors[edge];
        graph->offsets[node + 1] = kept;
    }
}

static Graph from_untyped(const Dataset *dataset) {
    Survey survey = survey_edges(dataset);
    Dataset plain = {.nodes = dataset->nodes,
                     .edges = dataset->edges,
                     .offsets = dataset->offsets,
                     .sources = dataset->sources};
    bool borrowed = survey.symmetric && survey.loops == 0;
    if (!borrowed)
        plain = edges_mirrored_copy(&plain);
    Graph graph = {narrow_i32(plain.nodes), plain.offsets, plain.sources, .borrowed = borrowed};
    if (survey.loops > 0)
        drop_loops(&graph);
    return graph;
}

static Graph from_any_edges(const Dataset *dataset) {
    if (!dataset->edge_types)
        return from_untyped(dataset);
    Dataset plain = unite_relations(dataset);
    Graph graph = from_untyped(&plain);
    if (!graph.borrowed)
        edges_free(&plain);
    graph.borrowed = false;
    return graph;
}

Graph graph_from_dataset(const Dataset *dataset) {
    Graph graph = from_any_edges(dataset);
    graph.types = dataset->node_types;
    graph.type_nodes = dataset->schema.type_nodes;
    graph.type_count = dataset->schema.node_types;
    return graph;
}

void graph_free(Graph *graph) {
    if (!graph->borrowed) {
        free(graph->offsets);
        free(graph->neighbors);
    }
    free(graph->weights);
    free(graph->sizes);
    free(graph->volumes);
    *graph = (Graph){0};
}

int32_t *nodes_array(int64_t nodes) {
    return memory_aligned(nodes * (int64_t)sizeof(int32_t));
}

Members members_list(const int32_t *group_of, int32_t nodes, int32_t groups, const Node *order) {
    /* Counting two places ahead leaves the starts in place once the members are dealt out. */
    Members list = {NEW_ZEROED(int64_t, (int64_t)groups + 2), NEW_ARRAY(Node, nodes)};
    for (Node node = 0; node < nodes; node++)
        list.starts[(int64_t)group_of[node] + 2]++;
    for (int64_t group = 0; group < groups; group++)
        list.starts[group + 2] += list.starts[group + 1];
    for (int32_t i = 0; i < nodes; i++) {
        Node node = order ? order[i] : i;
        list.members[list.starts[group_of[node] + 1]++] = node;
    }
    return list;
}

void members_free(Members *members) {
    free(members->starts);
    free(members->members);
}
