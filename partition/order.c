/* Clusters of about the size of an L2 cache are grouped into ever larger ones, and the order keeps
 * each of them together. Inside a cluster it walks along the strongest ties. */
#include "partition/order.h"

#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "base/progress.h"
#include "partition/contract.h"

enum { GROWTH = 4, PLACED = -1, RUN = 128 };

typedef struct {
    const Graph *graph;
    int32_t *cluster_of; /* [nodes] PLACED for those that are */
    float *pull;         /* [nodes] the weight of the edges from placed nodes of the same cluster */
    Node *waiting;       /* the nodes with some pull, in the order met */
    Node *order;
    int64_t waiting_count, placed_count;
    int64_t open_edges[RUN];
} Walk;

/* Lists those of the edges [first, end) that lead to nodes of the cluster that are not placed.
 * Without a branch, the loads that miss the cache overlap. */
static int list_open_edges(const Walk *walk, int32_t cluster, int64_t first, int64_t end,
                           int64_t *edges) {
    const Node *neighbors = walk->graph->neighbors;
    const int32_t *cluster_of = walk->cluster_of;
    int count = 0;
    for (int64_t edge = first; edge < end; edge++) {
        edges[count] = edge;
        count += cluster_of[neighbors[edge]] == cluster;
    }
    return count;
}

/* Places a node, and returns the neighbour that is most tied to what is placed, or -1. */
static Node place(Walk *walk, Node node) {
    const Graph *graph = walk->graph;
    int32_t cluster = walk->cluster_of[node];
    walk->cluster_of[node] = PLACED;
    walk->order[walk->placed_count++] = node;
    if (walk->placed_count % 4096 == 0)
        progress_update(walk->placed_count, NULL);
    Node best = -1;
    double best_share = 0;
    for (int64_t first = graph->offsets[node], end = graph->offsets[node + 1]; first < end;
         first += RUN) {
        int64_t *edges = walk->open_edges;
        int count = list_open_edges(walk, cluster, first, min_i64(end, first + RUN), edges);
        for (int i = 0; i < count; i++) {
            Node other = graph->neighbors[edges[i]];
            if (!(walk->pull[other] > 0)) {
                walk->waiting[walk->waiting_count++] = other;
                __builtin_prefetch(graph->neighbors + graph->offsets[other]);
            }
            walk->pull[other] += graph_weight(graph, edges[i]);
            double share = walk->pull[other] / (double)graph_volume(graph, other);
            if (share > best_share) {
                best = other;
                best_share = share;
            }
        }
    }
    return best;
}

/* An order in which each cluster's nodes, taken alone, follow their ties. */
static Node *walk_clusters(const Graph *graph, const int32_t *cluster_of) {
    Walk walk = {.graph = graph,
                 .cluster_of = memcpy(nodes_array(graph->nodes), cluster_of,
                                      (size_t)graph->nodes * sizeof *cluster_of),
                 .pull = NEW_ZEROED(float, graph->nodes),
                 .waiting = NEW_ARRAY(Node, graph->nodes),
                 .order = NEW_ARRAY(Node, graph->nodes)};
    progress_begin("Ordering nodes", graph->nodes);
    for (Node start = 0; start < graph->nodes; start++) {
        walk.waiting[0] = start;
        walk.waiting_count = 1;
        for (int64_t i = 0; i < walk.waiting_count; i++)
            for (Node node = walk.waiting[i]; node >= 0 && walk.cluster_of[node] != PLACED;)
                node = place(&walk, node);
    }
    progress_end();
    free(walk.cluster_of);
    free(walk.pull);
    free(walk.waiting);
    return walk.order;
}

static Clusters find_clusters(const Graph *graph, int64_t max_size, int64_t total_size,
                              int64_t max_entries) {
    Clusters clusters = {nodes_array(graph->nodes), 1, max_size};
    if (max_size < total_size)
        clusters.count = cluster_graph(graph, (ClusterLimits){max_size, INT64_MAX}, max_entries,
                                       clusters.cluster_of);
    else
        memset(clusters.cluster_of, 0, (size_t)graph->nodes * sizeof(int32_t));
    return clusters;
}

/* Frees the graph as soon as it can, so that the levels are not all in memory at once. */
static Node *order_level(Graph graph, Clusters clusters, int64_t total_size, int64_t max_entries) {
    int32_t nodes = graph.nodes, count = clusters.count, *cluster_of = clusters.cluster_of;
    Node *walk = walk_clusters(&graph, cluster_of);
    Graph coarse = count > 1 ? graph_contract(&graph, cluster_of, count, max_entries) : (Graph){0};
    graph_free(&graph);

    if (count > 1) {
        Clusters larger =
            find_clusters(&coarse, clusters.max_size * GROWTH, total_size, max_entries / 2);
        Node *cluster_order = order_level(coarse, larger, total_size, max_entries);
        int32_t *position = NEW_ZEROED(int32_t, count);
        for (int32_t i = 0; i < count; i++)
            position[cluster_order[i]] = i;
        for (Node node = 0; node < nodes; node++)
            cluster_of[node] = position[cluster_of[node]];
        free(position);
        free(cluster_order);
    }
    Members list = members_list(cluster_of, nodes, count, walk);
    free(list.starts);
    free(walk);
    free(cluster_of);
    return list.members;
}

Node *order_nodes(const Graph *graph, Clusters found) {
    REQUIRE(!graph->weights);
    int64_t max_entries = contract_allowance(graph_entries(graph));
    if (2 * found.max_size < ORDER_CLUSTER_SIZE) {
        free(found.cluster_of);
        found = find_clusters(graph, ORDER_CLUSTER_SIZE, graph->nodes, max_entries);
    }
    Graph view = *graph;
    view.borrowed = true;
    return order_level(view, found, graph->nodes, max_entries);
}
