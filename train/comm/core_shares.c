#include "train/comm/core_shares.h"

#include "base/memory.h"
#include "base/numbers.h"

static int within_limit(const HostCores *host, int count) {
    return host->limit > 0 ? (int)min_i64(count, host->limit) : count;
}

static bool all_movable(const HostCores *host) {
    for (int rank = 0; rank < host->rank_count; rank++)
        if (!host->ranks[rank].movable)
            return false;
    return true;
}

static int64_t total_requested(const HostCores *host) {
    int64_t total = 0;
    for (int rank = 0; rank < host->rank_count; rank++)
        total += host->ranks[rank].requested_threads;
    return total;
}

/* Consecutive stretches of the hardware order, the longer ones first. Where threads must share
 * CPUs anyway, all get all, and the system balances them. */
static void cut_stretches(const HostCores *host, cpu_set_t *cpus) {
    int count = CPU_COUNT(&host->cpus), ranks = host->rank_count, next = 0;
    for (int rank = 0; rank < ranks; rank++) {
        if (ranks == 1 || ranks > count || total_requested(host) > count) {
            cpus[rank] = host->cpus;
            continue;
        }
        CPU_ZERO(&cpus[rank]);
        for (int end = next + count / ranks + (rank < count % ranks); next < end; next++)
            CPU_SET(host->order[next], &cpus[rank]);
    }
}

/* In rounds, each rank takes one free CPU that it may use. Returns how many were taken. */
static int count_turns(const HostCores *host, const cpu_set_t *cpus, int *turns) {
    cpu_set_t taken;
    CPU_ZERO(&taken);
    int most = within_limit(host, CPU_SETSIZE), total = 0;
    for (int before = -1; total > before;) {
        before = total;
        for (int rank = 0; rank < host->rank_count && total < most; rank++) {
            int cpu = 0;
            while (cpu < CPU_SETSIZE && (!CPU_ISSET(cpu, &cpus[rank]) || CPU_ISSET(cpu, &taken)))
                cpu++;
            if (cpu < CPU_SETSIZE) {
                CPU_SET(cpu, &taken);
                turns[rank]++;
                total++;
            }
        }
    }
    return total;
}

static bool pinned_together(const HostCores *host) {
    for (int rank = 1; rank < host->rank_count; rank++)
        if (host->ranks[rank].pinned && CPU_COUNT(&host->ranks[rank].cpus) > 1)
            for (int other = 0; other < rank; other++)
                if (CPU_EQUAL(&host->ranks[rank].cpus, &host->ranks[other].cpus))
                    return true;
    return false;
}

static CoreFit judge_fit(const HostCores *host, const CoreShare *share) {
    if (pinned_together(host))
        return CORES_PINNED_TOGETHER;
    if (share->all_threads > max_i64(share->usable_cpus, host->rank_count))
        return CORES_TOO_MANY_THREADS;
    if (share->all_threads < share->reachable_cpus)
        return host->ranks[0].from_environment ? CORES_IDLE_BY_ENVIRONMENT : CORES_IDLE_BY_OPTION;
    if (share->reachable_cpus < share->usable_cpus)
        return CORES_IDLE_BY_BINDING;
    return host->rank_count > share->reachable_cpus ? CORES_TOO_MANY_RANKS : CORES_FIT;
}

CoreShare core_share_decide(const HostCores *host, int place) {
    cpu_set_t *cpus = NEW_ARRAY(cpu_set_t, host->rank_count);
    int *turns = NEW_ZEROED(int, host->rank_count);
    if (all_movable(host))
        cut_stretches(host, cpus);
    else
        for (int rank = 0; rank < host->rank_count; rank++)
            cpus[rank] = host->ranks[rank].cpus;

    CoreShare share = {.cpus = cpus[place],
                       .usable_cpus = within_limit(host, CPU_COUNT(&host->cpus)),
                       .reachable_cpus = count_turns(host, cpus, turns)};
    for (int rank = 0; rank < host->rank_count; rank++) {
        int requested = host->ranks[rank].requested_threads;
        int threads = requested > 0 ? requested : (int)max_i64(turns[rank], 1);
        if (rank == place)
            share.threads = threads;
        share.all_threads += threads;
        CPU_OR(&share.borrowed_cpus, &share.borrowed_cpus, &cpus[rank]);
    }
    share.borrowed_threads =
        (int)max_i64(share.threads, min_i64(share.all_threads, share.reachable_cpus));
    share.fit = judge_fit(host, &share);
    free(cpus);
    free(turns);
    return share;
}
