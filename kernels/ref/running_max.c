#include "kernels/ref/running_max.h"

#include <math.h>

#include "kernels/ref/element.h"

void ref_raise_maximum(const RunningMax *maximum, Tensor input) {
    for (int64_t row = 0; row < input.rows; row++) {
        for (int64_t column = 0; column < input.columns; column++) {
            double value = element(input, row, column), old = element(maximum->values, row, column);
            if (maximum->number > 0 && (value <= old || isnan(old)))
                continue;
            element_set(maximum->values, row, column, value);
            if (tensor_present(maximum->winners))
                element_set(maximum->winners, row, column, maximum->number);
        }
    }
}

void ref_pick_winners(Tensor out, const RunningMax *maximum, const Epilogue *epilogue) {
    for (int64_t row = 0; row < out.rows; row++) {
        for (int64_t column = 0; column < out.columns; column++) {
            bool won = element(maximum->winners, row, column) == maximum->number;
            element_epilogue(out, row, column, won ? element(maximum->values, row, column) : 0,
                             epilogue);
        }
    }
}
