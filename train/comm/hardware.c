#include "train/comm/hardware.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/cgroup.h"
#include "base/files.h"
#include "base/memory.h"
#include "base/numbers.h"

static double group_quota(const char *folder) {
    int64_t time = cgroup_read_number(folder, "cpu.max", 0),
            period = cgroup_read_number(folder, "cpu.max", 1);
    if (time <= 0) { /* version 1 */
        time = cgroup_read_number(folder, "cpu.cfs_quota_us", 0);
        period = cgroup_read_number(folder, "cpu.cfs_period_us", 0);
    }
    return time > 0 && period > 0 ? (double)time / (double)period : INFINITY;
}

int hardware_cpu_quota(const char *root) {
    double quota = cgroup_tightest(root, "cpu", group_quota);
    return quota < CPU_SETSIZE ? (int)max_i64(1, lround(quota)) : 0;
}

enum { BY_SOCKET, BY_NODE, BY_CORE, BY_NUMBER, KEY_COUNT };

typedef struct {
    int64_t keys[KEY_COUNT];
} Position;

static int compare_positions(const void *a, const void *b) {
    const int64_t *first = ((const Position *)a)->keys, *second = ((const Position *)b)->keys;
    for (int i = 0; i < KEY_COUNT; i++)
        if (first[i] != second[i])
            return first[i] < second[i] ? -1 : 1;
    return 0;
}

static int64_t memory_node(const char *folder) {
    static const char PREFIX[] = "node";
    StringList names;
    int64_t node = -1;
    if (folder_list(folder, &names) == STATUS_OK)
        for (int64_t i = 0; i < names.count; i++)
            if (text_starts_with(strings_at(&names, i), PREFIX))
                node = strtoll(strings_at(&names, i) + strlen(PREFIX), NULL, 10);
    strings_free(&names);
    return node;
}

static Position position_of(const char *root, int cpu) {
    char *folder = text_format("%s/sys/devices/system/cpu/cpu%d", root, cpu);
    Position position = {{
        [BY_SOCKET] = cgroup_read_number(folder, "topology/physical_package_id", 0),
        [BY_NODE] = memory_node(folder),
        [BY_CORE] = cgroup_read_number(folder, "topology/thread_siblings_list", 0),
        [BY_NUMBER] = cpu,
    }};
    free(folder);
    return position;
}

int *hardware_order_cpus(const char *root, const cpu_set_t *cpus) {
    Position *positions = NEW_ARRAY(Position, CPU_COUNT(cpus));
    int count = 0;
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, cpus))
            positions[count++] = position_of(root, cpu);
    qsort(positions, (size_t)count, sizeof *positions, compare_positions);
    int *order = NEW_ARRAY(int, count);
    for (int i = 0; i < count; i++)
        order[i] = (int)positions[i].keys[BY_NUMBER];
    free(positions);
    return order;
}
