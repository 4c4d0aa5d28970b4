#include "train/draw.h"

#include "base/memory.h"
#include "base/numbers.h"
#include "base/random.h"

enum { THREADED_ROWS = 1 << 10, ROWS_AHEAD = 8 };

/* Floyd's method. Each turn's own number is above all that were chosen before. */
void draw_distinct(uint64_t key, int32_t bound, int32_t count, int32_t *chosen) {
    for (int32_t done = 0; done < count; done++) {
        int32_t own = bound - count + done;
        int32_t pick = (int32_t)random_below(random_at(key, done), (uint64_t)own + 1), place = 0;
        for (int32_t i = 0; i < done; i++)
            place += chosen[i] < pick;
        if (place < done && chosen[place] == pick) {
            chosen[done] = own;
            continue;
        }
        for (int32_t i = done; i > place; i--)
            chosen[i] = chosen[i - 1];
        chosen[place] = pick;
    }
}

Urn urn_make(const Shard *shard, LayerKind kind) {
    Urn urn = {.shard = shard, .kind = kind};
    if (kind != LAYER_GCN && kind != LAYER_GAT)
        return urn;
    urn.loop_places = NEW_ARRAY(int32_t, shard->nodes);
#pragma omp parallel for schedule(dynamic, 1024)
    for (int32_t node = 0; node < shard->nodes; node++) {
        int64_t at = shard->offsets[node];
        while (at < shard->offsets[node + 1] && shard->sources[at] != shard->first_node + node)
            at++;
        urn.loop_places[node] = narrow_i32(at - shard->offsets[node]);
    }
    return urn;
}

void urn_free(Urn *urn) {
    free(urn->loop_places);
    *urn = (Urn){0};
}

/* The edges that a draw chooses from. */
static int32_t candidates_of(const Urn *urn, int32_t node) {
    int32_t degree = narrow_i32(urn->shard->offsets[node + 1] - urn->shard->offsets[node]);
    return degree - (urn->loop_places != NULL && urn->loop_places[node] < degree);
}

typedef struct {
    int64_t *offsets;
    Node *sources;
    float *weights;
    uint16_t *types;
} Drawn;

static void draw_row(const Urn *urn, uint64_t key, int32_t node, int32_t row, const Drawn *drawn) {
    const Shard *shard = urn->shard;
    int64_t first = drawn->offsets[row];
    int32_t count = (int32_t)(drawn->offsets[row + 1] - first),
            candidates = candidates_of(urn, node);
    /* The places wait where their sources go. */
    int32_t *places = drawn->sources + first;
    if (count < candidates)
        draw_distinct(random_at(key, shard->dataset_index[node]), candidates, count, places);
    int32_t loop = urn->loop_places != NULL ? urn->loop_places[node] : INT32_MAX;
    for (int32_t i = 0; i < count; i++) {
        int32_t place = count < candidates ? places[i] : i;
        int64_t at = shard->offsets[node] + place + (place >= loop);
        drawn->sources[first + i] = shard->sources[at];
        if (drawn->weights != NULL)
            drawn->weights[first + i] = (shard->weights != NULL ? shard->weights[at] : 1) *
                                        ((float)candidates / (float)count);
        if (drawn->types != NULL)
            drawn->types[first + i] = shard->edge_types[at];
    }
}

RowEdges urn_draw(const Urn *urn, uint64_t key, int32_t fanout, const int32_t *nodes,
                  int32_t count) {
    const Shard *shard = urn->shard;
    Drawn drawn = {.offsets = NEW_ZEROED(int64_t, (int64_t)count + 1)};
    for (int32_t row = 0; row < count; row++) {
        int32_t candidates = candidates_of(urn, nodes[row]);
        drawn.offsets[row + 1] =
            drawn.offsets[row] +
            (fanout == ALL_NEIGHBOURS ? candidates : min_i64(fanout, candidates));
    }
    int64_t edges = drawn.offsets[count];
    drawn.sources = NEW_ARRAY(Node, edges);
    drawn.weights = urn->kind == LAYER_GCN ? NEW_ARRAY(float, edges) : NULL;
    drawn.types = shard->edge_types != NULL ? NEW_ARRAY(uint16_t, edges) : NULL;
#pragma omp parallel for schedule(dynamic, 512) if (count > THREADED_ROWS)
    for (int32_t row = 0; row < count; row++) {
        if (row + ROWS_AHEAD < count) {
            const Node *ahead = shard->sources + shard->offsets[nodes[row + ROWS_AHEAD]];
            __builtin_prefetch(ahead);
            __builtin_prefetch((const char *)ahead + 64);
            __builtin_prefetch(shard->dataset_index + nodes[row + ROWS_AHEAD]);
        }
        draw_row(urn, key, nodes[row], row, &drawn);
    }
    return (RowEdges){count, NULL, drawn.offsets, drawn.sources, drawn.weights, drawn.types};
}

void drawn_free(RowEdges *edges) {
    free((void *)edges->offsets);
    free((void *)edges->sources);
    free((void *)edges->weights);
    free((void *)edges->types);
    *edges = (RowEdges){0};
}
