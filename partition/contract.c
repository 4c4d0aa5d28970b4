#include "partition/contract.h"

#include <math.h>
#include <omp.h>
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "base/progress.h"
#include "data/csr.h"
#include "partition/ties.h"

enum { LEAST_ALLOWANCE = 1 << 22, GRADES_PER_DOUBLING = 8, GRADES = 256 };

int64_t contract_allowance(int64_t entries) {
    return max_i64(LEAST_ALLOWANCE, entries / 4);
}

/* A logarithmic scale of weights from 1, read from the bits of the float. */
static int grade(float weight) {
    uint32_t bits;
    memcpy(&bits, &weight, sizeof bits);
    return (int)min_i64(GRADES - 1, (int64_t)(bits >> 20) - INT64_C(127) * GRADES_PER_DOUBLING);
}

/* Stores the heaviest ties to other groups that fit the group's row, and returns their count. */
static int32_t fill_row(Graph *coarse, int32_t group, const Ties *ties) {
    int64_t first = coarse->offsets[group], room = coarse->offsets[group + 1] - first;
    int lowest = 0;
    if (ties->count > room) {
        int64_t counts[GRADES] = {0};
        for (int64_t i = 0; i < ties->count; i++)
            counts[grade(ties_at(ties, i).weight)] += ties_at(ties, i).group != group;
        for (lowest = GRADES - 1; lowest > 0 && counts[lowest] <= room; lowest--)
            room -= counts[lowest];
    }
    int32_t count = 0;
    for (int64_t i = 0; i < ties->count; i++) {
        Tie tie = ties_at(ties, i);
        if (tie.group == group || grade(tie.weight) < lowest ||
            (grade(tie.weight) == lowest && room-- <= 0))
            continue;
        coarse->neighbors[first + count] = tie.group;
        coarse->weights[first + count++] = tie.weight;
    }
    return count;
}

/* Sums sizes and volumes, and gives each row room by its members' share of the entries. */
static Graph lay_out_rows(const Graph *graph, const int32_t *group_of, int32_t groups,
                          int64_t max_entries) {
    Graph coarse = {.nodes = groups,
                    .offsets = NEW_ZEROED(int64_t, (int64_t)groups + 1),
                    .sizes = NEW_ZEROED(int32_t, groups),
                    .volumes = NEW_ZEROED(int64_t, groups)};
    for (Node node = 0; node < graph->nodes; node++) {
        coarse.sizes[group_of[node]] += graph_size(graph, node);
        coarse.volumes[group_of[node]] += graph_volume(graph, node);
        coarse.offsets[group_of[node] + 1] += graph->offsets[node + 1] - graph->offsets[node];
    }
    double share = fmin(1, (double)max_entries / fmax(1, (double)graph_entries(graph)));
    for (int32_t group = 0; group < groups; group++) {
        int64_t room = (int64_t)ceil(share * (double)coarse.offsets[group + 1]);
        coarse.offsets[group + 1] = coarse.offsets[group] + min_i64(room, groups - 1);
    }
    coarse.neighbors = NEW_ARRAY(Node, graph_entries(&coarse));
    coarse.weights = NEW_ARRAY(float, graph_entries(&coarse));
    return coarse;
}

/* Adds 1 to each group that the node has a neighbour in. */
static void add_reach(Ties *ties, const Graph *graph, Node node, const int32_t *group_of,
                      Ties *scratch) {
    ties_add_edges(scratch, graph, node, group_of);
    for (int64_t i = 0; i < scratch->count; i++)
        ties_add(ties, ties_at(scratch, i).group, 1);
    ties_clear(scratch);
}

static Graph contract(const Graph *graph, const int32_t *group_of, int32_t groups,
                      int64_t max_entries, bool count_nodes) {
    Graph coarse = lay_out_rows(graph, group_of, groups, max_entries);
    Members list = members_list(group_of, graph->nodes, groups, NULL);
    int32_t *lengths = NEW_ARRAY(int32_t, groups);
    progress_begin("Contracting clusters", graph->nodes);
#pragma omp parallel if (graph_is_large(graph))
    {
        Ties ties = {0}, scratch = {0};
#pragma omp for schedule(dynamic, 16) nowait
        for (int32_t group = 0; group < groups; group++) {
            for (int64_t i = list.starts[group]; i < list.starts[group + 1]; i++) {
                if (i + 6 < graph->nodes)
                    ties_prefetch(graph, group_of, list.members[i + 1], list.members[i + 3],
                                  list.members[i + 6]);
                if (count_nodes)
                    add_reach(&ties, graph, list.members[i], group_of, &scratch);
                else
                    ties_add_edges(&ties, graph, list.members[i], group_of);
            }
            lengths[group] = fill_row(&coarse, group, &ties);
            ties_clear(&ties);
            if (group % 64 == 0 && omp_get_thread_num() == 0)
                progress_update(list.starts[group], NULL);
        }
        ties_free(&ties);
        ties_free(&scratch);
    }
    progress_end();
    coarse.neighbors =
        csr_pack_values(coarse.neighbors, sizeof(Node), coarse.offsets, lengths, groups);
    coarse.weights =
        csr_pack_values(coarse.weights, sizeof(float), coarse.offsets, lengths, groups);
    csr_pack_offsets(coarse.offsets, lengths, groups);
    free(lengths);
    members_free(&list);
    return coarse;
}

Graph graph_contract(const Graph *graph, const int32_t *group_of, int32_t groups,
                     int64_t max_entries) {
    return contract(graph, group_of, groups, max_entries, false);
}

/* Each row with its own entries and the reverses of those that name it, so with repeats. */
static Graph add_reverses(const Graph *graph) {
    int64_t entries = graph_entries(graph);
    Graph both = {.nodes = graph->nodes,
                  .offsets = NEW_ZEROED(int64_t, (int64_t)graph->nodes + 2),
                  .neighbors = NEW_ARRAY(Node, 2 * entries),
                  .weights = NEW_ARRAY(float, 2 * entries),
                  .sizes = memory_copy(graph->sizes, graph->nodes, sizeof *graph->sizes),
                  .volumes = memory_copy(graph->volumes, graph->nodes, sizeof *graph->volumes)};
    for (int64_t edge = 0; edge < entries; edge++)
        both.offsets[(int64_t)graph->neighbors[edge] + 2]++;
    for (int64_t node = 0; node < graph->nodes; node++)
        both.offsets[node + 2] +=
            both.offsets[node + 1] + graph->offsets[node + 1] - graph->offsets[node];
    for (Node node = 0; node < graph->nodes; node++) {
        for (int64_t edge = graph->offsets[node]; edge < graph->offsets[node + 1]; edge++) {
            Node other = graph->neighbors[edge];
            int64_t here = both.offsets[node + 1]++, there = both.offsets[other + 1]++;
            both.neighbors[here] = other;
            both.neighbors[there] = node;
            both.weights[here] = both.weights[there] = graph->weights[edge];
        }
    }
    return both;
}

Graph graph_contract_halos(const Graph *graph, const int32_t *group_of, int32_t groups,
                           int64_t max_entries) {
    Graph coarse = contract(graph, group_of, groups, max_entries, true);
    Graph both = add_reverses(&coarse);
    graph_free(&coarse);
    /* Contracting each node to itself adds up an edge and its reverse. */
    int32_t *itself = NEW_ARRAY(int32_t, groups);
    for (int32_t group = 0; group < groups; group++)
        itself[group] = group;
    Graph symmetric = graph_contract(&both, itself, groups, graph_entries(&both));
    free(itself);
    graph_free(&both);
    return symmetric;
}
