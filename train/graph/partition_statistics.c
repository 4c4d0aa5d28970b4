#include "train/graph/partition_statistics.h"

#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "train/graph/rank_graph.h"

/* All that other parts receive may come from this one. */
static Reach widest_reach(const PartCounts *own, const PartCounts *all) {
    const int64_t counts[REACH_FIELDS] = {[REACH_NODES] = own->nodes,
                                          [REACH_EDGES] = own->edges,
                                          [REACH_CUT_EDGES] = own->cut_edges,
                                          [REACH_HALO_NODES] = own->halo_nodes,
                                          [REACH_SENT_EDGES] = all->cut_edges - own->cut_edges,
                                          [REACH_SENT_NODES] = all->halo_nodes - own->halo_nodes};
    Reach reach;
    for (int level = 0; level < LEVEL_COUNT; level++)
        memcpy(reach.at[level], counts, sizeof counts);
    return reach;
}

PartitionStatistics partition_statistics_new(const PartSet *set) {
    PartCounts all = {0};
    for (int32_t part = 0; part < set->parts; part++) {
        all.cut_edges += set->counts[part].cut_edges;
        all.halo_nodes += set->counts[part].halo_nodes;
        all.split_nodes[SPLIT_TRAIN] += set->counts[part].split_nodes[SPLIT_TRAIN];
    }
    Reach *before = NEW_ZEROED(Reach, set->parts + 1);
    for (int32_t part = 0; part < set->parts; part++) {
        Reach own = set->reach != NULL ? set->reach[part] : widest_reach(&set->counts[part], &all);
        for (int level = 0; level < LEVEL_COUNT; level++)
            for (int field = 0; field < REACH_FIELDS; field++)
                before[part + 1].at[level][field] =
                    before[part].at[level][field] + own.at[level][field];
    }
    return (PartitionStatistics){
        .set = set, .before = before, .train_nodes = all.split_nodes[SPLIT_TRAIN]};
}

static HaloSize find_halo_size(const PartitionStatistics *statistics) {
    HaloSize size = {.mean_nodes = statistics->set->nodes / statistics->ranks};
    for (int rank = 0; rank < statistics->ranks; rank++) {
        Share share = partition_statistics_share(statistics, rank, LEVEL_ALL);
        /* The rows sent count as those received. Only a reach has them, and a run, which does not
         * read that, must take the same pieces as its dry run. */
        size.most_rows = max_i64(size.most_rows, 2 * share.of[REACH_HALO_NODES]);
    }
    return size;
}

void partition_statistics_set_ranks(PartitionStatistics *statistics, int ranks) {
    REQUIRE(ranks >= 1 && ranks <= statistics->set->parts);
    statistics->ranks = ranks;
    memset(statistics->totals, 0, sizeof statistics->totals);
    for (int rank = 0; rank < ranks; rank++) {
        for (int level = 0; level < LEVEL_COUNT; level++) {
            Share share = partition_statistics_share(statistics, rank, level);
            for (int field = 0; field < REACH_FIELDS; field++)
                statistics->totals[level].of[field] += share.of[field];
        }
    }
    statistics->halo_size = find_halo_size(statistics);
}

static void limit(int64_t *value, int64_t most) {
    *value = min_i64(*value, most);
}

/* The parts' counts include what passes between the parts of one rank, and count a halo node of
 * several of them more than once. But the level's sources all lie in the next. */
Share partition_statistics_share(const PartitionStatistics *statistics, int rank, int level) {
    const PartSet *set = statistics->set;
    const Reach *first = &statistics->before[rank_first_part(set, rank, statistics->ranks)],
                *end = &statistics->before[rank_first_part(set, rank + 1, statistics->ranks)],
                *all = &statistics->before[set->parts];
    Share share;
    for (int field = 0; field < REACH_FIELDS; field++)
        share.of[field] = end->at[level][field] - first->at[level][field];
    int next = level == LEVEL_ALL || (level + 1) % REACH_HOPS == 0 ? LEVEL_ALL : level + 1;
    int64_t own_sources = end->at[next][REACH_NODES] - first->at[next][REACH_NODES];
    limit(&share.of[REACH_HALO_NODES], all->at[next][REACH_NODES] - own_sources);
    limit(&share.of[REACH_SENT_NODES], min_i64(own_sources * (statistics->ranks - 1), INT32_MAX));
    limit(&share.of[REACH_SENT_EDGES], all->at[level][REACH_CUT_EDGES] - share.of[REACH_CUT_EDGES]);
    limit(&share.of[REACH_SENT_NODES], share.of[REACH_SENT_EDGES]);
    if (statistics->ranks == 1)
        share.of[REACH_CUT_EDGES] = 0;
    return share;
}

void partition_statistics_free(PartitionStatistics *statistics) {
    free(statistics->before);
    *statistics = (PartitionStatistics){0};
}
