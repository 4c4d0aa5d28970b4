/* The ends of a ranking, which trained models seldom reach. */
#include <float.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/numbers.h"
#include "train/task/ranking.h"

static Ranking ranking_of_two(float negative, float positive) {
    Ranking ranking = ranking_new(1, 1);
    ranking_add(&ranking, negative, false);
    ranking_add(&ranking, positive, true);
    ranking_sort(&ranking);
    return ranking;
}

static void the_cut_at_zero_takes_all_some_or_none(void **state) {
    (void)state;
    static const struct {
        float negative, positive;
        int64_t true_positives, predicted;
    } CASES[] = {{1, 2, 1, 2}, {0, 2, 1, 1}, {1, -0.0F, 0, 1}, {-1, 0, 0, 0}};
    for (int i = 0; i < COUNT_OF(CASES); i++) {
        Ranking ranking = ranking_of_two(CASES[i].negative, CASES[i].positive);
        Cut cut = ranking_cut_at_zero(&ranking);
        assert_int_equal(cut.true_positives, CASES[i].true_positives);
        assert_int_equal(cut.predicted, CASES[i].predicted);
        ranking_free(&ranking);
    }
}

static void the_best_threshold_parts_any_two_floats(void **state) {
    (void)state;
    static const float PAIRS[][2] = {
        {1, 0x1.000002p0F},    {0x1.000002p0F, 0x1.000004p0F},
        {-FLT_MAX, FLT_MAX},   {0x1p127F, FLT_MAX},
        {0, FLT_TRUE_MIN},     {-FLT_TRUE_MIN, 0},
        {-INFINITY, -FLT_MIN}, {FLT_MAX, INFINITY},
    };
    for (int i = 0; i < COUNT_OF(PAIRS); i++) {
        Ranking ranking = ranking_of_two(PAIRS[i][0], PAIRS[i][1]);
        Cut cut = ranking_best_cut(&ranking, 1);
        assert_true(cut.true_positives == 1 && cut.predicted == 1);
        assert_true(PAIRS[i][0] <= cut.threshold && cut.threshold < PAIRS[i][1]);
        assert_true(ranking_roc_auc(&ranking) == 1 && ranking_average_precision(&ranking) == 1);
        ranking_free(&ranking);
    }
}

static void the_two_zeros_tie(void **state) {
    (void)state;
    Ranking ranking = ranking_of_two(-0.0F, 0);
    assert_true(ranking_roc_auc(&ranking) == 0.5 && ranking_average_precision(&ranking) == 0.5);
    ranking_free(&ranking);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_cut_at_zero_takes_all_some_or_none),
        cmocka_unit_test(the_best_threshold_parts_any_two_floats),
        cmocka_unit_test(the_two_zeros_tie),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
