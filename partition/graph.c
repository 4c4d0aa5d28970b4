#include "partition/graph.h"

#include "base/memory.h"
#include "base/numbers.h"
#include "base/random.h"

/* Compares hashes of the edges and of their reverses, which takes no memory and no search. */
static bool is_simple_and_symmetric(const Dataset *dataset) {
    uint64_t difference = 0;
    for (uint64_t target = 0; target < (uint64_t)dataset->nodes; target++) {
        for (int64_t edge = dataset->offsets[target]; edge < dataset->offsets[target + 1]; edge++) {
            uint64_t source = (uint64_t)dataset->sources[edge];
            if (source == target)
                return false;
            difference += random_mix(source << 32 | target) - random_mix(target << 32 | source);
        }
    }
    return difference == 0;
}

/* Each node's out-edges, by rising target. */
static Members list_out_edges(const Dataset *dataset) {
    Members out = {NEW_ZEROED(int64_t, dataset->nodes + 2), NEW_ARRAY(Node, dataset->edges)};
    for (int64_t edge = 0; edge < dataset->edges; edge++)
        out.starts[(int64_t)dataset->sources[edge] + 2]++;
    for (int64_t node = 0; node < dataset->nodes; node++)
        out.starts[node + 2] += out.starts[node + 1];
    for (Node target = 0; target < dataset->nodes; target++)
        for (int64_t edge = dataset->offsets[target]; edge < dataset->offsets[target + 1]; edge++)
            out.members[out.starts[dataset->sources[edge] + 1]++] = target;
    return out;
}

/* Counts the nodes that `node` has an edge from or to, and lists them unless `result` is NULL. */
static int64_t merge_neighbors(const Dataset *dataset, const Members *out, Node node,
                               Node *result) {
    int64_t i = dataset->offsets[node], in_end = dataset->offsets[node + 1];
    int64_t j = out->starts[node], out_end = out->starts[node + 1], count = 0;
    while (i < in_end || j < out_end) {
        Node source = i < in_end ? dataset->sources[i] : MAX_NODES;
        Node target = j < out_end ? out->members[j] : MAX_NODES;
        Node next = source < target ? source : target;
        i += source == next;
        j += target == next;
        if (next != node && result)
            result[count] = next;
        count += next != node;
    }
    return count;
}

Graph graph_from_dataset(const Dataset *dataset) {
    Graph graph = {.nodes = narrow_i32(dataset->nodes)};
    if (is_simple_and_symmetric(dataset)) {
        graph.offsets = dataset->offsets;
        graph.neighbors = dataset->sources;
        graph.borrowed = true;
        return graph;
    }
    Members out = list_out_edges(dataset);
    graph.offsets = NEW_ZEROED(int64_t, dataset->nodes + 1);
    for (Node node = 0; node < graph.nodes; node++)
        graph.offsets[node + 1] = graph.offsets[node] + merge_neighbors(dataset, &out, node, NULL);
    graph.neighbors = NEW_ARRAY(Node, graph.offsets[graph.nodes]);
    for (Node node = 0; node < graph.nodes; node++)
        merge_neighbors(dataset, &out, node, graph.neighbors + graph.offsets[node]);
    members_free(&out);
    return graph;
}

Graph graph_contract(const Graph *graph, const int32_t *group_of, int32_t groups) {
    int64_t neighbor_capacity = 1, weight_capacity = 1, edges = 0;
    Graph coarse = {.nodes = groups,
                    .offsets = NEW_ZEROED(int64_t, (int64_t)groups + 1),
                    .neighbors = NEW_ARRAY(Node, neighbor_capacity),
                    .weights = NEW_ARRAY(float, weight_capacity),
                    .sizes = NEW_ZEROED(int32_t, groups),
                    .volumes = NEW_ZEROED(int64_t, groups)};
    Members list = members_list(group_of, graph->nodes, groups, NULL);
    Ties ties = ties_new(groups);
    for (int32_t group = 0; group < groups; group++) {
        for (int64_t i = list.starts[group]; i < list.starts[group + 1]; i++) {
            coarse.sizes[group] += graph_size(graph, list.members[i]);
            coarse.volumes[group] += graph_volume(graph, list.members[i]);
            ties_add_edges(&ties, graph, list.members[i], group_of);
        }
        int64_t needed = edges + ties.count;
        coarse.neighbors =
            memory_reserve(coarse.neighbors, &neighbor_capacity, needed, sizeof(Node));
        coarse.weights = memory_reserve(coarse.weights, &weight_capacity, needed, sizeof(float));
        for (int32_t i = 0; i < ties.count; i++) {
            if (ties.groups[i] != group) {
                coarse.neighbors[edges] = ties.groups[i];
                coarse.weights[edges++] = ties.weights[ties.groups[i]];
            }
        }
        coarse.offsets[group + 1] = edges;
        ties_clear(&ties);
    }
    ties_free(&ties);
    members_free(&list);
    return coarse;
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

Ties ties_new(int32_t groups) {
    return (Ties){NEW_ZEROED(float, groups), NEW_ZEROED(int32_t, (int64_t)groups + 1), 0};
}

void ties_add_edges(Ties *ties, const Graph *graph, Node node, const int32_t *group_of) {
    int32_t count = ties->count;
    for (int64_t edge = graph->offsets[node]; edge < graph->offsets[node + 1]; edge++) {
        int32_t group = group_of[graph->neighbors[edge]];
        /* Written always and kept if new, as a branch here could not be predicted. */
        ties->groups[count] = group;
        count += !(ties->weights[group] > 0);
        ties->weights[group] += graph_weight(graph, edge);
    }
    ties->count = count;
}

void ties_clear(Ties *ties) {
    for (int32_t i = 0; i < ties->count; i++)
        ties->weights[ties->groups[i]] = 0;
    ties->count = 0;
}

void ties_free(Ties *ties) {
    free(ties->weights);
    free(ties->groups);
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
