#include "tests/support/scratch.h"

#include "base/random.h"
#include "train/graph/cover.h"

enum { SIDE = 9 };

/* Tries every choice of left vertices. */
static int smallest_cover(const unsigned neighbors[SIDE]) {
    int smallest = SIDE;
    for (unsigned chosen = 0; chosen < 1U << SIDE; chosen++) {
        unsigned needed = 0;
        for (int left = 0; left < SIDE; left++)
            needed |= chosen >> left & 1 ? 0 : neighbors[left];
        int size = __builtin_popcount(chosen) + __builtin_popcount(needed);
        smallest = size < smallest ? size : smallest;
    }
    return smallest;
}

static void covers_are_whole_and_smallest(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < 500; seed++) {
        int64_t offsets[SIDE + 1] = {0};
        int32_t neighbors[SIDE * SIDE], count = 0;
        unsigned masks[SIDE] = {0};
        for (int edge = 0; edge < SIDE * SIDE; edge++) {
            if (random_below(random_at(seed, edge), 2 + seed % 9) == 0) {
                neighbors[count++] = edge % SIDE;
                masks[edge / SIDE] |= 1U << edge % SIDE;
            }
            offsets[edge / SIDE + 1] = count;
        }
        bool lefts[SIDE], rights[SIDE];
        cover_find(&(Bipartite){SIDE, SIDE, offsets, neighbors}, lefts, rights);
        int size = 0;
        for (int left = 0; left < SIDE; left++) {
            size += lefts[left] + rights[left];
            for (int64_t at = offsets[left]; at < offsets[left + 1]; at++)
                assert_true(lefts[left] || rights[neighbors[at]]);
        }
        assert_int_equal(size, smallest_cover(masks));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(covers_are_whole_and_smallest)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
