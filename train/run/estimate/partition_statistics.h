/* What a manifest says of the ranks of a job that has not started. Nothing here is collective. */
#ifndef TRAIN_RUN_ESTIMATE_PARTITION_STATISTICS_H
#define TRAIN_RUN_ESTIMATE_PARTITION_STATISTICS_H

#include "data/parts/parts.h"

/* A rank's share of one level. Nodes, edges and loops are exact where the set has a reach, and the
 * rest where the rank has one part too. Otherwise they are upper bounds, but for the loops. */
typedef struct {
    int64_t of[REACH_FIELDS];
} Share;

typedef struct {
    const PartSet *set;
    Reach *before; /* [parts + 1] sums over the earlier parts */
    int ranks;
    Share totals[LEVEL_COUNT]; /* over the ranks */
} Census;

/* The set outlives the census. Without a reach, every level has all nodes. */
Census census_new(const PartSet *set);
/* At most the set's parts. */
void census_set_ranks(Census *census, int ranks);
Share census_share(const Census *census, int rank, int level);
/* The rank's nodes of any split from `first` on. */
int64_t census_split_nodes(const Census *census, int rank, Split first);
void census_free(Census *census);

#endif
