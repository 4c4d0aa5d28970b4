/* The CUDA back end's pool, over a limited amount of the host's memory. */
#include "tests/support/scratch.h"

#include <string.h>

#include "base/random.h"

#define POOL_SLAB_BYTES 4096
#include "kernels/cuda/pool.c" /* NOLINT(bugprone-suspicious-include): it is in no archive */

static int64_t room, calls;

static void *acquire(int64_t bytes) {
    if (bytes > room)
        return NULL;
    room -= bytes;
    calls++;
    int64_t *block = memory_alloc(bytes + ALIGNMENT, 1);
    *block = bytes;
    return (char *)block + ALIGNMENT;
}

static void give_back(void *data) {
    int64_t *block = (void *)((char *)data - ALIGNMENT);
    room += *block;
    calls++;
    free(block);
}

static Pool pool_with(int64_t bytes) {
    room = bytes;
    calls = 0;
    return (Pool){.acquire = acquire, .give_back = give_back, .recycles = true};
}

static void pieces_stay_apart_and_the_pool_settles(void **state) {
    (void)state;
    enum { ROOM = 1 << 20, PIECES = 20, MOST_BYTES = 2000, TURNS = 4000 };
    Pool pool = pool_with(ROOM);
    char *pieces[PIECES] = {0};
    int64_t sizes[PIECES] = {0}, early_calls = 0;
    for (int turn = 0; turn < TURNS; turn++) {
        int i = (int)random_below(random_at(1, turn), PIECES);
        for (int64_t at = 0; at < sizes[i]; at++)
            assert_true(pieces[i][at] == i);
        if (pieces[i] != NULL)
            pool_return(&pool, pieces[i]);
        sizes[i] = (int64_t)random_below(random_at(2, turn), MOST_BYTES);
        pieces[i] = memset(pool_take(&pool, sizes[i]), i, (size_t)sizes[i]);
        assert_int_equal(pool.held, ROOM - room);
        early_calls = turn < TURNS / 2 ? calls : early_calls;
    }
    assert_in_range(calls - early_calls, 0, TURNS / 200);
    assert_in_range(pool.peak, pool.held, 2 * PIECES * MOST_BYTES);
    pool_recycle(&pool, false);
    for (int i = 0; i < PIECES; i++)
        pool_return(&pool, pieces[i]);
    assert_int_equal(room, ROOM);
}

static void a_growing_piece_leaves_no_slabs_behind(void **state) {
    (void)state;
    Pool pool = pool_with(1 << 20);
    for (int64_t bytes = 2000; bytes <= 80000; bytes += 100)
        pool_return(&pool, pool_take(&pool, bytes));
    assert_in_range(pool.peak, 80000, 90000);
    pool_recycle(&pool, false);
}

static void kept_memory_gives_way(void **state) {
    (void)state;
    enum { ROOM = 3 * POOL_SLAB_BYTES };
    Pool pool = pool_with(ROOM);
    pool_return(&pool, pool_take(&pool, 1));
    assert_int_equal(pool.held, POOL_SLAB_BYTES);
    void *nearly_all = pool_take(&pool, ROOM - 100), *rest = pool_take(&pool, 100);
    assert_true(nearly_all != NULL && rest != NULL);
    /* NOLINTBEGIN(clang-analyzer-unix.Malloc): it loses track of which slabs are empty */
    pool_return(&pool, nearly_all);
    pool_return(&pool, rest);
    /* NOLINTEND(clang-analyzer-unix.Malloc) */
    assert_null(pool_take(&pool, ROOM + 1));
    assert_int_equal(room, ROOM);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(pieces_stay_apart_and_the_pool_settles),
                                       cmocka_unit_test(a_growing_piece_leaves_no_slabs_behind),
                                       cmocka_unit_test(kept_memory_gives_way)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
