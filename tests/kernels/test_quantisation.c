#include "tests/support/scratch.h"

#include "base/numbers.h"
#include "kernels/ops.h"

enum { ROWS = 20000, COLUMNS = 5 };

/* Every row holds the same values, and draws for itself. */
static void round_trip(int bits, const float values[COLUMNS], float (*results)[COLUMNS]) {
    Device device = {0};
    assert_ok(device_open(NULL, &device));
    for (int row = 0; row < ROWS; row++)
        memcpy(results[row], values, sizeof results[row]);
    Tensor rows = device_tensor_from(&device, tensor_packed(TYPE_F32, ROWS, COLUMNS), results);
    Tensor packed =
        device_tensor(&device, tensor_packed(TYPE_I8, ROWS, quantisation_row_bytes(bits, COLUMNS)));
    ops_pack(&device, packed, rows, (Quantisation){bits, 1});
    ops_unpack(&device, rows, packed, bits);
    device_download(&device, results, rows);
    device_free(&device, &rows);
    device_free(&device, &packed);
}

static float results[ROWS][COLUMNS];

static void results_are_near_and_without_bias(void **state) {
    (void)state;
    static const float SCALES[] = {1, 1e-20F, 1e20F};
    for (int turn = 0; turn < 3 * COUNT_OF(SCALES); turn++) {
        int bits = 4 << turn % 3;
        float values[COLUMNS] = {-1.2345F, 0.0101F, 0.7777F, 3.1416F, -0.4F};
        for (int column = 0; column < COLUMNS; column++)
            values[column] *= SCALES[turn / 3];
        round_trip(bits, values, results);
        for (int column = 0; column < COLUMNS; column++) {
            double step = bits == 16 ? fabsf(values[column]) / 128
                                     : 1.01 * (values[3] - values[0]) / ((1 << bits) - 1);
            double error = 0;
            for (int row = 0; row < ROWS; row++) {
                assert_true(fabsf(results[row][column] - values[column]) <= step);
                error += (results[row][column] - values[column]) / ROWS;
            }
            /* Four deviations. Rounding to the nearest would be off by a quarter of a step. */
            assert_true(fabs(error) < 2 * step / sqrt(ROWS));
        }
    }
}

static void zeros_stay_and_overflows_show(void **state) {
    (void)state;
    for (int bits = 4; bits <= 16; bits *= 2) {
        round_trip(bits, (float[COLUMNS]){0, 0.3F, 0, 7}, results);
        for (int row = 0; row < ROWS; row++)
            assert_true(results[row][0] == 0 && results[row][4] == 0);
        round_trip(bits, (float[COLUMNS]){0}, results);
        assert_true(results[1][1] == 0);
        const float faults[] = {NAN, INFINITY, -INFINITY};
        for (int i = 0; i < COUNT_OF(faults); i++) {
            round_trip(bits, (float[COLUMNS]){1, faults[i], 2}, results);
            assert_false(isfinite(results[0][1]));
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(results_are_near_and_without_bias),
        cmocka_unit_test(zeros_stay_and_overflows_show),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
