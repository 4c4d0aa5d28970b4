/* What a manifest says of the ranks of a job that has not started. Nothing here is collective. */
#ifndef TRAIN_GRAPH_PARTITION_STATISTICS_H
#define TRAIN_GRAPH_PARTITION_STATISTICS_H

#include "data/parts/parts.h"

/* A rank's share of one level. Nodes, edges and loops are exact where the set has a reach, and the
 * rest where the rank has one part too. Otherwise they are upper bounds, but for the loops. */
typedef struct {
    int64_t of[REACH_FIELDS];
} Share;

/* What the pieces of an exchange are sized by. It follows from the manifest alone, so all ranks and
 * the dry run make the same pieces. */
typedef struct {
    int64_t most_rows;  /* twice the most that a rank receives for the whole graph */
    int64_t mean_nodes; /* of a rank */
} HaloSize;

typedef struct {
    const PartSet *set;
    Reach *before;       /* [parts + 1] sums over the earlier parts */
    int64_t train_nodes; /* labelled or not */
    int ranks;
    Share totals[LEVEL_COUNT]; /* over the ranks */
    HaloSize halo_size;
} PartitionStatistics;

/* The set outlives the partition statistics. Without a reach, every level has all nodes. */
PartitionStatistics partition_statistics_new(const PartSet *set);
/* At most the set's parts. */
void partition_statistics_set_ranks(PartitionStatistics *statistics, int ranks);
Share partition_statistics_share(const PartitionStatistics *statistics, int rank, int level);
void partition_statistics_free(PartitionStatistics *statistics);

#endif
