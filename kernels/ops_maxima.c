/* The wrappers of max aggregation. */
#include "kernels/ops_private.h"

void ops_maxima(const Device *device, const Maxima *maxima, const Sparse *matrix, Tensor input,
                Poll poll) {
    Tensor out = maxima->values;
    REQUIRE(out.rows == matrix->rows && has_shape(input, matrix->columns, out.columns));
    REQUIRE(out.type == input.type && absent_or_shaped(maxima->ties, out.rows, out.columns));
    counter_add_maxima(device->counter, input);
    if (runs(device, out))
        PERFORM(device, maxima(maxima, matrix, input, poll), WORK_MAXIMA, 0,
                gather_bytes(matrix, input) + bytes_of(out) + bytes_of(maxima->ties));
}

void ops_maxima_backward(const Device *device, Tensor out, const Sparse *transpose, Tensor input,
                         const MaximaGradient *gradient, const Epilogue *epilogue, Poll poll) {
    REQUIRE(out.rows == transpose->rows && has_shape(input, out.rows, out.columns));
    REQUIRE(has_shape(gradient->maxima, transpose->columns, out.columns) &&
            has_shape(gradient->shares, transpose->columns, out.columns));
    REQUIRE(gradient->maxima.type == input.type && gradient->shares.type == input.type);
    epilogue = checked_epilogue(epilogue, out);
    counter_add_maxima(device->counter, gradient->maxima);
    if (!runs(device, out))
        return;
    Epilogue fused = fused_steps(device, epilogue);
    PERFORM(device, maxima_backward(out, transpose, input, gradient, &fused, poll),
            WORK_MAXIMA_BACKWARD, 0,
            2 * gather_bytes(transpose, input) + bytes_of(input) + epilogue_bytes(out, &fused));
    unfused_steps(device, out, epilogue);
}

void ops_divide(const Device *device, Tensor rows, Tensor divisors) {
    REQUIRE(has_shape(divisors, rows.rows, rows.columns));
    if (runs(device, rows))
        PERFORM(device, divide(rows, divisors), WORK_DIVIDE, 0,
                2 * bytes_of(rows) + bytes_of(divisors));
}
