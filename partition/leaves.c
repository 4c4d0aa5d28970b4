#include "partition/leaves.h"

#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"

/* Packing must save this many nodes, and one in this many. */
enum { LEAST_SAVED = 1 << 14, LEAST_SAVED_ONE_IN = 2 };
enum { NO_HUB = -1 };

/* The pack that a hub's leaves are filling. */
typedef struct {
    Node first;
    int32_t size;
} Open;

/* The first neighbour, if each has too many of its own for one cluster; `nodes` if there is none.
 */
static int32_t find_hub(const Graph *graph, ClusterLimits limits, Node node) {
    int64_t first = graph->offsets[node], end = graph->offsets[node + 1];
    for (int64_t edge = first; edge < end; edge++)
        if (graph_volume(graph, graph->neighbors[edge]) <= min_i64(limits.size, limits.volume))
            return NO_HUB;
    return first < end ? graph->neighbors[first] : graph->nodes;
}

static int64_t count_leaves(const Graph *graph, ClusterLimits limits) {
    int64_t count = 0;
    for (Node node = 0; node < graph->nodes; node++)
        count += find_hub(graph, limits, node) != NO_HUB;
    return count;
}

static int32_t type_of(const Graph *graph, Node node) {
    return graph->types ? graph->types[node] : 0;
}

static bool are_alike(const Graph *graph, Node a, Node b) {
    int64_t degree = graph_volume(graph, a);
    return type_of(graph, a) == type_of(graph, b) && degree == graph_volume(graph, b) &&
           (degree == 0 ||
            memcmp(graph->neighbors + graph->offsets[a], graph->neighbors + graph->offsets[b],
                   (size_t)degree * sizeof(Node)) == 0);
}

/* Uses scratch[nodes]. */
static Members list_by_type(const Graph *graph, int32_t *scratch) {
    for (Node node = 0; node < graph->nodes; node++)
        scratch[node] = type_of(graph, node);
    return members_list(scratch, graph->nodes, graph->types ? graph->type_count : 1, NULL);
}

static int32_t fill_packs(const Graph *graph, ClusterLimits limits, int32_t *pack_of) {
    Open *open = NEW_ZEROED(Open, (int64_t)graph->nodes + 1);
    Members list = list_by_type(graph, pack_of);
    int32_t packs = 0;
    for (int32_t i = 0; i < graph->nodes; i++) {
        Node node = list.members[i], hub = find_hub(graph, limits, node);
        if (hub == NO_HUB) {
            pack_of[node] = packs++;
            continue;
        }
        Open *pack = &open[hub];
        if (pack->size == 0 || pack->size >= limits.size ||
            (pack->size + 1) * graph_volume(graph, node) > limits.volume ||
            !are_alike(graph, pack->first, node)) {
            *pack = (Open){node, 0};
            pack_of[node] = packs++;
        }
        pack_of[node] = pack_of[pack->first];
        pack->size++;
    }
    members_free(&list);
    free(open);
    return packs;
}

int32_t leaves_pack(const Graph *graph, ClusterLimits limits, int32_t *pack_of) {
    int64_t least = max_i64(LEAST_SAVED, graph->nodes / LEAST_SAVED_ONE_IN);
    if (!graph->weights && count_leaves(graph, limits) >= least) {
        int32_t packs = fill_packs(graph, limits, pack_of);
        if (graph->nodes - packs >= least)
            return packs;
    }
    for (Node node = 0; node < graph->nodes; node++)
        pack_of[node] = node;
    return graph->nodes;
}
