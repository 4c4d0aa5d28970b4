/* The graph algorithms behind `partition`. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <omp.h>
#include <signal.h>
#include <string.h>

#include "base/memory.h"
#include "base/random.h"
#include "data/dataset/dataset_edges.h"
#include "partition/balance.h"
#include "partition/cluster.h"
#include "partition/contract.h"
#include "partition/indices.h"
#include "partition/kway.h"
#include "partition/order.h"
#include "partition/refine.h"
#include "partition/shrink.h"

/* Directed, with self loops. Nodes share a community where they are equal modulo `communities`. */
static Dataset planted(int32_t nodes, int32_t communities, double inside, double outside,
                       uint64_t seed) {
    Dataset dataset = {.nodes = nodes, .offsets = NEW_ZEROED(int64_t, nodes + 1)};
    int64_t capacity = 0;
    for (Node target = 0; target < nodes; target++) {
        for (Node source = 0; source < nodes; source++) {
            double chance = (source - target) % communities == 0 ? inside : outside;
            if (random_unit(random_at(random_at(seed, target), source)) >= chance)
                continue;
            dataset.sources =
                memory_reserve(dataset.sources, &capacity, dataset.edges + 1, sizeof(Node));
            dataset.sources[dataset.edges++] = source;
        }
        dataset.offsets[target + 1] = dataset.edges;
    }
    return dataset;
}

static int count_entries(const int64_t *offsets, const Node *entries, Node row, Node wanted) {
    int count = 0;
    for (int64_t i = offsets[row]; i < offsets[row + 1]; i++)
        count += entries[i] == wanted;
    return count;
}

static void graph_has_each_edge_both_ways_once(void **state) {
    (void)state;
    Dataset dataset = planted(60, 1, 0.2, 0, 1);
    Graph graph = graph_from_dataset(&dataset);
    for (Node a = 0; a < graph.nodes; a++) {
        for (Node b = 0; b < graph.nodes; b++) {
            bool joined = a != b && (count_entries(dataset.offsets, dataset.sources, a, b) ||
                                     count_entries(dataset.offsets, dataset.sources, b, a));
            assert_int_equal(count_entries(graph.offsets, graph.neighbors, a, b), joined);
        }
    }
    Dataset symmetric = {.nodes = graph.nodes,
                         .edges = graph.offsets[graph.nodes],
                         .offsets = graph.offsets,
                         .sources = graph.neighbors};
    assert_ptr_equal(graph_from_dataset(&symmetric).neighbors, graph.neighbors);
    graph_free(&graph);
    dataset_free(&dataset);
}

static void contraction_sums_the_edges_between_groups(void **state) {
    (void)state;
    enum { NODES = 50, GROUPS = 7 };
    Dataset dataset = planted(NODES, 1, 0.1, 0, 2);
    Graph graph = graph_from_dataset(&dataset);
    int32_t group_of[NODES], between[GROUPS][GROUPS] = {{0}}, sizes[GROUPS] = {0};
    for (Node node = 0; node < NODES; node++)
        sizes[group_of[node] = node % GROUPS]++;
    for (Node node = 0; node < NODES; node++)
        for (int64_t edge = graph.offsets[node]; edge < graph.offsets[node + 1]; edge++)
            between[group_of[node]][group_of[graph.neighbors[edge]]]++;

    Graph coarse = graph_contract(&graph, group_of, GROUPS, INT32_MAX);
    for (Node group = 0; group < GROUPS; group++) {
        int64_t volume = between[group][group];
        for (int64_t edge = coarse.offsets[group]; edge < coarse.offsets[group + 1]; edge++) {
            assert_int_equal((int)coarse.weights[edge], between[group][coarse.neighbors[edge]]);
            volume += (int)coarse.weights[edge];
        }
        assert_int_equal(graph_volume(&coarse, group), volume);
        assert_int_equal(graph_size(&coarse, group), sizes[group]);
    }
    graph_free(&coarse);
    graph_free(&graph);
    dataset_free(&dataset);
}

static void clusters_are_the_communities_up_to_the_limit(void **state) {
    (void)state;
    enum { NODES = 600, COMMUNITIES = 12, SMALL = 20 };
    Dataset dataset = planted(NODES, COMMUNITIES, 0.2, 0.004, 3);
    Graph graph = graph_from_dataset(&dataset);
    int32_t cluster_of[NODES], sizes[NODES] = {0};
    assert_int_equal(cluster_graph(&graph, (ClusterLimits){120, INT64_MAX}, INT32_MAX, cluster_of),
                     COMMUNITIES);
    for (Node node = 0; node < NODES; node++)
        assert_int_equal(cluster_of[node], node % COMMUNITIES);

    int32_t clusters =
        cluster_graph(&graph, (ClusterLimits){SMALL, INT64_MAX}, INT32_MAX, cluster_of);
    assert_in_range(clusters, NODES / SMALL, NODES / 4);
    for (Node node = 0; node < NODES; node++) {
        assert_in_range(cluster_of[node], 0, clusters - 1);
        sizes[cluster_of[node]]++;
        assert_true(sizes[cluster_of[node]] <= SMALL);
    }
    graph_free(&graph);
    dataset_free(&dataset);
}

static void order_keeps_communities_together(void **state) {
    (void)state;
    enum { NODES = 5000, COMMUNITIES = 20 };
    Dataset dataset = planted(NODES, COMMUNITIES, 0.04, 0.0005, 4);
    Graph graph = graph_from_dataset(&dataset);
    Node *order = order_nodes(&graph, (Clusters){0});
    bool seen[NODES] = {false};
    int changes = 0;
    for (int i = 0; i < NODES; i++) {
        assert_false(seen[order[i]]);
        seen[order[i]] = true;
        changes += i > 0 && order[i] % COMMUNITIES != order[i - 1] % COMMUNITIES;
    }
    assert_in_range(changes, COMMUNITIES - 1, 2 * COMMUNITIES);
    free(order);
    graph_free(&graph);
    dataset_free(&dataset);
}

static void assert_even(const int32_t *part_of, const int32_t *amounts, int32_t nodes,
                        int32_t parts) {
    for (int32_t part = 0; part < parts; part++) {
        int64_t sum = 0, total = 0;
        for (Node node = 0; node < nodes; node++) {
            int32_t amount = amounts ? amounts[node] : 1;
            total += amount;
            sum += part_of[node] == part ? amount : 0;
        }
        assert_in_range(10 * sum * parts, 9 * total, 11 * total);
    }
}

static void repair_balances_any_start(void **state) {
    (void)state;
    enum { NODES = 400 };
    Dataset dataset = planted(NODES, 4, 0.1, 0.002, 5);
    Graph graph = graph_from_dataset(&dataset);
    int32_t loads[NODES], part_of[NODES], before[NODES];
    for (int32_t parts = 2; parts <= 40; parts += 19) {
        for (int32_t used = 1; used <= 2; used++) {
            for (Node node = 0; node < NODES; node++) {
                loads[node] = node < NODES / 2 ? 1 : (int32_t)(random_at(parts, node) % 60);
                part_of[node] = node * used / NODES;
            }
            assert_true(balance_repair(&graph, loads, parts, part_of).balanced);
            assert_even(part_of, NULL, NODES, parts);
            assert_even(part_of, loads, NODES, parts);
            memcpy(before, part_of, sizeof before);
            assert_true(balance_repair(&graph, loads, parts, part_of).balanced);
            assert_memory_equal(before, part_of, sizeof before);
        }
    }
    loads[0] = 1000000;
    Balance balance = balance_repair(&graph, loads, 40, part_of);
    assert_false(balance.balanced);
    assert_true(balance.most_load >= loads[0]);
    assert_even(part_of, NULL, NODES, 40);
    graph_free(&graph);
    dataset_free(&dataset);
}

static void do_nothing(int number) {
    (void)number;
}

static void metis_takes_huge_loads_and_leaves_handlers_alone(void **state) {
    (void)state;
    enum { NODES = 400, PARTS = 4 };
    Dataset dataset = planted(NODES, PARTS, 0.1, 0.002, 6);
    Graph graph = graph_from_dataset(&dataset);
    int32_t loads[NODES], part_of[NODES];
    for (Node node = 0; node < NODES; node++)
        loads[node] = INT32_MAX - node;
    struct sigaction ours = {.sa_handler = do_nothing, .sa_flags = SA_RESTART}, before, after;
    assert_int_equal(sigaction(SIGTERM, &ours, &before), 0);
    assert_int_equal(kway_partition(&graph, loads, PARTS, 0, NULL, part_of), STATUS_OK);
    assert_int_equal(sigaction(SIGTERM, &before, &after), 0);
    assert_true(after.sa_handler == do_nothing);
    assert_int_equal(after.sa_flags & (SA_RESTART | SA_RESETHAND), SA_RESTART);
    assert_even(part_of, loads, NODES, PARTS);
    graph_free(&graph);
    dataset_free(&dataset);
}

static void metis_refuses_more_edges_than_it_can_index(void **state) {
    (void)state;
    if (indices_bits() == 64)
        skip();
    int64_t offsets[] = {0, 0, 0, INT32_MAX / 2 + 1};
    int32_t loads[3] = {0}, part_of[3];
    Graph graph = {.nodes = 3, .offsets = offsets};
    assert_int_equal(kway_partition(&graph, loads, 2, 0, NULL, part_of), STATUS_BAD_INPUT);
    assert_non_null(strstr(error_message(), "64-bit"));
    assert_int_equal(kway_partition(&graph, loads, 1, 0, NULL, part_of), STATUS_OK);
}

static void thinning_keeps_the_heaviest_edges_within_the_allowance(void **state) {
    (void)state;
    enum { NODES = 1200, GROUPS = 120, COMMUNITIES = 30, ALLOWANCE = 8 * GROUPS };
    Dataset dataset = planted(NODES, COMMUNITIES, 0.5, 0.005, 7);
    Graph graph = graph_from_dataset(&dataset);
    int32_t group_of[NODES];
    for (Node node = 0; node < NODES; node++)
        group_of[node] = node % GROUPS;
    Graph thin = graph_contract(&graph, group_of, GROUPS, ALLOWANCE);
    assert_in_range(graph_entries(&thin), ALLOWANCE, ALLOWANCE + GROUPS);
    for (Node group = 0; group < GROUPS; group++)
        for (Node other = group % COMMUNITIES; other < GROUPS; other += COMMUNITIES)
            assert_int_equal(count_entries(thin.offsets, thin.neighbors, group, other),
                             other != group);

    /* METIS does not check what it needs: each edge once at either end, with one weight. */
    Graph halos = graph_contract_halos(&graph, group_of, GROUPS, ALLOWANCE);
    static int weights[GROUPS][GROUPS];
    for (Node group = 0; group < GROUPS; group++) {
        for (int64_t edge = halos.offsets[group]; edge < halos.offsets[group + 1]; edge++) {
            assert_int_equal(weights[group][halos.neighbors[edge]], 0);
            weights[group][halos.neighbors[edge]] = (int)halos.weights[edge];
            assert_in_range((int)halos.weights[edge], 1, 2 * NODES / GROUPS);
        }
    }
    for (int i = 0; i < GROUPS * GROUPS; i++)
        assert_int_equal(weights[i / GROUPS][i % GROUPS], weights[i % GROUPS][i / GROUPS]);
    graph_free(&halos);
    graph_free(&thin);
    graph_free(&graph);
    dataset_free(&dataset);
}

/* Each of the first `linked` nodes has edges from some of its `reach` neighbours by number. */
static Dataset banded(int32_t nodes, int32_t linked, int degree, int32_t reach) {
    EdgeList list = {0};
    for (Node node = 0; node < linked; node++)
        for (int i = 0; i < degree; i++)
            REQUIRE(STATUS_OK ==
                    edge_list_add(&list,
                                  (Node)((node + random_below(random_at(node, i), reach)) % linked),
                                  node, 1));
    Dataset dataset = {.nodes = nodes};
    EdgeStream stream = edge_list_stream(&list, "banded");
    int64_t merged = 0;
    assert_int_equal(edges_build(&stream, &dataset, &merged), STATUS_OK);
    edge_list_free(&list);
    return dataset;
}

static void threads_do_not_change_clusters_or_refinement(void **state) {
    (void)state;
    enum { NODES = 12000, PARTS = 4, VOLUME = 20000 };
    Dataset dataset = banded(NODES, NODES, 50, 400);
    Graph graph = graph_from_dataset(&dataset);
    assert_true(graph_is_large(&graph));
    static int32_t loads[NODES], cluster_of[2][NODES], part_of[2][NODES];
    int before = omp_get_max_threads();
    for (int run = 0; run < 2; run++) {
        omp_set_num_threads(1 + 2 * run);
        cluster_graph(&graph, (ClusterLimits){NODES, VOLUME}, 1000, cluster_of[run]);
        for (Node node = 0; node < NODES; node++) {
            loads[node] = (int32_t)graph_volume(&graph, node);
            part_of[run][node] = (node * PARTS / NODES + (node % 100 == 0)) % PARTS;
        }
        assert_true(refine_count_halos(&graph, part_of[run]) > NODES / 2);
        refine_partition(&graph, loads, PARTS, part_of[run]);
    }
    omp_set_num_threads(before);
    assert_memory_equal(cluster_of[0], cluster_of[1], sizeof cluster_of[0]);
    assert_memory_equal(part_of[0], part_of[1], sizeof part_of[0]);
    assert_in_range(refine_count_halos(&graph, part_of[0]), 1, 2 * 400 * PARTS);
    assert_even(part_of[0], loads, NODES, PARTS);
    int64_t *volumes = balance_sums(loads, cluster_of[0], NODES, NODES);
    for (Node cluster = 0; cluster < NODES; cluster++)
        assert_true(volumes[cluster] <= VOLUME);
    assert_true(volumes[0] > VOLUME / 4);
    free(volumes);
    graph_free(&graph);
    dataset_free(&dataset);
}

static void shrinking_packs_nodes_that_join_no_cluster(void **state) {
    (void)state;
    enum { NODES = 170000, LINKED = 4000, PARTS = 2 };
    Dataset dataset = banded(NODES, LINKED, 4, 20);
    Graph graph = graph_from_dataset(&dataset);
    static int32_t loads[NODES], part_of[NODES];
    for (Node node = 0; node < NODES; node++)
        loads[node] = (int32_t)graph_volume(&graph, node);
    Clusters found;
    assert_int_equal(shrink_partition(&graph, loads, PARTS, 0, part_of, &found), STATUS_OK);
    assert_true(found.count < NODES / 100);
    assert_even(part_of, NULL, NODES, PARTS);
    assert_even(part_of, loads, NODES, PARTS);
    assert_in_range(refine_count_halos(&graph, part_of), 1, LINKED / 10);
    free(found.cluster_of);
    graph_free(&graph);
    dataset_free(&dataset);
}

static void shrinking_packs_clusters_that_are_too_many(void **state) {
    (void)state;
    enum { NODES = 340000, PARTS = 2 };
    static int64_t offsets[NODES + 1];
    static int32_t partners[NODES], loads[NODES], part_of[NODES];
    for (Node node = 0; node < NODES; node++) {
        offsets[node + 1] = node + 1;
        partners[node] = node ^ 1;
        loads[node] = 1;
    }
    Graph graph = {NODES, offsets, partners, .borrowed = true};
    Clusters found;
    assert_int_equal(shrink_partition(&graph, loads, PARTS, 0, part_of, &found), STATUS_OK);
    assert_true(found.count > shrunk_size(graph_dimensions(&graph), PARTS).nodes);
    assert_even(part_of, NULL, NODES, PARTS);
    assert_int_equal(refine_count_halos(&graph, part_of), 0);
    free(found.cluster_of);
}

static void metis_can_index_what_is_left_of_any_graph(void **state) {
    (void)state;
    GraphSize huge = {MAX_NODES, INT64_C(1) << 40};
    assert_true(kway_can_index(shrunk_size(huge, 100000)));
    assert_true(kway_bytes(shrunk_size(huge, 8)) < 500000000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(graph_has_each_edge_both_ways_once),
        cmocka_unit_test(contraction_sums_the_edges_between_groups),
        cmocka_unit_test(clusters_are_the_communities_up_to_the_limit),
        cmocka_unit_test(order_keeps_communities_together),
        cmocka_unit_test(repair_balances_any_start),
        cmocka_unit_test(metis_takes_huge_loads_and_leaves_handlers_alone),
        cmocka_unit_test(metis_refuses_more_edges_than_it_can_index),
        cmocka_unit_test(thinning_keeps_the_heaviest_edges_within_the_allowance),
        cmocka_unit_test(threads_do_not_change_clusters_or_refinement),
        cmocka_unit_test(shrinking_packs_nodes_that_join_no_cluster),
        cmocka_unit_test(shrinking_packs_clusters_that_are_too_many),
        cmocka_unit_test(metis_can_index_what_is_left_of_any_graph),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
