#include "partition/leaves.h"

#include "base/memory.h"
#include "base/numbers.h"

/* Packing pays for this many nodes, if they are one in this many. */
enum { LEAST_PACKED = 1 << 14, LEAST_PACKED_ONE_IN = 4 };
enum { NO_HUB = -1 };

/* The pack that a hub's leaves are filling. */
typedef struct {
    Node first;
    int32_t size;
} Open;

/* A leaf's neighbour, if that has too many for one cluster; `nodes` for an isolated node. */
static int32_t find_hub(const Graph *graph, ClusterLimits limits, Node node) {
    int64_t degree = graph_volume(graph, node);
    if (degree != 1)
        return degree == 0 ? graph->nodes : NO_HUB;
    Node neighbor = graph->neighbors[graph->offsets[node]];
    return graph_volume(graph, neighbor) > min_i64(limits.size, limits.volume) ? neighbor : NO_HUB;
}

static bool is_worth_packing(const Graph *graph, ClusterLimits limits) {
    if (graph->weights || limits.size < 2)
        return false;
    int64_t count = 0;
    for (Node node = 0; node < graph->nodes; node++)
        count += find_hub(graph, limits, node) != NO_HUB;
    return count >= max_i64(LEAST_PACKED, graph->nodes / LEAST_PACKED_ONE_IN);
}

static int32_t type_of(const Graph *graph, Node node) {
    return graph->types ? graph->types[node] : 0;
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
        int64_t room = hub == graph->nodes ? limits.size : min_i64(limits.size, limits.volume);
        if (pack->size == 0 || pack->size >= room ||
            type_of(graph, pack->first) != type_of(graph, node)) {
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
    int32_t packs =
        is_worth_packing(graph, limits) ? fill_packs(graph, limits, pack_of) : graph->nodes;
    for (Node node = 0; packs == graph->nodes && node < graph->nodes; node++)
        pack_of[node] = node;
    return packs;
}
