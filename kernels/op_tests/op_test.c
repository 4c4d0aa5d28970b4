#include "kernels/op_tests/op_test.h"

#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "kernels/ref/ref.h"

const OpTestGroup *const OP_TEST_GROUPS[OP_TEST_GROUP_COUNT] = {
    &MAP_TESTS,       &NORM_TESTS,  &PRODUCT_TESTS, &SPMM_TESTS,
    &ATTENTION_TESTS, &GATV2_TESTS, &SCORE_TESTS,   &UPDATE_TESTS};

int64_t op_test_transfer_bytes(Tensor tensor) {
    return tensor.rows * tensor.columns * (type_is_half(tensor.type) ? 4 : type_size(tensor.type));
}

void *op_test_download(const OpTest *test, Tensor tensor) {
    void *values = memory_zeroed(op_test_transfer_bytes(tensor), 1);
    device_download(&test->device, values, tensor);
    return values;
}

void op_test_adopt(OpTest *test, Tensor block) {
    REQUIRE(test->block_count < MAX_BLOCKS);
    test->blocks[test->block_count++] = (OpTestBlock){.tensor = block};
    test->elements += block.rows * block.columns;
    if (test->most_elements > 0 && test->elements > test->most_elements) {
        test->device.tracing = true;
        test->setting = (OpTestSetting){.type = test->setting.type}; /* which needs no slack */
        return;
    }
    void *bytes = memory_alloc(op_test_transfer_bytes(block), 1);
    memset(bytes, 0xff, (size_t)op_test_transfer_bytes(block));
    device_upload(&test->device, block, bytes);
    free(bytes);
}

void op_test_expect(OpTest *test, bool holds, const char *fault) {
    if (!holds && test->fault == NULL)
        test->fault = text_copy(fault);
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
static int64_t first_wrong_float(const OpTest *test, const OpTestBlock *block, const float *got) {
    const float *want = block->wanted;
    int64_t count = block->tensor.rows * block->tensor.columns;
    float largest = 0;
    for (int64_t i = 0; i < count; i++)
        largest = fabsf(want[i]) > largest ? fabsf(want[i]) : largest;
    for (int64_t i = 0; i < count; i++) {
        if (isnan(want[i]) && isnan(got[i]))
            continue;
        float slack = block->slack != NULL ? block->slack[i] : 0, error = fabsf(want[i] - got[i]);
        float allowed = 1e-6F + test->tolerance * largest + slack;
        if (isnan(error) ||
            (error > allowed &&
             error > allowed + last_place(block->tensor.type, fabsf(want[i]) + slack)))
            return i;
    }
    return -1;
}

static int64_t first_wrong(const OpTest *test, const OpTestBlock *block, const void *got) {
    Tensor shape = block->tensor;
    if (memcmp(block->wanted, got, (size_t)op_test_transfer_bytes(shape)) == 0)
        return -1;
    if (is_floating(shape.type))
        return first_wrong_float(test, block, got);
    int64_t at = 0;
    while (value_at(shape.type, block->wanted, at) == value_at(shape.type, got, at))
        at++;
    return at;
}

static void compare(OpTest *test, const OpTestBlock *expected, const void *got, const char *what,
                    int index) {
    Tensor shape = expected->tensor;
    int64_t at = test->fault == NULL ? first_wrong(test, expected, got) : -1;
    if (at >= 0)
        test->fault = text_format("%s %d of [%lld, %lld] has %.8g at [%lld, %lld], not %.8g", what,
                                  index, (long long)shape.rows, (long long)shape.columns,
                                  value_at(shape.type, got, at), (long long)(at / shape.columns),
                                  (long long)(at % shape.columns),
                                  value_at(shape.type, expected->wanted, at));
}

void op_test_settle(OpTest *test, Tensor tensor) {
    REQUIRE(test->stage_count < MAX_STAGES);
    int stage = test->stage_count++;
    test->stages[stage] = op_test_download(test, tensor);
    if (test->reference != NULL) {
        OpTestBlock expected = {tensor, test->reference->stages[stage], NULL};
        compare(test, &expected, test->stages[stage], "intermediate result", stage);
        device_upload(&test->device, tensor, expected.wanted);
    }
}

static OpTest *run(OpTest start) {
    OpTest *test = memory_copy(&start, 1, sizeof start);
    const OpTestSetting *setting = &test->setting;
    /* Each setting gets cases of its own. */
    uint64_t series =
        setting->type + 4 * (setting->unfused + 2 * (setting->streamed + 2 * setting->variant));
    test->key = random_at(random_mix(series + 1), test->seed);
    test->padded = test->seed % 2 == 0;
    test->tolerance = 1e-5F;
    test->op_test_case->run(test);
    return test;
}

OpTest *op_test_reference(const OpTestCase *op_test_case, OpTestSetting setting, int seed) {
    return op_test_small_reference(op_test_case, setting, seed, 0);
}

OpTest *op_test_small_reference(const OpTestCase *op_test_case, OpTestSetting setting, int seed,
                                int64_t most) {
    OpTest start = {
        .op_test_case = op_test_case, .setting = setting, .seed = seed, .most_elements = most};
    REQUIRE(device_open(REF_BACKEND.kernels, &start.device) == STATUS_OK);
    OpTest *test = run(start);
    if (most > 0 && test->elements > most) {
        op_test_free(test);
        return NULL;
    }
    for (int i = 0; i < test->block_count; i++)
        test->blocks[i].wanted = op_test_download(test, test->blocks[i].tensor);
    return test;
}

/* Compares whole blocks, so inputs and padding must have stayed as they were too. */
Status op_test_compare(const OpTest *reference, Device device) {
    const char *name = reference->op_test_case->name;
    if (reference->fault != NULL)
        return FAIL_RUN("%s, seed %d, on the reference: %s", name, reference->seed,
                        reference->fault);
    device.unfused = reference->setting.unfused;
    OpTest *test = run((OpTest){.op_test_case = reference->op_test_case,
                                .setting = reference->setting,
                                .seed = reference->seed,
                                .device = device,
                                .reference = reference});
    REQUIRE(test->block_count == reference->block_count);
    for (int i = 0; i < test->block_count; i++) {
        void *got = op_test_download(test, test->blocks[i].tensor);
        compare(test, &reference->blocks[i], got, "tensor", i);
        free(got);
    }
    Status status = test->fault == NULL
                        ? STATUS_OK
                        : FAIL_RUN("%s%s, seed %d: %s", name, device.unfused ? " unfused" : "",
                                   test->seed, test->fault);
    op_test_free(test);
    return status;
}

void op_test_free(OpTest *test) {
    for (OpTestBlock *block = test->blocks; block < test->blocks + test->block_count; block++) {
        device_free(&test->device, &block->tensor);
        free(block->wanted);
        free(block->slack);
    }
    for (int i = 0; i < test->stage_count; i++)
        free(test->stages[i]);
    free(test->fault);
    free(test);
}
