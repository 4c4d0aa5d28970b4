/* Who sent how many bytes of halo rows to whom, in the training steps of a run. */
#ifndef TRAIN_ENGINE_RANK_TRAFFIC_H
#define TRAIN_ENGINE_RANK_TRAFFIC_H

#include <stdint.h>

#include "base/json.h"

enum { MOST_TRAFFIC_GROUPS = 64 };

/* Consecutive ranks count as one group where there are more than MOST_TRAFFIC_GROUPS. */
typedef struct {
    int64_t first_epoch; /* later than 1 where the run began on another number of ranks */
    int64_t group_ranks, groups;
    int64_t *bytes; /* [groups][groups], from the row to the column */
} RankTraffic;

/* Without any bytes yet. */
RankTraffic rank_traffic_new(int64_t ranks, int64_t first_epoch);
/* `earlier`, which is of this job's ranks, with each rank's sent[ranks] added. Collective. */
RankTraffic rank_traffic_gather(const RankTraffic *earlier, const int64_t *sent);
/* Adds `traffic` to an open object. */
void rank_traffic_to_json(const RankTraffic *traffic, Json *json);
void rank_traffic_free(RankTraffic *traffic);

#endif
