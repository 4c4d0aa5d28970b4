#include "train/engine/rank_traffic.h"

#include "base/memory.h"
#include "base/numbers.h"
#include "train/comm/comm.h"

RankTraffic rank_traffic_new(int64_t ranks, int64_t first_epoch) {
    int64_t group_ranks = divide_up(ranks, MOST_TRAFFIC_GROUPS);
    int64_t groups = divide_up(ranks, group_ranks), pairs = groups * groups;
    return (RankTraffic){first_epoch, group_ranks, groups, NEW_ZEROED(int64_t, pairs)};
}

RankTraffic rank_traffic_gather(const RankTraffic *earlier, const int64_t *sent) {
    RankTraffic all = rank_traffic_new(comm_size(), earlier->first_epoch);
    int64_t *row = all.bytes + comm_rank() / all.group_ranks * all.groups;
    for (int rank = 0; rank < comm_size(); rank++)
        row[rank / all.group_ranks] += sent[rank];
    comm_sum_integers(all.bytes, all.groups * all.groups);
    for (int64_t i = 0; i < all.groups * all.groups; i++)
        all.bytes[i] += earlier->bytes[i];
    return all;
}

void rank_traffic_to_json(const RankTraffic *traffic, Json *json) {
    json_begin_object(json, "traffic");
    json_integer(json, "first_epoch", traffic->first_epoch);
    json_integer(json, "group_ranks", traffic->group_ranks);
    json_begin_array(json, "halo_bytes");
    for (int64_t from = 0; from < traffic->groups; from++) {
        json_begin_array(json, NULL);
        for (int64_t to = 0; to < traffic->groups; to++)
            json_integer(json, NULL, traffic->bytes[from * traffic->groups + to]);
        json_end_array(json);
    }
    json_end_array(json);
    json_end_object(json);
}

void rank_traffic_free(RankTraffic *traffic) {
    free(traffic->bytes);
    *traffic = (RankTraffic){0};
}
