/* Runs the cases of trial.h on each back end that this processor has, against kernels/ref. */
#ifndef TESTS_UNIT_TRIAL_SUITE_H
#define TESTS_UNIT_TRIAL_SUITE_H

#include <omp.h>

#include "kernels/cpu/cpu.h"
#include "tests/unit/trial.h"

typedef struct {
    void (*run)(Trial *trial);
    int seeds;
    Setting setting;
} Series;

typedef struct {
    Device device;
    bool has_pairs, emulates_pairs;
} Candidate;

static Candidate tuned[3];
static int tuned_count;

static inline int open_devices(void **state) {
    (void)state;
    static const char *const NAMES[] = {"avx512", "avx2", "portable"};
    for (int i = 0; i < COUNT_OF(NAMES); i++) {
        Device device;
        if (device_open(NAMES[i], &device) == STATUS_OK)
            tuned[tuned_count++] = (Candidate){device, cpu_multiplies_pairs, i > 0};
    }
    return tuned_count > 0 ? 0 : -1;
}

static inline void trial_run(Trial *trial, Device device, const Series *series, int seed,
                             const Trial *expected) {
    const Setting *setting = &series->setting;
    /* Each setting gets cases of its own. */
    uint64_t variant =
        setting->type + 4 * (setting->unfused + 2 * (setting->pairs + 2 * setting->streamed));
    device.unfused = setting->unfused && expected != NULL;
    *trial = (Trial){.device = device,
                     .setting = *setting,
                     .key = random_at(random_mix(variant + 1), seed),
                     .tolerance = 1e-5F,
                     .expected = expected};
    series->run(trial);
}

static inline void trial_free(Trial *trial) {
    for (int i = 0; i < trial->block_count; i++)
        device_free(&trial->device, &trial->blocks[i]);
    for (int i = 0; i < trial->stage_count; i++)
        free(trial->stages[i]);
}

/* Compares whole blocks, so inputs and padding must have stayed as they were too. Returns -1 where
 * all agree. */
static inline int first_wrong_block(const Trial *trial, float *const *wanted) {
    for (int i = 0; i < trial->block_count; i++) {
        if (wanted[i] == NULL)
            return i;
        float *got = download(trial, trial->blocks[i]);
        bool agree = values_agree(trial, trial->blocks[i], wanted[i], got);
        free(got);
        if (!agree)
            return i;
    }
    return -1;
}

/* The number of cases in which a device differs from the reference. */
static inline int count_failures(const Candidate *candidates, int count, const Series *series) {
    Device reference;
    assert_int_equal(device_open("ref", &reference), STATUS_OK);
    int failures = 0;
    for (int seed = 0; seed < series->seeds; seed++) {
        omp_set_num_threads(3 - 3 * seed / series->seeds);
        Trial expected, actual;
        trial_run(&expected, reference, series, seed, NULL);
        float *wanted[MAX_TENSORS] = {0};
        for (int i = 0; i < expected.block_count; i++)
            wanted[i] = download(&expected, expected.blocks[i]);
        for (const Candidate *at = candidates; at < candidates + count; at++) {
            cpu_multiplies_pairs = at->emulates_pairs ? series->setting.pairs : at->has_pairs;
            trial_run(&actual, at->device, series, seed, &expected);
            int block = first_wrong_block(&actual, wanted);
            if ((block >= 0 || actual.strayed) && failures++ == 0)
                print_message("%s differs at seed %d, in tensor %d%s\n",
                              at->device.backend->kernels, seed, block,
                              actual.strayed ? ", and on the way" : "");
            trial_free(&actual);
        }
        for (int i = 0; i < expected.block_count; i++)
            free(wanted[i]);
        trial_free(&expected);
    }
    return failures;
}

static inline void matches_the_reference(void **state) {
    assert_int_equal(count_failures(tuned, tuned_count, *state), 0);
}

/* Entries for cmocka's table. The last arguments make the Setting. */
#define SERIES(title, count, ...)                                                                  \
    {                                                                                              \
        .name = #title " (" #__VA_ARGS__ ")", .test_func = matches_the_reference,                  \
        .initial_state = &(Series){case_##title, count, {__VA_ARGS__}},                            \
    }
#define IN_EACH_TYPE(title, count)                                                                 \
    SERIES(title, count, .type = TYPE_F32), SERIES(title, count, .type = TYPE_BF16),               \
        SERIES(title, count, .type = TYPE_F16)
#define STREAMED(title, count)                                                                     \
    SERIES(title, count, .type = TYPE_F32, .streamed = true),                                      \
        SERIES(title, count, .type = TYPE_BF16, .streamed = true),                                 \
        SERIES(title, count, .type = TYPE_F16, .streamed = true)
/* In F32 alone: passes of their own round 16-bit rows more often than the reference does. */
#define UNFUSED(title, count) SERIES(title, count, .unfused = true)

#endif
