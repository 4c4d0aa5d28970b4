#include "tests/support/scratch.h"

#include "base/random.h"
#include "kernels/sample.h"

/* Pearson's test over the 35 sets of 3 out of 7. With 34 degrees of freedom, a fair sample exceeds
 * 73 once in 10,000 seeds. */
static void all_sets_are_equally_likely(void **state) {
    (void)state;
    enum { BOUND = 7, COUNT = 3, SETS = 35, EACH = 2000 };
    int seen[1 << BOUND] = {0};
    for (int turn = 0; turn < SETS * EACH; turn++) {
        int32_t chosen[COUNT];
        sample_distinct(random_at(1, turn), BOUND, COUNT, chosen);
        assert_true(0 <= chosen[0] && chosen[0] < chosen[1] && chosen[1] < chosen[2] &&
                    chosen[2] < BOUND);
        seen[1 << chosen[0] | 1 << chosen[1] | 1 << chosen[2]]++;
    }
    double sum = 0;
    for (unsigned set = 0; set < 1 << BOUND; set++)
        if (__builtin_popcount(set) == COUNT)
            sum += (double)(seen[set] - EACH) * (seen[set] - EACH) / EACH;
    assert_true(sum < 73);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(all_sets_are_equally_likely)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
