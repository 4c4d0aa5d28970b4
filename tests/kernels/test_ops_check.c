/* Each stage of `halograph check` passes a sound engine, and fails one with a fault. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/log.h"
#include "kernels/op_tests/op_test.h"
#include "tools/check/check_stages.h"

static Check check;
static const Backend *sound;
static Backend faulty;

static int open_engine_in(Precision precision) {
    log_set_silent(true);
    MachineOptions options = MACHINE_OPTIONS_UNSET;
    options.device = DEVICE_CPU;
    options.precision = precision;
    options.threads = 1;
    options.timeout = 60;
    check = (Check){.machine = options, .quick = true};
    if (engine_open(&check.engine, &options) != STATUS_OK)
        return -1;
    sound = check.engine.device.backend;
    faulty = *sound;
    check.engine.device.backend = &faulty;
    return 0;
}

static int open_engine(void **state) {
    (void)state;
    return open_engine_in(PRECISION_FP32);
}

static int close_engine(void **state) {
    (void)state;
    engine_close(&check.engine);
    return 0;
}

static void expect_groups(int passed, int failed) {
    assert_int_equal(check.passed, passed);
    assert_int_equal(check.failed, failed);
    check.passed = check.failed = 0;
}

static float step_factor;

static void adam_with_a_longer_step(const AdamStep *step) {
    AdamStep longer = *step;
    longer.step *= step_factor;
    sound->adam(&longer);
}

static void a_wrong_update_fails_its_cases_and_each_training(void **state) {
    (void)state;
    check_operations(&check, &UPDATE_TESTS);
    check_training(&check);
    expect_groups(13, 0);
    step_factor = 1.01F;
    faulty.adam = adam_with_a_longer_step;
    check_operations(&check, &UPDATE_TESTS);
    assert_non_null(strstr(error_message(), "the first is adam, seed 0: tensor 0"));
    check_training(&check);
    assert_non_null(strstr(error_message(), "the loss of epoch 1"));
    expect_groups(0, 13);
}

static void a_wrong_update_exceeds_the_bound_of_16_bits(void **state) {
    step_factor = 1.1F;
    for (Precision precision = PRECISION_BF16; precision <= PRECISION_FP16; precision++) {
        assert_int_equal(open_engine_in(precision), 0);
        faulty.adam = adam_with_a_longer_step;
        check_training(&check);
        expect_groups(0, 3);
        close_engine(state);
    }
}

static void sparse_linear_of_nothing(Tensor out, const SparseTerm *term, const Epilogue *epilogue) {
    (void)term;
    sound->map(out, NO_TENSOR, epilogue);
}

static void loss_of_flags_halved(const Loss *loss) {
    Loss halved = *loss;
    halved.scale *= loss->labels.type == TYPE_I8 ? 0.5F : 1;
    sound->loss(&halved);
}

static void one_model_has_sparse_features_and_several_labels(void **state) {
    assert_int_equal(open_engine_in(PRECISION_BF16), 0);
    faulty.sparse_linear = sparse_linear_of_nothing;
    check_training(&check);
    expect_groups(2, 1);
    faulty = *sound;
    faulty.loss = loss_of_flags_halved;
    check_training(&check);
    expect_groups(2, 1);
    close_engine(state);
}

/* A transport of one rank that is its own peer, and may copy a row too few or too many. */
static int64_t surplus_rows;

static void copy_rows(Tensor to, Tensor from) {
    to.rows += to.rows > 1000 ? surplus_rows : 0;
    memcpy(to.data, from.data, (size_t)tensor_bytes(to));
    if (surplus_rows > 0 && to.rows > 1000)
        memset(tensor_address(to, to.rows - 1, 0), 1, (size_t)tensor_row_bytes(to));
}

static void exchange_start(void *state, const Exchange *exchange) {
    (void)state;
    copy_rows(exchange->receive, exchange->send);
}

static void exchange_finish(void *state) {
    (void)state;
}

static void all_gather(void *state, Tensor mine, const int64_t *starts, Tensor all) {
    (void)state;
    (void)starts;
    copy_rows(all, mine);
}

static int64_t all_reduce(void *state, Tensor values) {
    (void)state;
    if (surplus_rows != 0)
        ((float *)values.data)[values.columns - (surplus_rows < 0)] *= 2;
    return 0;
}

static void a_short_or_long_message_fails_the_transport(void **state) {
    (void)state;
    Transport *transport = &check.engine.transport;
    transport->name = "NCCL";
    transport->exchange_start = exchange_start;
    transport->exchange_finish = exchange_finish;
    transport->all_gather = all_gather;
    transport->reduce_start = all_reduce;
    for (surplus_rows = -1; surplus_rows <= 1; surplus_rows++) {
        check_transport(&check);
        expect_groups(surplus_rows == 0 ? 3 : 0, surplus_rows == 0 ? 0 : 3);
    }
}

#define WITH_ENGINE(test) cmocka_unit_test_setup_teardown(test, open_engine, close_engine)

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_ENGINE(a_wrong_update_fails_its_cases_and_each_training),
        cmocka_unit_test(a_wrong_update_exceeds_the_bound_of_16_bits),
        cmocka_unit_test(one_model_has_sparse_features_and_several_labels),
        WITH_ENGINE(a_short_or_long_message_fails_the_transport),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
