/* Clusters of about the size of an L2 cache are grouped into ever larger ones, and the order keeps
 * each of them together. Inside a cluster it walks along the strongest ties. */
#include "partition/order.h"

#include "base/memory.h"
#include "partition/cluster.h"

enum { SMALLEST_CLUSTER = 1024, GROWTH = 4 };

typedef struct {
    const Graph *graph;
    const int32_t *cluster_of;
    bool *placed;
    float *pull;   /* [nodes] the weight of the edges from placed nodes of the same cluster */
    Node *waiting; /* the nodes with some pull, in the order met */
    Node *order;
    int64_t waiting_count, placed_count;
} Walk;

/* Places a node, and returns the neighbour that is most tied to what is placed, or -1. */
static Node place(Walk *walk, Node node) {
    const Graph *graph = walk->graph;
    walk->placed[node] = true;
    walk->order[walk->placed_count++] = node;
    Node best = -1;
    double best_share = 0;
    for (int64_t edge = graph->offsets[node]; edge < graph->offsets[node + 1]; edge++) {
        Node other = graph->neighbors[edge];
        if (walk->cluster_of[other] != walk->cluster_of[node] || walk->placed[other])
            continue;
        if (!(walk->pull[other] > 0))
            walk->waiting[walk->waiting_count++] = other;
        walk->pull[other] += graph_weight(graph, edge);
        double share = walk->pull[other] / (double)graph_volume(graph, other);
        if (share > best_share) {
            best = other;
            best_share = share;
        }
    }
    return best;
}

/* An order in which each cluster's nodes, taken alone, follow their ties. */
static Node *walk_clusters(const Graph *graph, const int32_t *cluster_of) {
    Walk walk = {.graph = graph,
                 .cluster_of = cluster_of,
                 .placed = NEW_ZEROED(bool, graph->nodes),
                 .pull = NEW_ZEROED(float, graph->nodes),
                 .waiting = NEW_ARRAY(Node, graph->nodes),
                 .order = NEW_ARRAY(Node, graph->nodes)};
    for (Node start = 0; start < graph->nodes; start++) {
        walk.waiting[0] = start;
        walk.waiting_count = 1;
        for (int64_t i = 0; i < walk.waiting_count; i++)
            for (Node node = walk.waiting[i]; node >= 0 && !walk.placed[node];)
                node = place(&walk, node);
    }
    free(walk.placed);
    free(walk.pull);
    free(walk.waiting);
    return walk.order;
}

/* Frees the graph as soon as it can, so that the levels are not all in memory at once. */
static Node *order_level(Graph graph, int64_t max_size, int64_t total_size) {
    int32_t nodes = graph.nodes, clusters = 1;
    int32_t *cluster_of = NEW_ZEROED(int32_t, nodes);
    if (max_size < total_size)
        clusters = cluster_graph(&graph, max_size, cluster_of);
    Node *walk = walk_clusters(&graph, cluster_of);
    Graph coarse = clusters > 1 ? graph_contract(&graph, cluster_of, clusters) : (Graph){0};
    graph_free(&graph);

    if (clusters > 1) {
        Node *cluster_order = order_level(coarse, max_size * GROWTH, total_size);
        int32_t *position = NEW_ZEROED(int32_t, clusters);
        for (int32_t i = 0; i < clusters; i++)
            position[cluster_order[i]] = i;
        for (Node node = 0; node < nodes; node++)
            cluster_of[node] = position[cluster_of[node]];
        free(position);
        free(cluster_order);
    }
    Members list = members_list(cluster_of, nodes, clusters, walk);
    free(list.starts);
    free(walk);
    free(cluster_of);
    return list.members;
}

Node *order_nodes(const Graph *graph) {
    REQUIRE(!graph->weights);
    Graph view = *graph;
    view.borrowed = true;
    return order_level(view, SMALLEST_CLUSTER, graph->nodes);
}
