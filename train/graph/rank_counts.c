#include "train/graph/rank_counts.h"

#include "base/numbers.h"
#include "train/graph/rank_graph.h"

bool counts_know(const RankCounts *counts, int level) {
    return level != LEVEL_UNKNOWN && counts->statistics->set->reach != NULL && !counts->inductive;
}

int counts_origin(const RankCounts *counts, Origin origin) {
    return counts_know(counts, LEVEL_ALL) ? (int)origin * REACH_HOPS : LEVEL_UNKNOWN;
}

int counts_next_level(const RankCounts *counts, int level) {
    if (level == LEVEL_UNKNOWN || level == LEVEL_ALL)
        return level;
    if ((level + 1) % REACH_HOPS != 0)
        return level + 1;
    const Share *totals = counts->statistics->totals;
    return totals[level].of[REACH_NODES] > totals[level - 1].of[REACH_NODES] ? LEVEL_UNKNOWN
                                                                             : level;
}

static int32_t first_part(const RankCounts *counts, int rank) {
    return rank_first_part(counts->statistics->set, rank, counts->ranks);
}

Share counts_share(const RankCounts *counts, int level) {
    Share share = partition_statistics_share(counts->statistics, counts->rank,
                                             level == LEVEL_UNKNOWN ? LEVEL_ALL : level);
    if (!counts->inductive)
        return share;
    share.of[REACH_LOOPS] = 0;
    for (int32_t part = first_part(counts, counts->rank);
         part < first_part(counts, counts->rank + 1); part++) {
        const int64_t *nodes = counts->statistics->set->counts[part].split_nodes;
        share.of[REACH_NODES] -= nodes[SPLIT_VAL] + nodes[SPLIT_TEST];
    }
    return share;
}

Share counts_total(const RankCounts *counts, int level) {
    return counts->statistics->totals[level == LEVEL_UNKNOWN ? LEVEL_ALL : level];
}

int32_t counts_type_nodes(const RankCounts *counts, int32_t type) {
    const PartSet *set = counts->statistics->set;
    int64_t nodes = 0;
    for (int64_t part = first_part(counts, counts->rank);
         part < first_part(counts, counts->rank + 1); part++)
        nodes += type < 0 ? set->counts[part].nodes
                          : set->part_type_nodes[part * set->schema.node_types + type];
    return narrow_i32(nodes);
}

void counts_hold_per_node(const RankCounts *counts, int64_t bytes) {
    if (counts->memory != NULL)
        counter_hold(counts->memory, PLACE_HOST, counts_type_nodes(counts, -1) * bytes);
}

int64_t counts_edge_bytes(const RankCounts *counts) {
    if (counts->memory == NULL)
        return 0;
    const PartSet *set = counts->statistics->set;
    int64_t edge = INDEX_BYTES + ((int64_t)set->weighted + counts->edge_features) * FLOAT_BYTES +
                   (set->schema.edge_types > 0 ? (int64_t)sizeof(uint16_t) : 0);
    return (int64_t)counts_type_nodes(counts, -1) * OFFSET_BYTES +
           counts_share(counts, LEVEL_ALL).of[REACH_EDGES] * edge;
}
