#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "train/engine/streams.h"

enum { NODES = 300, STEPS = 20 };
static const double RATE = 0.3;

/* Within five deviations of a binomial count. */
static void assert_share(int64_t count, int64_t draws, double share) {
    double expected = (double)draws * share;
    assert_true(fabs((double)count - expected) < 5 * sqrt(expected * (1 - share)));
}

static bool keeps(int64_t seed, int64_t step, int32_t one, int32_t other) {
    return edge_dropout_keeps(edge_dropout_of_step(seed, step, RATE), one, other);
}

static void test_an_edge_falls_with_its_reverse_and_a_loop_never(void **state) {
    (void)state;
    for (int32_t one = 0; one < NODES; one++) {
        assert_true(keeps(0, 1, one, one));
        for (int32_t other = 0; other < one; other++)
            assert_int_equal(keeps(0, 1, one, other), keeps(0, 1, other, one));
    }
}

static void test_each_node_keeps_its_share(void **state) {
    (void)state;
    for (int32_t one = 0; one < NODES; one++) {
        int64_t kept = 0;
        for (int step = 1; step <= STEPS; step++)
            for (int32_t other = 0; other < NODES; other++)
                kept += other != one && keeps(0, step, one, other);
        assert_share(kept, (int64_t)STEPS * (NODES - 1), 1 - RATE);
    }
}

static void test_edges_steps_and_seeds_are_independent(void **state) {
    (void)state;
    for (int step = 1; step <= STEPS; step++) {
        int64_t both[5] = {0}, edges = 0;
        /* So far apart that no edge is in two pairs. */
        for (int32_t one = 0; one < NODES; one += 2) {
            for (int32_t other = NODES; other < 2 * NODES; other += 2, edges++) {
                bool kept = keeps(0, step, one, other);
                both[0] += kept && keeps(0, step + 1, one, other);
                both[1] += kept && keeps(1, step, one, other);
                both[2] += kept && keeps(0, step, one + 1, other);
                both[3] += kept && keeps(0, step, one, other + 1);
                both[4] += kept && keeps(0, step, one + 1, other - 1);
            }
        }
        for (int i = 0; i < 5; i++)
            assert_share(both[i], edges, (1 - RATE) * (1 - RATE));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_an_edge_falls_with_its_reverse_and_a_loop_never),
        cmocka_unit_test(test_each_node_keeps_its_share),
        cmocka_unit_test(test_edges_steps_and_seeds_are_independent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
