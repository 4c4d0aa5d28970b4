#include "kernels/ref/maxima.h"

#include <math.h>

#include "kernels/ref/element.h"

static void find_maximum(const Maxima *maxima, const Sparse *matrix, Tensor input, int64_t row,
                         int64_t column) {
    bool counts = tensor_present(maxima->ties);
    double largest = maxima->is_first ? -INFINITY : element(maxima->values, row, column);
    double ties = maxima->is_first || !counts ? 0 : element(maxima->ties, row, column);
    for (int64_t at = matrix->offsets[row]; at < matrix->offsets[row + 1]; at++) {
        double value = element(input, matrix->indices[at], column);
        if (value > largest) {
            largest = value;
            ties = 0;
        }
        ties += value == largest;
    }
    if (maxima->is_last) {
        largest = largest == -INFINITY ? 0 : largest;
        ties += largest == 0;
    }
    element_set(maxima->values, row, column, largest);
    if (counts)
        element_set(maxima->ties, row, column, ties);
}

void ref_maxima(const Maxima *maxima, const Sparse *matrix, Tensor input, Poll poll) {
    (void)poll;
    for (int64_t row = 0; row < matrix->rows; row++)
        for (int64_t column = 0; column < input.columns; column++)
            find_maximum(maxima, matrix, input, row, column);
}

void ref_maxima_backward(Tensor out, const SparsePair *edges, Tensor input,
                         const MaximaGradient *gradient, const Epilogue *epilogue, Poll poll) {
    (void)poll;
    const Sparse *transpose = &edges->backward;
    for (int64_t row = 0; row < out.rows; row++) {
        for (int64_t column = 0; column < out.columns; column++) {
            double sum = 0;
            for (int64_t at = transpose->offsets[row]; at < transpose->offsets[row + 1]; at++) {
                int64_t target = transpose->indices[at];
                if (element(gradient->maxima.values, target, column) == element(input, row, column))
                    sum += element(gradient->shares, target, column);
            }
            element_epilogue(out, row, column, sum, epilogue);
        }
    }
}

void ref_share_maxima(Tensor gradient, Tensor ties) {
    for (int64_t row = 0; row < gradient.rows; row++)
        for (int64_t column = 0; column < gradient.columns; column++)
            element_set(gradient, row, column,
                        element(gradient, row, column) / element(ties, row, column));
}
