/* Time limits as they are typed, and what is due when. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/numbers.h"
#include "train/comm/stop.h"

static void time_limits_have_slurms_forms(void **state) {
    (void)state;
    static const struct {
        const char *text;
        double seconds;
    } GOOD[] = {{"90", 90},      {"0.5", 0.5},       {"90:05", 5405},   {"1:30:00", 5400},
                {"0:00:08", 8},  {"2-12", 216000},   {"1-0:30", 88200}, {"48:00:00", 172800},
                {"1e-3", 0.001}, {"0-1:02:03", 3723}};
    static const char *const BAD[] = {"0",   "-5",   "0:00",      "1:60",  "1-24", "1:2:3:4",
                                      "10m", "1:",   ":30",       "1:2-3", "1--2", "inf",
                                      "nan", "1: 2", "1-2:3:4:5", "1.5:00"};
    double seconds = 0;
    for (int i = 0; i < COUNT_OF(GOOD); i++) {
        assert_int_equal(stop_parse_time_limit(GOOD[i].text, &seconds), STATUS_OK);
        assert_true(seconds == GOOD[i].seconds);
    }
    for (int i = 0; i < COUNT_OF(BAD); i++)
        assert_int_equal(stop_parse_time_limit(BAD[i], &seconds), STATUS_BAD_INPUT);
}

static void checkpoints_go_by_the_clock_or_by_epochs(void **state) {
    (void)state;
    Pace pace = {.longest_step = 1, .saved_at = 100};
    assert_int_equal(pace_wishes(&pace, 7, 699), 0);
    assert_int_equal(pace_wishes(&pace, 7, 700), WISH_CHECKPOINT);
    pace.checkpoint_every = 4;
    assert_int_equal(pace_wishes(&pace, 7, 9000), 0);
    assert_int_equal(pace_wishes(&pace, 8, 101), WISH_CHECKPOINT);
}

static void a_job_ends_in_time_and_not_long_before(void **state) {
    (void)state;
    const double limit = 3600, step = 20, evaluation = 50, write = 30;
    for (int preparation = 0; preparation < 100; preparation++) {
        Pace pace = {.time_limit = limit, .checkpoint_every = 3};
        double now = preparation;
        unsigned wishes = 0;
        for (int64_t epoch = 1; !(wishes & WISH_TIME_LIMIT); epoch++) {
            pace.longest_step = step;
            pace.longest_evaluation = evaluation;
            now += step + (epoch % 2 == 1 ? evaluation : 0);
            wishes = pace_wishes(&pace, epoch, now);
            if (wishes != 0) {
                now += write;
                pace.longest_write = write;
            }
        }
        assert_in_range(now, limit - 2 * (step + evaluation + write), limit);
    }
    assert_int_equal(pace_wishes(&(Pace){.time_limit = 1}, 0, 2), 0); /* before any step */
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(time_limits_have_slurms_forms),
        cmocka_unit_test(checkpoints_go_by_the_clock_or_by_epochs),
        cmocka_unit_test(a_job_ends_in_time_and_not_long_before),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
