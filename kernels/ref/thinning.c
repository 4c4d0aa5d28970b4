#include "kernels/ref/thinning.h"

#include "kernels/ref/element.h"

void ref_thin(const Sparse *kept, const Thinning *thinning) {
    const Sparse *full = thinning->full;
    for (int64_t row = 0, to = 0; row < full->rows; kept->offsets[++row] = to) {
        for (int64_t at = full->offsets[row]; at < full->offsets[row + 1]; at++) {
            int32_t column = full->indices[at];
            if (!edge_dropout_keeps(thinning->dropout, *host_integers(thinning->row_nodes, row),
                                    (int32_t)listed_row(thinning->column_nodes, column)))
                continue;
            if (tensor_present(thinning->values))
                kept->values[to] = thinning_value(thinning, row, column);
            else if (full->values != NULL)
                kept->values[to] = full->values[at];
            if (kept->feature_rows != NULL)
                kept->feature_rows[to] = sparse_feature_row(full, at);
            kept->indices[to++] = column;
        }
    }
}

void ref_add_degrees(Tensor degrees, const Sparse *matrix, DegreePower power) {
    for (int64_t row = 0; row < matrix->rows; row++) {
        double sum = element(degrees, 0, row);
        for (int64_t at = matrix->offsets[row]; at < matrix->offsets[row + 1]; at++)
            sum += matrix->values != NULL ? matrix->values[at] : 1;
        element_set(degrees, 0, row, degree_power(sum, power));
    }
}

void ref_average_features(Tensor sums, const Sparse *matrix, bool is_own) {
    for (int64_t row = 0; row < matrix->rows; row++) {
        int64_t begin = matrix->offsets[row] + is_own, end = matrix->offsets[row + 1];
        double count = (double)(end - begin);
        if (is_own)
            count += element(sums, row, matrix->feature_count);
        else
            element_set(sums, row, matrix->feature_count, count);
        for (int32_t i = 0; i < matrix->feature_count; i++) {
            double sum = is_own ? element(sums, row, i) : 0;
            for (int64_t at = begin; at < end; at++)
                sum += sparse_features(matrix, at)[i];
            if (is_own)
                sparse_features(matrix, begin - 1)[i] = (float)(sum / fmax(count, 1));
            else
                element_set(sums, row, i, sum);
        }
    }
}
