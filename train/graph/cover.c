/* A maximum matching by Hopcroft and Karp's method, and from it the cover by König's theorem. */
#include "train/graph/cover.h"

#include <string.h>

#include "base/memory.h"

enum { NONE = -1 };

typedef struct {
    const Bipartite *graph;
    int32_t *mate;   /* [rights] a left vertex, or NONE */
    int32_t *levels; /* [lefts] the matched edges on the way from a free one, or NONE */
    int32_t *free;   /* [free_count] the left vertices without a mate */
    int32_t free_count;
    int32_t *queue;   /* [lefts] also the stack of a path */
    int64_t *cursors; /* [lefts] the edge that a path takes, or tries next */
} Matching;

/* Returns whether any path reaches a right vertex without a mate. */
static bool find_levels(const Matching *matching) {
    const Bipartite *graph = matching->graph;
    memset(matching->levels, NONE, (size_t)graph->lefts * sizeof(int32_t));
    int32_t count = 0;
    for (; count < matching->free_count; count++) {
        matching->queue[count] = matching->free[count];
        matching->levels[matching->free[count]] = 0;
    }
    bool can_grow = false;
    for (int32_t next = 0; next < count; next++) {
        int32_t left = matching->queue[next];
        for (int64_t at = graph->offsets[left]; at < graph->offsets[left + 1]; at++) {
            int32_t mate = matching->mate[graph->neighbors[at]];
            can_grow |= mate == NONE;
            if (mate != NONE && matching->levels[mate] == NONE) {
                matching->levels[mate] = matching->levels[left] + 1;
                matching->queue[count++] = mate;
            }
        }
    }
    return can_grow;
}

/* Follows rising levels to a right vertex without a mate, and flips that path. No vertex serves
 * twice in a round. */
static bool augment(const Matching *matching, int32_t root) {
    const Bipartite *graph = matching->graph;
    int32_t *path = matching->queue, depth = 0;
    path[0] = root;
    while (depth >= 0) {
        int32_t left = path[depth];
        if (matching->cursors[left] == graph->offsets[left + 1]) {
            depth--;
            continue;
        }
        int32_t mate = matching->mate[graph->neighbors[matching->cursors[left]++]];
        if (mate == NONE)
            break;
        if (matching->levels[mate] == depth + 1) {
            matching->levels[mate] = NONE;
            path[++depth] = mate;
        }
    }
    for (int32_t step = 0; step <= depth; step++)
        matching->mate[graph->neighbors[matching->cursors[path[step]] - 1]] = path[step];
    return depth >= 0;
}

void cover_find(const Bipartite *graph, bool *left_chosen, bool *right_chosen) {
    Matching matching = {.graph = graph,
                         .mate = memory_unset_indices(graph->rights),
                         .levels = NEW_ARRAY(int32_t, graph->lefts),
                         .free = NEW_ARRAY(int32_t, graph->lefts),
                         .free_count = graph->lefts,
                         .queue = NEW_ARRAY(int32_t, graph->lefts),
                         .cursors = NEW_ARRAY(int64_t, graph->lefts)};
    for (int32_t left = 0; left < graph->lefts; left++)
        matching.free[left] = left;
    while (find_levels(&matching)) {
        memcpy(matching.cursors, graph->offsets, (size_t)graph->lefts * sizeof(int64_t));
        int32_t still_free = 0;
        for (int32_t i = 0; i < matching.free_count; i++)
            if (!augment(&matching, matching.free[i]))
                matching.free[still_free++] = matching.free[i];
        matching.free_count = still_free;
    }
    /* Each matched edge gives one end: the right one if a path from a free vertex reaches it. */
    for (int32_t left = 0; left < graph->lefts; left++)
        left_chosen[left] = matching.levels[left] == NONE;
    for (int32_t right = 0; right < graph->rights; right++)
        right_chosen[right] = matching.mate[right] != NONE && !left_chosen[matching.mate[right]];
    free(matching.mate);
    free(matching.levels);
    free(matching.free);
    free(matching.queue);
    free(matching.cursors);
}
