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

static void any_two_floats_are_told_apart(void **state) {
    (void)state;
    static const float PAIRS[][2] = {
        {1, 0x1.000002p0F},    {0x1.000002p0F, 0x1.000004p0F},
        {-FLT_MAX, FLT_MAX},   {0x1p127F, FLT_MAX},
        {0, FLT_TRUE_MIN},     {-FLT_TRUE_MIN, 0},
        {-INFINITY, -FLT_MIN}, {FLT_MAX, INFINITY},
    };
    for (int i = 0; i < COUNT_OF(PAIRS); i++) {
        Ranking ranking = ranking_of_two(PAIRS[i][0], PAIRS[i][1]);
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
        cmocka_unit_test(any_two_floats_are_told_apart),
        cmocka_unit_test(the_two_zeros_tie),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
