/* Runs the cases of kernels/op_tests on each back end that this processor has. */
#include <omp.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "base/text.h"
#include "kernels/cpu/cpu.h"
#include "kernels/op_tests/op_tests.h"

/* In this variant bf16 products take two numbers a lane, where a table emulates that. */
enum { PAIRS = 1 };

typedef struct {
    const OpTestCase *op_test_case;
    OpTestSetting setting;
    int seeds;
    char *name;
} Series;

typedef struct {
    Device device;
    bool has_pairs, emulates_pairs;
} Candidate;

static Candidate tuned[3];
static int tuned_count;
static Series all_series[256];
static int series_count;

static int open_devices(void **state) {
    (void)state;
    static const char *const NAMES[] = {"avx512", "avx2", "portable"};
    for (int i = 0; i < COUNT_OF(NAMES); i++) {
        Device device;
        if (device_open(NAMES[i], &device) == STATUS_OK)
            tuned[tuned_count++] = (Candidate){device, cpu_multiplies_pairs, i > 0};
    }
    return tuned_count > 0 ? 0 : -1;
}

static void matches_the_reference(void **state) {
    const Series *series = *state;
    int failures = 0;
    for (int seed = 0; seed < series->seeds; seed++) {
        omp_set_num_threads(3 - 3 * seed / series->seeds);
        OpTest *reference = op_test_reference(series->op_test_case, series->setting, seed);
        for (const Candidate *at = tuned; at < tuned + tuned_count; at++) {
            cpu_multiplies_pairs =
                at->emulates_pairs ? series->setting.variant == PAIRS : at->has_pairs;
            if (op_test_compare(reference, at->device) != STATUS_OK && failures++ == 0)
                print_message("%s: %s\n", at->device.backend->kernels, error_message());
        }
        op_test_free(reference);
    }
    assert_int_equal(failures, 0);
}

static void add_series(const OpTestCase *op_test_case, int seeds, const char *how,
                       OpTestSetting setting) {
    static const char *const TYPES[] = {"F32", "BF16", "F16"};
    if (seeds == 0 || (op_test_case->untyped && setting.type != TYPE_F32))
        return;
    REQUIRE(series_count < COUNT_OF(all_series));
    setting.polls = true;
    char *name = text_format("%s (%s%s)", op_test_case->name, TYPES[setting.type], how);
    all_series[series_count++] = (Series){op_test_case, setting, seeds, name};
}

static void add_group(const OpTestGroup *group) {
    for (const OpTestCase *at = group->cases; at < group->cases + group->count; at++) {
        for (ElementType type = TYPE_F32; type <= TYPE_F16; type++) {
            add_series(at, at->seeds, "", (OpTestSetting){.type = type});
            add_series(at, at->streamed_seeds, ", streamed",
                       (OpTestSetting){.type = type, .streamed = true});
        }
        add_series(at, at->unfused_seeds, ", unfused", (OpTestSetting){.unfused = true});
        if (group->multiplies)
            add_series(at, at->seeds, ", pairs",
                       (OpTestSetting){.type = TYPE_BF16, .variant = PAIRS});
    }
}

int main(void) {
    for (int i = 0; i < OP_TEST_GROUP_COUNT; i++)
        add_group(OP_TEST_GROUPS[i]);
    struct CMUnitTest tests[COUNT_OF(all_series)];
    for (int i = 0; i < series_count; i++)
        tests[i] = (struct CMUnitTest){.name = all_series[i].name,
                                       .test_func = matches_the_reference,
                                       .initial_state = &all_series[i]};
    return _cmocka_run_group_tests("operation tests", tests, (size_t)series_count, open_devices,
                                   NULL);
}
