/* One run of a case on one device, as the cases see it. */
#ifndef KERNELS_OP_TESTS_OP_TEST_H
#define KERNELS_OP_TESTS_OP_TEST_H

#include <math.h>

#include "kernels/op_tests/op_tests.h"
#include "kernels/ops.h"

enum { MAX_BLOCKS = 32, MAX_STAGES = 6 };

/* A tensor with the padding round it. */
typedef struct {
    Tensor tensor;
    /* In the reference's test alone, and packed. */
    void *wanted;
    float *slack; /* or NULL: how much further each element may be off */
} OpTestBlock;

struct OpTest {
    const OpTestCase *op_test_case;
    OpTestSetting setting;
    int seed;
    Device device;
    const OpTest *reference; /* NULL in the reference's own test */

    uint64_t key, drawn;
    bool padded;     /* rows are aligned as in training; else strides are odd */
    float tolerance; /* as a share of a tensor's largest value */
    OpTestBlock blocks[MAX_BLOCKS];
    int block_count;
    /* Of all blocks. Beyond the most, if that is set, the rest of the case is only traced. */
    int64_t elements, most_elements;
    void *stages[MAX_STAGES]; /* what op_test_settle found */
    int stage_count;
    char *fault; /* the first, or NULL */
};

extern const OpTestGroup MAP_TESTS, NORM_TESTS, PRODUCT_TESTS, SPMM_TESTS, ATTENTION_TESTS,
    GATV2_TESTS, SCORE_TESTS, UPDATE_TESTS;

/* What an upload or download of the tensor moves. */
int64_t op_test_transfer_bytes(Tensor tensor);
/* The caller frees the result. */
void *op_test_download(const OpTest *test, Tensor tensor);
/* Sets all bits, which is NaN, and has the block compared and freed at the end. */
void op_test_adopt(OpTest *test, Tensor block);
/* Compares a result that a later operation reads, and goes on from the reference's, so that a
 * difference in the last place does not spread. */
void op_test_settle(OpTest *test, Tensor tensor);
/* For what must hold on the reference too. */
void op_test_expect(OpTest *test, bool holds, const char *fault);

/* The distance between a 16-bit type's numbers at this size. */
static inline float last_place(ElementType type, float value) {
    if (!type_is_half(type) || value == 0)
        return 0;
    return ldexpf(1, ilogbf(value) - (type == TYPE_BF16 ? 7 : 10));
}

#endif
