#include "train/draw.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"

enum { THREADED_ROWS = 1 << 10, ROWS_AHEAD = 8 };

static int32_t *find_loops(const Shard *shard) {
    int32_t *places = NEW_ARRAY(int32_t, shard->nodes);
#pragma omp parallel for schedule(dynamic, 1024)
    for (int32_t node = 0; node < shard->nodes; node++) {
        int64_t at = shard->offsets[node];
        while (at < shard->offsets[node + 1] && shard->sources[at] != shard->first_node + node)
            at++;
        places[node] = (int32_t)(at - shard->offsets[node]);
    }
    return places;
}

Urn urn_make(const Shard *shard, LayerKind kind) {
    /* A draw counts a node's edges in 32 bits. */
    for (int32_t node = 0; shard->edges > INT32_MAX && node < shard->nodes; node++)
        (void)narrow_i32(shard->offsets[node + 1] - shard->offsets[node]);
    DrawGraph graph = {.nodes = shard->nodes,
                       .offsets = shard->offsets,
                       .sources = shard->sources,
                       .weights = kind == LAYER_GCN ? shard->weights : NULL,
                       .types = shard->edge_types,
                       .dataset_index = shard->dataset_index};
    if (kind == LAYER_GCN || kind == LAYER_GAT)
        graph.loop_places = find_loops(shard);
    return (Urn){.graph = graph, .kind = kind};
}

void urn_hand_to(Urn *urn, const Device *device) {
    urn->accelerator = device->backend->accelerator;
    if (urn->accelerator == NULL)
        return;
    urn->drawer = urn->accelerator->open_drawer(&urn->graph);
    if (urn->drawer == NULL)
        log_notice("%s; the host draws the same neighbours instead", error_message());
}

void urn_free(Urn *urn) {
    if (urn->drawer != NULL)
        urn->accelerator->close_drawer(urn->drawer);
    free((void *)urn->graph.loop_places);
    *urn = (Urn){0};
}

static void draw_on_host(const DrawGraph *graph, const Draw *draw) {
#pragma omp parallel for schedule(dynamic, 512) if (draw->rows > THREADED_ROWS)
    for (int32_t index = 0; index < draw->rows; index++) {
        if (index + ROWS_AHEAD < draw->rows) {
            int32_t ahead = draw->nodes[index + ROWS_AHEAD];
            __builtin_prefetch(graph->sources + graph->offsets[ahead]);
            __builtin_prefetch((const char *)(graph->sources + graph->offsets[ahead]) + 64);
            __builtin_prefetch(graph->dataset_index + ahead);
        }
        /* The places wait where their sources go. */
        int64_t first = draw->offsets[index];
        DrawRow row = draw_choose(graph, draw, index, draw->sources + first);
        for (int32_t i = 0; i < row.count; i++)
            draw_take(graph, draw, row, i, draw->sources, first + i);
    }
}

RowEdges urn_draw(const Urn *urn, uint64_t key, int32_t fanout, const int32_t *nodes,
                  int32_t count) {
    int64_t *offsets = NEW_ZEROED(int64_t, (int64_t)count + 1);
    for (int32_t row = 0; row < count; row++) {
        int32_t candidates = draw_whole_row(&urn->graph, nodes[row]).candidates;
        offsets[row + 1] =
            offsets[row] + (fanout == ALL_NEIGHBOURS ? candidates : min_i64(fanout, candidates));
    }
    int64_t edges = offsets[count];
    Draw draw = {.key = key,
                 .rows = count,
                 .nodes = nodes,
                 .offsets = offsets,
                 .sources = NEW_ARRAY(Node, edges),
                 .weights = urn->kind == LAYER_GCN ? NEW_ARRAY(float, edges) : NULL,
                 .types = urn->graph.types != NULL ? NEW_ARRAY(uint16_t, edges) : NULL};
    if (urn->drawer != NULL && fanout <= MOST_DEVICE_FANOUT)
        urn->accelerator->draw(urn->drawer, &draw);
    else
        draw_on_host(&urn->graph, &draw);
    return (RowEdges){count, NULL, offsets, draw.sources, draw.weights, draw.types};
}

void drawn_free(RowEdges *edges) {
    free((void *)edges->offsets);
    free((void *)edges->sources);
    free((void *)edges->weights);
    free((void *)edges->types);
    *edges = (RowEdges){0};
}
