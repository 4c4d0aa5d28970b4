/* The Louvain method with a limit on size: nodes move to the neighbouring cluster that raises
 * modularity most, then the clusters do so as nodes of a contracted graph, and on the way back
 * each level moves its nodes again to mend early mistakes. */
#include "partition/cluster.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "partition/contract.h"
#include "partition/leaves.h"
#include "partition/sweep.h"

enum {
    MAX_SWEEPS = 8,
    /* A sweep or a level that changes fewer than one node in this many is the last. */
    SETTLED = 50,
};

/* A full cluster attracts a node only if it holds this share of the node's edges. Plain modularity
 * asks for next to nothing in a large graph, and so fills clusters with strangers. */
static const double LEAST_SHARE = 0.3;

typedef struct {
    int64_t size, volume;
} Cluster;

typedef struct {
    const Graph *graph;
    ClusterLimits limits;
    int32_t *cluster_of;
    Cluster *clusters;
    double chance; /* the weight that two units of volume must share to be worth joining */
} Clustering;

ClusterLimits cluster_limits(const Graph *graph, int64_t shares) {
    return (ClusterLimits){divide_up(graph->nodes, shares),
                           max_i64(1, divide_up(graph_entries(graph), shares))};
}

static void add_node(Clustering *clustering, Node node, int32_t cluster, int64_t sign) {
    clustering->clusters[cluster].size += sign * graph_size(clustering->graph, node);
    clustering->clusters[cluster].volume += sign * graph_volume(clustering->graph, node);
}

static bool has_room(const Clustering *clustering, int32_t cluster, Node node) {
    Cluster held = clustering->clusters[cluster];
    return held.size + graph_size(clustering->graph, node) <= clustering->limits.size &&
           held.volume + graph_volume(clustering->graph, node) <= clustering->limits.volume;
}

static int32_t choose_cluster(const void *state, Node node, Ties *ties) {
    const Clustering *clustering = state;
    ties_add_edges(ties, clustering->graph, node, clustering->cluster_of);
    int64_t volume = graph_volume(clustering->graph, node);
    double chance = clustering->chance * (double)volume;
    int32_t own = clustering->cluster_of[node], best = STAY;
    double best_gain =
        ties_weight(ties, own) - chance * (double)(clustering->clusters[own].volume - volume);
    for (int64_t i = 0; i < ties->count; i++) {
        Tie tie = ties_at(ties, i);
        /* Most ties are too light to win, and that shows without a look at their cluster. */
        if (tie.weight <= best_gain || tie.group == own)
            continue;
        double gain = tie.weight - chance * (double)clustering->clusters[tie.group].volume;
        if (gain > best_gain && has_room(clustering, tie.group, node)) {
            best = tie.group;
            best_gain = gain;
        }
    }
    return best;
}

static double move_to_cluster(void *state, Node node, int32_t to) {
    Clustering *clustering = state;
    /* Others of the batch may have filled the cluster, or left it. */
    if (!has_room(clustering, to, node) || clustering->clusters[to].size == 0)
        return 0;
    add_node(clustering, node, clustering->cluster_of[node], -1);
    add_node(clustering, node, to, 1);
    clustering->cluster_of[node] = to;
    return 1;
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
static int32_t move_nodes(const Graph *graph, ClusterLimits limits, int32_t *cluster_of,
                          int32_t clusters) {
    Clustering clustering = {.graph = graph,
                             .limits = limits,
                             .cluster_of = cluster_of,
                             .clusters = memory_aligned(clusters * (int64_t)sizeof(Cluster))};
    memset(clustering.clusters, 0, (size_t)clusters * sizeof(Cluster));
    double total_size = 0, total_volume = 0;
    for (Node node = 0; node < graph->nodes; node++) {
        add_node(&clustering, node, cluster_of[node], 1);
        total_size += graph_size(graph, node);
        total_volume += (double)graph_volume(graph, node);
    }
    clustering.chance =
        fmax(1, LEAST_SHARE * total_size / (double)limits.size) / fmax(1, total_volume);
    Mover mover = {choose_cluster, move_to_cluster, &clustering, cluster_of};
    sweep_until_settled(graph, &mover, MAX_SWEEPS, (double)graph->nodes / SETTLED,
                        "Clustering nodes");
    free(clustering.clusters);
    return renumber(cluster_of, graph->nodes, clusters);
}

int32_t cluster_merge(const Graph *graph, ClusterLimits limits, int64_t max_entries,
                      int32_t *cluster_of, int32_t clusters) {
    Graph coarse = graph_contract(graph, cluster_of, clusters, max_entries);
    int32_t *merged_into = nodes_array(clusters);
    int32_t merged = cluster_graph(&coarse, limits, max_entries / 2, merged_into);
    graph_free(&coarse);
    for (Node node = 0; node < graph->nodes; node++)
        cluster_of[node] = merged_into[cluster_of[node]];
    free(merged_into);
    return merged;
}

int32_t cluster_graph(const Graph *graph, ClusterLimits limits, int64_t max_entries,
                      int32_t *cluster_of) {
    int32_t packs = leaves_pack(graph, limits, cluster_of);
    int32_t clusters = move_nodes(graph, limits, cluster_of, packs);
    /* With no room for an edge of each cluster, further levels would cost more than they tell. */
    if ((int64_t)(packs - clusters) * SETTLED <= packs || clusters > max_entries)
        return clusters;
    int32_t merged = cluster_merge(graph, limits, max_entries, cluster_of, clusters);
    return merged == clusters ? merged : move_nodes(graph, limits, cluster_of, merged);
}
