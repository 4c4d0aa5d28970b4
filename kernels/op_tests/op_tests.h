/* Seeded cases of every operation, which hold a device against kernels/ref: odd widths and strides,
 * padded rows, no rows, hubs, and NaN wherever nothing may be read or written. `halograph check`
 * and the unit tests run them. Nothing here is collective. */
#ifndef KERNELS_OP_TESTS_OP_TESTS_H
#define KERNELS_OP_TESTS_OP_TESTS_H

#include "kernels/device.h"

/* What a series of cases asks for, and what the device is known to do. */
typedef struct {
    ElementType type; /* of the rows, as --precision sets it */
    bool unfused;     /* the reference stays fused */
    bool streamed;    /* an output's rows lie so far apart that it counts as large */
    int variant;      /* any other number draws other cases */

    bool polls;               /* on one thread, a sparse product must call its Poll */
    bool tf32;                /* a dense product of F32 rows keeps 10 bits of each factor */
    bool rounds_coefficients; /* a sparse product rounds them to the type of the rows */
    bool direct_products;     /* dense ones keep to what backend.h says of an accelerator */
    bool graphs;              /* an accelerator's passes may be recorded */
} OpTestSetting;

typedef struct OpTest OpTest;

typedef struct {
    const char *name;
    void (*run)(OpTest *test);
    /* The seeds that are worth their time: plainly, streamed, and unfused. The last is for F32
     * alone, since passes of their own round 16-bit rows more often than the reference does. */
    int seeds, streamed_seeds, unfused_seeds;
    bool untyped; /* has no rows whose type --precision sets */
    bool needs_accelerator;
    bool by_library; /* tests cuSPARSE, which a job need not use */
    bool large;      /* millions of elements */
} OpTestCase;

typedef struct {
    const char *name;
    const OpTestCase *cases;
    int count;
    bool multiplies; /* its cases are dense products */
} OpTestGroup;

enum { OP_TEST_GROUP_COUNT = 8 };
extern const OpTestGroup *const OP_TEST_GROUPS[OP_TEST_GROUP_COUNT];

/* Runs a case on the reference kernels. Free the result. */
OpTest *op_test_reference(const OpTestCase *op_test_case, OpTestSetting setting, int seed);
/* Runs the same case on a device. Fails with the first difference. */
MUST_CHECK Status op_test_compare(const OpTest *reference, Device device);
/* As op_test_reference, but gives up early, with NULL, where the tensors would have more than
 * `most` elements in all. */
OpTest *op_test_small_reference(const OpTestCase *op_test_case, OpTestSetting setting, int seed,
                                int64_t most);
void op_test_free(OpTest *test);

#endif
