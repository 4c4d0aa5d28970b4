/* The wrappers of an elementwise maximum. */
#include "kernels/ops_private.h"

void ops_raise_maximum(const Device *device, const RunningMax *maximum, Tensor input) {
    REQUIRE(has_shape(maximum->values, input.rows, input.columns));
    REQUIRE(absent_or_shaped(maximum->winners, input.rows, input.columns));
    if (runs(device, input))
        PERFORM(device, raise_maximum(maximum, input), WORK_RUNNING_MAX, 0,
                bytes_of(input) + 2 * (bytes_of(maximum->values) + bytes_of(maximum->winners)));
}

void ops_pick_winners(const Device *device, Tensor out, const RunningMax *maximum,
                      const Epilogue *epilogue) {
    REQUIRE(has_shape(maximum->values, out.rows, out.columns));
    REQUIRE(has_shape(maximum->winners, out.rows, out.columns));
    epilogue = checked_epilogue(epilogue, out);
    if (runs(device, out))
        PERFORM(device, pick_winners(out, maximum, epilogue), WORK_RUNNING_MAX, 0,
                bytes_of(maximum->values) + bytes_of(maximum->winners) +
                    epilogue_bytes(out, epilogue));
}
