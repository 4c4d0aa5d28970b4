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

void ops_maxima_backward(const Device *device, Tensor out, const SparsePair *edges, Tensor input,
                         const MaximaGradient *gradient, const Epilogue *epilogue, Poll poll) {
    const Sparse *transpose = &edges->backward;
    REQUIRE(out.rows == transpose->rows && has_shape(input, out.rows, out.columns));
    REQUIRE(has_shape(gradient->maxima.values, transpose->columns, out.columns) &&
            has_shape(gradient->shares, transpose->columns, out.columns));
    REQUIRE(gradient->maxima.values.type == input.type && gradient->shares.type == input.type);
    REQUIRE(absent_or_shaped(gradient->maxima.ties, transpose->columns, out.columns));
    epilogue = checked_epilogue(epilogue, out);
    counter_add_maxima(device->counter, gradient->maxima.values);
    if (tensor_present(gradient->maxima.ties))
        counter_add_scattered_sums(device->counter, out);
    if (!runs(device, out))
        return;
    Epilogue fused = fused_steps(device, epilogue);
    PERFORM(device, maxima_backward(out, edges, input, gradient, &fused, poll),
            WORK_MAXIMA_BACKWARD, 0,
            2 * gather_bytes(transpose, input) + bytes_of(input) + epilogue_bytes(out, &fused));
    unfused_steps(device, out, epilogue);
}

bool ops_maxima_backward_uses_ties(const Device *device, ElementType type) {
    return device_is_host(device) && type == TYPE_F32;
}

void ops_share_maxima(const Device *device, Tensor gradient, Tensor ties) {
    REQUIRE(has_shape(ties, gradient.rows, gradient.columns));
    if (runs(device, gradient))
        PERFORM(device, share_maxima(gradient, ties), WORK_SHARE_MAXIMA, 0,
                2 * bytes_of(gradient) + bytes_of(ties));
}
