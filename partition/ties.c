#include "partition/ties.h"

#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"

enum { FIRST_BITS = 12, MAX_BITS = 32, RUN = 128 };

/* 0 in a free slot. */
static inline uint32_t weight_bits(const Tie *slot) {
    uint32_t bits = 0;
    memcpy(&bits, &slot->weight, sizeof bits);
    return bits;
}

static inline uint32_t find_slot(const Tie *slots, int bits, int32_t group) {
    uint32_t slot = (uint32_t)(((uint64_t)group * 0x9e3779b97f4a7c15U) >> (64 - bits));
    /* The product leaves one branch, and a rare one: whether a group is new cannot be predicted. */
    while (weight_bits(slots + slot) * (uint64_t)(uint32_t)(slots[slot].group ^ group) != 0)
        slot = (uint32_t)((slot + UINT64_C(1)) & ((UINT64_C(1) << bits) - 1));
    return slot;
}

/* Keeps the table at most half full with RUN more groups in it. */
static void make_room(Ties *ties) {
    if (2 * (ties->count + RUN) <= INT64_C(1) << ties->bits || ties->bits == MAX_BITS)
        return;
    int bits = ties->bits ? ties->bits + 1 : FIRST_BITS;
    Tie *slots = NEW_ZEROED(Tie, INT64_C(1) << bits);
    ties->used = memory_resize(ties->used, (INT64_C(1) << bits) / 2 + 1, sizeof *ties->used);
    for (int64_t i = 0; i < ties->count; i++) {
        Tie tie = ties_at(ties, i);
        ties->used[i] = find_slot(slots, bits, tie.group);
        slots[ties->used[i]] = tie;
    }
    free(ties->slots);
    ties->slots = slots;
    ties->bits = bits;
}

void ties_prefetch(const Graph *graph, const int32_t *group_of, Node next, Node soon, Node later) {
    enum { LINE = 64 / sizeof(Node) };
    const int64_t *offsets = graph->offsets;
    __builtin_prefetch(offsets + later);
    __builtin_prefetch(offsets + later + 1);
    int64_t end = min_i64(offsets[soon + 1], offsets[soon] + RUN);
    for (int64_t edge = offsets[soon]; edge < end + LINE - 1; edge += LINE)
        __builtin_prefetch(graph->neighbors + min_i64(edge, end));
    end = min_i64(offsets[next + 1], offsets[next] + RUN);
    for (int64_t edge = offsets[next]; edge < end; edge++)
        __builtin_prefetch(group_of + graph->neighbors[edge]);
}

void ties_add_edges(Ties *ties, const Graph *graph, Node node, const int32_t *group_of) {
    int64_t end = graph->offsets[node + 1];
    for (int64_t first = graph->offsets[node]; first < end; first += RUN) {
        make_room(ties);
        /* In a loop of their own, the loads that miss the cache overlap. */
        int32_t groups[RUN];
        int64_t length = min_i64(RUN, end - first), count = ties->count;
        for (int64_t i = 0; i < length; i++)
            groups[i] = group_of[graph->neighbors[first + i]];
        Tie *slots = ties->slots;
        int bits = ties->bits;
        for (int64_t i = 0; i < length; i++) {
            uint32_t slot = find_slot(slots, bits, groups[i]);
            ties->used[count] = slot;
            count += weight_bits(slots + slot) == 0;
            slots[slot].group = groups[i];
            slots[slot].weight += graph_weight(graph, first + i);
        }
        ties->count = count;
    }
}

void ties_add(Ties *ties, int32_t group, float weight) {
    make_room(ties);
    uint32_t slot = find_slot(ties->slots, ties->bits, group);
    ties->used[ties->count] = slot;
    ties->count += weight_bits(ties->slots + slot) == 0;
    ties->slots[slot] = (Tie){group, ties->slots[slot].weight + weight};
}

float ties_weight(const Ties *ties, int32_t group) {
    return ties->count > 0 ? ties->slots[find_slot(ties->slots, ties->bits, group)].weight : 0;
}

void ties_clear(Ties *ties) {
    for (int64_t i = 0; i < ties->count; i++)
        ties->slots[ties->used[i]].weight = 0;
    ties->count = 0;
}

void ties_free(Ties *ties) {
    free(ties->slots);
    free(ties->used);
    *ties = (Ties){0};
}
