#include "kernels/op_tests/op_test.h"

#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "kernels/ref/ref.h"

const TrialGroup *const TRIAL_GROUPS[TRIAL_GROUP_COUNT] = {
    &MAP_TRIALS,       &NORM_TRIALS,  &PRODUCT_TRIALS, &SPMM_TRIALS,
    &ATTENTION_TRIALS, &SCORE_TRIALS, &UPDATE_TRIALS};

int64_t trial_transfer_bytes(Tensor tensor) {
    return tensor.rows * tensor.columns * (type_is_half(tensor.type) ? 4 : type_size(tensor.type));
}

void *trial_download(const Trial *trial, Tensor tensor) {
    void *values = memory_alloc(trial_transfer_bytes(tensor), 1);
    device_download(&trial->device, values, tensor);
    return values;
}

void trial_adopt(Trial *trial, Tensor block) {
    void *bytes = memory_alloc(trial_transfer_bytes(block), 1);
    memset(bytes, 0xff, (size_t)trial_transfer_bytes(block));
    device_upload(&trial->device, block, bytes);
    free(bytes);
    REQUIRE(trial->block_count < MAX_BLOCKS);
    trial->blocks[trial->block_count++] = (TrialBlock){.tensor = block};
}

void trial_expect(Trial *trial, bool holds, const char *fault) {
    if (!holds && trial->fault == NULL)
        trial->fault = text_copy(fault);
}

static bool is_floating(ElementType type) {
    return type == TYPE_F32 || type_is_half(type);
}

static double value_at(ElementType type, const void *values, int64_t index) {
    if (is_floating(type))
        return ((const float *)values)[index];
    return type == TYPE_I8 ? ((const int8_t *)values)[index] : ((const int32_t *)values)[index];
}

/* Sums may differ by the tolerance and their slack, and may then round to neighbouring 16-bit
 * numbers. Returns the first element that differs by more, or -1. */
static int64_t first_wrong_float(const Trial *trial, const TrialBlock *block, const float *got) {
    const float *want = block->wanted;
    int64_t count = block->tensor.rows * block->tensor.columns;
    float largest = 0;
    for (int64_t i = 0; i < count; i++)
        largest = fabsf(want[i]) > largest ? fabsf(want[i]) : largest;
    for (int64_t i = 0; i < count; i++) {
        if (isnan(want[i]) && isnan(got[i]))
            continue;
        float slack = block->slack != NULL ? block->slack[i] : 0, error = fabsf(want[i] - got[i]);
        float allowed = 1e-6F + trial->tolerance * largest + slack;
        if (isnan(error) ||
            (error > allowed &&
             error > allowed + last_place(block->tensor.type, fabsf(want[i]) + slack)))
            return i;
    }
    return -1;
}

static int64_t first_wrong(const Trial *trial, const TrialBlock *block, const void *got) {
    Tensor shape = block->tensor;
    if (memcmp(block->wanted, got, (size_t)trial_transfer_bytes(shape)) == 0)
        return -1;
    if (is_floating(shape.type))
        return first_wrong_float(trial, block, got);
    int64_t at = 0;
    while (value_at(shape.type, block->wanted, at) == value_at(shape.type, got, at))
        at++;
    return at;
}

static void compare(Trial *trial, const TrialBlock *expected, const void *got, const char *what,
                    int index) {
    Tensor shape = expected->tensor;
    int64_t at = trial->fault == NULL ? first_wrong(trial, expected, got) : -1;
    if (at >= 0)
        trial->fault = text_format("%s %d of [%lld, %lld] has %.8g at [%lld, %lld], not %.8g", what,
                                   index, (long long)shape.rows, (long long)shape.columns,
                                   value_at(shape.type, got, at), (long long)(at / shape.columns),
                                   (long long)(at % shape.columns),
                                   value_at(shape.type, expected->wanted, at));
}

void trial_settle(Trial *trial, Tensor tensor) {
    REQUIRE(trial->stage_count < MAX_STAGES);
    int stage = trial->stage_count++;
    trial->stages[stage] = trial_download(trial, tensor);
    if (trial->reference != NULL) {
        TrialBlock expected = {tensor, trial->reference->stages[stage], NULL};
        compare(trial, &expected, trial->stages[stage], "intermediate result", stage);
        device_upload(&trial->device, tensor, expected.wanted);
    }
}

static Trial *run(Trial start) {
    Trial *trial = memory_copy(&start, 1, sizeof start);
    const TrialSetting *setting = &trial->setting;
    /* Each setting gets cases of its own. */
    uint64_t series =
        setting->type + 4 * (setting->unfused + 2 * (setting->streamed + 2 * setting->variant));
    trial->key = random_at(random_mix(series + 1), trial->seed);
    trial->padded = trial->seed % 2 == 0;
    trial->tolerance = 1e-5F;
    trial->trial_case->run(trial);
    return trial;
}

Trial *trial_reference(const TrialCase *trial_case, TrialSetting setting, int seed) {
    Trial start = {.trial_case = trial_case, .setting = setting, .seed = seed};
    REQUIRE(device_open(REF_BACKEND.kernels, &start.device) == STATUS_OK);
    Trial *trial = run(start);
    for (int i = 0; i < trial->block_count; i++)
        trial->blocks[i].wanted = trial_download(trial, trial->blocks[i].tensor);
    return trial;
}

/* Compares whole blocks, so inputs and padding must have stayed as they were too. */
Status trial_compare(const Trial *reference, Device device) {
    const char *name = reference->trial_case->name;
    if (reference->fault != NULL)
        return FAIL_RUN("%s, seed %d, on the reference: %s", name, reference->seed,
                        reference->fault);
    device.unfused = reference->setting.unfused;
    Trial *trial = run((Trial){.trial_case = reference->trial_case,
                               .setting = reference->setting,
                               .seed = reference->seed,
                               .device = device,
                               .reference = reference});
    REQUIRE(trial->block_count == reference->block_count);
    for (int i = 0; i < trial->block_count; i++) {
        void *got = trial_download(trial, trial->blocks[i].tensor);
        compare(trial, &reference->blocks[i], got, "tensor", i);
        free(got);
    }
    Status status = trial->fault == NULL
                        ? STATUS_OK
                        : FAIL_RUN("%s%s, seed %d: %s", name, device.unfused ? " unfused" : "",
                                   trial->seed, trial->fault);
    trial_free(trial);
    return status;
}

void trial_free(Trial *trial) {
    for (TrialBlock *block = trial->blocks; block < trial->blocks + trial->block_count; block++) {
        device_free(&trial->device, &block->tensor);
        free(block->wanted);
        free(block->slack);
    }
    for (int i = 0; i < trial->stage_count; i++)
        free(trial->stages[i]);
    free(trial->fault);
    free(trial);
}
