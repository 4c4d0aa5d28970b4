#include "kernels/sparse.h"

#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "base/random.h"
#include "kernels/host.h"

Sparse sparse_without_entries(int32_t rows, int64_t columns) {
    return (Sparse){.rows = rows,
                    .columns = narrow_i32(columns),
                    .offsets = NEW_ZEROED(int64_t, (int64_t)rows + 1)};
}

void sparse_allocate_entries(Sparse *matrix, bool weighted) {
    for (int32_t row = 0; row < matrix->rows; row++)
        matrix->offsets[row + 1] += matrix->offsets[row];
    matrix->indices = memory_aligned(sparse_entries(matrix) * (int64_t)sizeof(int32_t));
    matrix->values = weighted ? NEW_ARRAY(float, sparse_entries(matrix)) : NULL;
}

void sparse_allocate_features(Sparse *matrix, int32_t count) {
    matrix->feature_count = count;
    if (count > 0)
        matrix->features = memory_aligned(sparse_entries(matrix) * count * (int64_t)sizeof(float) +
                                          HOST_SLACK_BYTES);
}

void sparse_start_filling(Sparse *matrix, bool weighted) {
    sparse_allocate_entries(matrix, weighted);
    /* Each row's start moves one place on, where its entries will push it to the row's end. */
    memmove(matrix->offsets + 1, matrix->offsets, (size_t)matrix->rows * sizeof *matrix->offsets);
}

static int by_place(const void *left, const void *right, void *places) {
    int32_t a = ((const int32_t *)places)[(int64_t) * (const int32_t *)left * STRIP_ROWS];
    int32_t b = ((const int32_t *)places)[(int64_t) * (const int32_t *)right * STRIP_ROWS];
    return (a > b) - (a < b);
}

void sparse_order_strips(Sparse *matrix, const int32_t *places) {
    matrix->strip_order = NEW_ARRAY(int32_t, sparse_strips(matrix));
    for (int32_t strip = 0; strip < sparse_strips(matrix); strip++)
        matrix->strip_order[strip] = strip;
    qsort_r(matrix->strip_order, (size_t)sparse_strips(matrix), sizeof(int32_t), by_place,
            (void *)places);
}

static uint64_t entry_hash(int32_t row, int32_t column, uint32_t value_bits) {
    return random_at(random_mix((uint64_t)row << 32 | (uint32_t)column), value_bits);
}

/* Compares order-free 64-bit hashes of the entries and of their mirror images, which needs neither
 * sorted rows nor memory. */
static bool entries_symmetric(const Sparse *matrix) {
    if (matrix->rows != matrix->columns)
        return false;
    uint64_t difference = 0;
#pragma omp parallel for schedule(dynamic, 1024) reduction(+ : difference)
    for (int32_t row = 0; row < matrix->rows; row++) {
        for (int64_t at = matrix->offsets[row]; at < matrix->offsets[row + 1]; at++) {
            uint32_t bits = 0;
            if (matrix->values != NULL)
                memcpy(&bits, &matrix->values[at], sizeof bits);
            int32_t column = matrix->indices[at];
            difference += entry_hash(row, column, bits) - entry_hash(column, row, bits);
        }
    }
    return difference == 0;
}

static void transpose_entries(const Sparse *matrix, Sparse *transpose) {
    int64_t entries = sparse_entries(matrix);
    int64_t *offsets = transpose->offsets = NEW_ZEROED(int64_t, (int64_t)matrix->columns + 1);
    for (int64_t at = 0; at < entries; at++)
        offsets[(int64_t)matrix->indices[at] + 1]++;
    sparse_start_filling(transpose, matrix->values != NULL);
    if (transpose->features != NULL)
        transpose->feature_rows = NEW_ARRAY(int64_t, entries);
    for (int32_t row = 0; row < matrix->rows; row++) {
        for (int64_t at = matrix->offsets[row]; at < matrix->offsets[row + 1]; at++) {
            int64_t place = offsets[(int64_t)matrix->indices[at] + 1]++;
            transpose->indices[place] = row;
            if (matrix->values != NULL)
                transpose->values[place] = matrix->values[at];
            if (transpose->features != NULL)
                transpose->feature_rows[place] = at;
        }
    }
}

Sparse sparse_transposed(const Sparse *matrix) {
    Sparse transpose = {.rows = matrix->columns, .columns = matrix->rows};
    transpose_entries(matrix, &transpose);
    return transpose;
}

SparsePair sparse_pair_make(Sparse matrix, bool with_transpose) {
    SparsePair pair = {.forward = matrix};
    if (!with_transpose)
        return pair;
    pair.backward = matrix;
    pair.backward.strip_order = NULL;
    pair.backward.rows = matrix.columns;
    pair.backward.columns = matrix.rows;
    pair.backward.row_scale = matrix.column_scale;
    pair.backward.column_scale = matrix.row_scale;
    if (matrix.features != NULL || !entries_symmetric(&matrix))
        transpose_entries(&matrix, &pair.backward);
    return pair;
}

void sparse_free_entries(Sparse *matrix) {
    free(matrix->offsets);
    free(matrix->indices);
    free(matrix->values);
    free(matrix->feature_rows);
}

void sparse_pair_free(SparsePair *pair) {
    if (pair->backward.offsets != pair->forward.offsets)
        sparse_free_entries(&pair->backward);
    sparse_free_entries(&pair->forward);
    free(pair->forward.features);
    free(pair->forward.strip_order);
    free(pair->backward.strip_order);
    free(pair->forward.row_scale);
    free(pair->forward.column_scale);
    *pair = (SparsePair){0};
}
