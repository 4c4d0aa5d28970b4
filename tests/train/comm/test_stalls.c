#include "tests/support/scratch.h"

#include "train/comm/stalls.h"

enum { TIMEOUT = 10 };

static const Heartbeat WAITS = {.unchanged = 99, .waiting = true, .in_step = true};

/* What is found where rank 1 is like this, and ranks 0 and 2 like `others`. */
static StallKind judge(Heartbeat heartbeat, Heartbeat others) {
    Stall stall = stall_find((Heartbeat[]){others, heartbeat, others}, 3, TIMEOUT);
    assert_int_equal(stall.rank, stall.kind == STALL_NONE ? -1 : 1);
    return stall.kind;
}

static void the_rank_at_fault_is_found(void **state) {
    (void)state;
    assert_int_equal(judge((Heartbeat){.silent = 10, .waiting = true}, (Heartbeat){0}),
                     STALL_SILENT);
    assert_int_equal(judge((Heartbeat){.unchanged = 10, .asleep = 10}, WAITS), STALL_BLOCKED);
    assert_int_equal(judge((Heartbeat){.unchanged = 10, .in_step = true}, WAITS), STALL_BUSY);
    assert_int_equal(judge((Heartbeat){.unchanged = 10, .asleep = 9, .waiting = true}, WAITS),
                     STALL_BLOCKED);
    assert_int_equal(judge((Heartbeat){.unchanged = 100, .waiting = true}, WAITS), STALL_ALL_WAIT);
}

static void work_is_no_stall(void **state) {
    (void)state;
    Heartbeat computes = {.unchanged = 99, .in_step = true};
    assert_int_equal(judge((Heartbeat){.unchanged = 1e5, .asleep = 9}, WAITS), STALL_NONE);
    assert_int_equal(judge((Heartbeat){.unchanged = 1, .waiting = true}, WAITS), STALL_NONE);
    assert_int_equal(judge(computes, computes), STALL_NONE);
    assert_int_equal(judge((Heartbeat){.silent = 99, .finished = true}, (Heartbeat){0}),
                     STALL_NONE);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_rank_at_fault_is_found),
                                       cmocka_unit_test(work_is_no_stall)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
