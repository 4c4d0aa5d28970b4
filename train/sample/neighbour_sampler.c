#include "train/sample/neighbour_sampler.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"

enum { THREADED_ROWS = 1 << 10, DRAWN_TOGETHER = 32 };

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
    if (layer_adds_loops(kind))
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

/* Nearly every read misses the cache, so each is asked for a whole strip before its use. */
static void draw_strip(const DrawGraph *graph, const Draw *draw, int32_t first, int32_t count) {
    DrawRow rows[DRAWN_TOGETHER];
    for (int32_t i = 0; i < count; i++) {
        __builtin_prefetch(graph->offsets + draw->nodes[first + i]);
        __builtin_prefetch(graph->dataset_index + draw->nodes[first + i]);
    }
    for (int32_t i = 0; i < count; i++) {
        /* The places wait where their sources go. */
        int32_t *places = draw->sources + draw->offsets[first + i];
        DrawRow row = rows[i] = draw_choose(graph, draw, first + i, places);
        __builtin_prefetch(graph->sources + row.start);
        for (int32_t j = 0; row.count < row.candidates && j < row.count; j++)
            __builtin_prefetch(graph->sources + row.start + places[j]);
    }
    for (int32_t i = 0; i < count; i++)
        for (int32_t j = 0; j < rows[i].count; j++)
            draw_take(graph, draw, rows[i], j, draw->sources, draw->offsets[first + i] + j);
}

static void draw_on_host(const DrawGraph *graph, const Draw *draw) {
#pragma omp parallel for schedule(dynamic, 16) if (draw->rows > THREADED_ROWS)
    for (int64_t first = 0; first < draw->rows; first += DRAWN_TOGETHER)
        draw_strip(graph, draw, (int32_t)first,
                   (int32_t)min_i64(DRAWN_TOGETHER, draw->rows - first));
}

RowEdges urn_draw(const Urn *urn, uint64_t key, int32_t fanout, const int32_t *nodes,
                  int32_t count) {
    int64_t *offsets = NEW_ZEROED(int64_t, (int64_t)count + 1);
    for (int32_t row = 0; row < count; row++) {
        __builtin_prefetch(urn->graph.offsets +
                           nodes[min_i64((int64_t)row + DRAWN_TOGETHER, count - 1)]);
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
    return (RowEdges){.rows = count,
                      .offsets = offsets,
                      .sources = draw.sources,
                      .weights = draw.weights,
                      .types = draw.types};
}

void drawn_free(RowEdges *edges) {
    free((void *)edges->offsets);
    free((void *)edges->sources);
    free((void *)edges->weights);
    free((void *)edges->types);
    *edges = (RowEdges){0};
}
