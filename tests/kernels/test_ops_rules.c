/* What a comparison with the reference cannot show. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "kernels/op_tests/random_inputs.h"

static void strips_are_ordered_by_their_places(void **state) {
    (void)state;
    enum { ROWS = 3 * STRIP_ROWS + 5 };
    static const int32_t STRIP_PLACES[] = {2000, 0, 3000, 1000};
    static const Strip TURNS[] = {{STRIP_ROWS, (int64_t)2 * STRIP_ROWS},
                                  {(int64_t)3 * STRIP_ROWS, ROWS},
                                  {0, STRIP_ROWS},
                                  {(int64_t)2 * STRIP_ROWS, (int64_t)3 * STRIP_ROWS}};
    int32_t places[ROWS];
    for (int row = 0; row < ROWS; row++)
        places[row] = STRIP_PLACES[row / STRIP_ROWS] + row % STRIP_ROWS;
    Sparse matrix = {.rows = ROWS};
    sparse_order_strips(&matrix, places);
    assert_int_equal(sparse_strips(&matrix), COUNT_OF(TURNS));
    for (int turn = 0; turn < COUNT_OF(TURNS); turn++) {
        assert_int_equal(sparse_strip(&matrix, turn).first, TURNS[turn].first);
        assert_int_equal(sparse_strip(&matrix, turn).end, TURNS[turn].end);
    }
    free(matrix.strip_order);
}

static void count_work(void *context, Work work, double start) {
    (void)start;
    ((int *)context)[work.kind]++;
}

static void without_fusion_each_term_and_step_is_a_pass(void **state) {
    (void)state;
    for (int unfused = 0; unfused < 2; unfused++) {
        int passes[WORK_KIND_COUNT] = {0};
        OpTest *test = NEW_ZEROED(OpTest, 1);
        assert_int_equal(device_open(NULL, &test->device), STATUS_OK);
        test->device.unfused = unfused;
        test->device.observer = (Observer){count_work, passes};
        Term term = {dense(test, 5, 3), dense(test, 4, 3), dense(test, 1, 4)};
        Epilogue epilogue = {.bias = term.bias, .activation = ACTIVATION_RELU};
        epilogue.dropout = dropout_make(0.5, 1, node_indices(test, 5));
        ops_linear(&test->device, blank(test, TYPE_F32, 5, 4), (Term[]){term, term}, 2, &epilogue);
        assert_int_equal(passes[WORK_LINEAR], unfused ? 2 : 1);
        assert_int_equal(passes[WORK_MAP], unfused ? 5 : 0); /* three biases, ReLU and dropout */
        op_test_free(test);
    }
}

static void dropout_keeps_its_share_independently(void **state) {
    (void)state;
    enum { NODES = 2000, COLUMNS = 200 };
    Dropout dropout = dropout_make(0.3, 5, NO_TENSOR);
    double kept = 0, with_next_column = 0, with_next_node = 0, count = NODES * COLUMNS;
    for (int node = 0; node < NODES; node++) {
        uint64_t row = random_at(dropout.key, node), next = random_at(dropout.key, node + 1);
        for (uint32_t column = 0; column < COLUMNS; column++) {
            bool keeps = dropout_keeps(&dropout, row, column);
            kept += keeps;
            with_next_column += keeps && dropout_keeps(&dropout, row, column + 1);
            with_next_node += keeps && dropout_keeps(&dropout, next, column);
        }
    }
    assert_true(fabs(kept / count - 0.7) < 0.004);
    assert_true(fabs(with_next_column / count - 0.49) < 0.004);
    assert_true(fabs(with_next_node / count - 0.49) < 0.004);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(strips_are_ordered_by_their_places),
        cmocka_unit_test(without_fusion_each_term_and_step_is_a_pass),
        cmocka_unit_test(dropout_keeps_its_share_independently),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
