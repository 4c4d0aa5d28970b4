/* The Louvain method with a limit on size: nodes move to the neighbouring cluster that raises
 * modularity most, then the clusters do so as nodes of a contracted graph, and on the way back
 * each level moves its nodes again to mend early mistakes. */
#include "partition/cluster.h"

#include <math.h>

#include "base/memory.h"

enum {
    MAX_SWEEPS = 8,
    /* A sweep or a level that changes fewer than one node in this many is the last. */
    SETTLED = 50,
};

/* A full cluster attracts a node only if it holds this share of the node's edges. Plain modularity
 * asks for next to nothing in a large graph, and so fills clusters with strangers. */
static const double LEAST_SHARE = 0.3;

typedef struct {
    const Graph *graph;
    int64_t max_size;
    int32_t *cluster_of;
    int64_t *sizes, *volumes; /* by cluster */
    double chance; /* the weight that two units of volume must share to be worth joining */
    Ties ties;
} Clustering;

static void add_node(Clustering *clustering, Node node, int32_t cluster, int64_t sign) {
    clustering->sizes[cluster] += sign * graph_size(clustering->graph, node);
    clustering->volumes[cluster] += sign * graph_volume(clustering->graph, node);
}

/* The node is in no cluster meanwhile. */
static int32_t best_cluster(Clustering *clustering, Node node) {
    const Graph *graph = clustering->graph;
    Ties *ties = &clustering->ties;
    ties_add_edges(ties, graph, node, clustering->cluster_of);
    int64_t room = clustering->max_size - graph_size(graph, node);
    double chance = clustering->chance * (double)graph_volume(graph, node);
    int32_t best = clustering->cluster_of[node];
    double best_gain = ties->weights[best] - chance * (double)clustering->volumes[best];
    for (int32_t i = 0; i < ties->count; i++) {
        int32_t cluster = ties->groups[i];
        double gain = ties->weights[cluster] - chance * (double)clustering->volumes[cluster];
        if (gain > best_gain && clustering->sizes[cluster] <= room) {
            best = cluster;
            best_gain = gain;
        }
    }
    ties_clear(ties);
    return best;
}

static int64_t sweep(Clustering *clustering) {
    int64_t moved = 0;
    for (Node node = 0; node < clustering->graph->nodes; node++) {
        int32_t from = clustering->cluster_of[node];
        add_node(clustering, node, from, -1);
        int32_t to = best_cluster(clustering, node);
        add_node(clustering, node, to, 1);
        clustering->cluster_of[node] = to;
        moved += from != to;
    }
    return moved;
}

static int32_t renumber(int32_t *cluster_of, int32_t nodes, int32_t clusters) {
    int32_t *numbers = NEW_ZEROED(int32_t, clusters), count = 0; /* from 1 */
    for (Node node = 0; node < nodes; node++) {
        if (numbers[cluster_of[node]] == 0)
            numbers[cluster_of[node]] = ++count;
        cluster_of[node] = numbers[cluster_of[node]] - 1;
    }
    free(numbers);
    return count;
}

/* Improves a clustering, and returns how many clusters are left. */
static int32_t move_nodes(const Graph *graph, int64_t max_size, int32_t *cluster_of,
                          int32_t clusters) {
    Clustering clustering = {.graph = graph,
                             .max_size = max_size,
                             .cluster_of = cluster_of,
                             .sizes = NEW_ZEROED(int64_t, clusters),
                             .volumes = NEW_ZEROED(int64_t, clusters),
                             .ties = ties_new(clusters)};
    double total_size = 0, total_volume = 0;
    for (Node node = 0; node < graph->nodes; node++) {
        add_node(&clustering, node, cluster_of[node], 1);
        total_size += graph_size(graph, node);
        total_volume += (double)graph_volume(graph, node);
    }
    clustering.chance =
        fmax(1, LEAST_SHARE * total_size / (double)max_size) / fmax(1, total_volume);
    for (int i = 0; i < MAX_SWEEPS; i++)
        if (sweep(&clustering) * SETTLED < graph->nodes)
            break;
    ties_free(&clustering.ties);
    free(clustering.sizes);
    free(clustering.volumes);
    return renumber(cluster_of, graph->nodes, clusters);
}

int32_t cluster_graph(const Graph *graph, int64_t max_size, int32_t *cluster_of) {
    for (Node node = 0; node < graph->nodes; node++)
        cluster_of[node] = node;
    int32_t clusters = move_nodes(graph, max_size, cluster_of, graph->nodes);
    if ((int64_t)(graph->nodes - clusters) * SETTLED <= graph->nodes)
        return clusters;

    Graph coarse = graph_contract(graph, cluster_of, clusters);
    int32_t *merged_into = NEW_ARRAY(int32_t, clusters);
    int32_t merged = cluster_graph(&coarse, max_size, merged_into);
    graph_free(&coarse);
    for (Node node = 0; node < graph->nodes; node++)
        cluster_of[node] = merged_into[cluster_of[node]];
    free(merged_into);
    return merged == clusters ? merged : move_nodes(graph, max_size, cluster_of, merged);
}
