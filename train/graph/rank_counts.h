/* What a counted graph has in the place of arrays: upper bounds from the manifest, for one rank of
 * a job that has not started. A level is one of data/parts/parts_reach.h. Nothing here is
 * collective. */
#ifndef TRAIN_GRAPH_RANK_COUNTS_H
#define TRAIN_GRAPH_RANK_COUNTS_H

#include "kernels/counter.h"
#include "train/graph/partition_statistics.h"

/* Nodes of which the counts say nothing. They count as all, and yet their layer is pruned. */
enum { LEVEL_UNKNOWN = -1 };

/* Zeroed in a real graph. */
typedef struct {
    const PartitionStatistics *statistics;
    MemoryCounter *memory; /* is told of the arrays that the real graph would lead to */
    int rank, ranks;
    int32_t edge_features; /* that the shard holds */
    bool inductive;        /* validation and test nodes are left out */
    uint64_t choices;      /* bit i settles a plan's i-th choice that the counts leave open */
} RankCounts;

/* The level of these nodes, and that of a level's nodes with their sources. */
int counts_origin(const RankCounts *counts, Origin origin);
int counts_next_level(const RankCounts *counts, int level);
/* Whether its nodes and edges are known exactly. */
bool counts_know(const RankCounts *counts, int level);

Share counts_share(const RankCounts *counts, int level);
Share counts_total(const RankCounts *counts, int level); /* over the ranks */
/* The rank's nodes of a type, or all of them for a negative one. */
int32_t counts_type_nodes(const RankCounts *counts, int32_t type);

/* Holds host memory for each of the rank's nodes. Does nothing for a real graph. */
void counts_hold_per_node(const RankCounts *counts, int64_t bytes);
/* Of the arrays that shard_free_edges frees; 0 for a real graph. */
int64_t counts_edge_bytes(const RankCounts *counts);

#endif
