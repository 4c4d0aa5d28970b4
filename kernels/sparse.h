/* Sparse matrices, built in host memory. */
#ifndef KERNELS_SPARSE_H
#define KERNELS_SPARSE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* diag(row_scale) * values * diag(column_scale), in CSR form. An absent array stands for ones, so
 * an unweighted graph stores no number per edge. Columns may come in any order within a row,
 * each once. */
typedef struct {
    int32_t rows, columns;
    int64_t *offsets;    /* [rows + 1] */
    int32_t *indices;    /* [entries] */
    float *values;       /* [entries], or NULL */
    float *row_scale;    /* [rows], or NULL */
    float *column_scale; /* [columns], or NULL */
    /* The entries' features, for attention, or 0 and NULL. A transpose shares the array, and finds
     * its entries' rows there through `feature_rows`. */
    int32_t feature_count;
    float *features;       /* [any rows][feature_count], and HOST_SLACK_BYTES that may be read */
    int64_t *feature_rows; /* [entries], or NULL where entry i has row i */
    /* [sparse_strips], or NULL: an order of the strips in which nearby ones share their columns. */
    int32_t *strip_order;
    struct Resident *resident; /* an accelerator's copy: see device_place */
    /* Edge dropout's copy of another matrix, which gets some of its entries in each step, in their
     * order. Its scales are in the device's memory. On an accelerator the other arrays stay those
     * of the full matrix, and only their resident copies are thinned. */
    bool is_thinned;
} Sparse;

static inline int64_t sparse_entries(const Sparse *matrix) {
    return matrix->offsets[matrix->rows];
}

static inline int64_t sparse_feature_row(const Sparse *matrix, int64_t entry) {
    return matrix->feature_rows != NULL ? matrix->feature_rows[entry] : entry;
}

static inline float *sparse_features(const Sparse *matrix, int64_t entry) {
    return matrix->features + sparse_feature_row(matrix, entry) * matrix->feature_count;
}

/* To build a matrix: count each row's entries at offsets[row + 1], allocate, and then set them. */
Sparse sparse_without_entries(int32_t rows, int64_t columns);
void sparse_allocate_entries(Sparse *matrix, bool weighted);
/* After that. A count of 0 gives none. */
void sparse_allocate_features(Sparse *matrix, int32_t count);
/* Or walk twice over the entries, in any order of rows: sparse_put counts each, and after
 * sparse_start_filling sets it. */
void sparse_start_filling(Sparse *matrix, bool weighted);

static inline void sparse_put(Sparse *matrix, int64_t row, int64_t column, float value) {
    int64_t at = matrix->offsets[row + 1]++;
    if (matrix->indices != NULL)
        matrix->indices[at] = (int32_t)column;
    if (matrix->values != NULL)
        matrix->values[at] = value;
}

/* The entries alone, each row's by rising column. */
Sparse sparse_transposed(const Sparse *matrix);
/* Leaves the features alone. */
void sparse_free_entries(Sparse *matrix);

enum { STRIP_ROWS = 64 };

typedef struct {
    int64_t first, end;
} Strip;

static inline int64_t sparse_strips(const Sparse *matrix) {
    return ((int64_t)matrix->rows + STRIP_ROWS - 1) / STRIP_ROWS;
}

/* The rows that are best taken at this turn. */
static inline Strip sparse_strip(const Sparse *matrix, int64_t turn) {
    int64_t first = (matrix->strip_order != NULL ? matrix->strip_order[turn] : turn) * STRIP_ROWS;
    return (Strip){first, first + STRIP_ROWS < matrix->rows ? first + STRIP_ROWS : matrix->rows};
}

/* Orders the strips by rising places[row]. */
void sparse_order_strips(Sparse *matrix, const int32_t *places);

/* A matrix and its transpose, which shares the scales and the features. It shares the entries too,
 * where they are symmetric and have no features. */
typedef struct {
    Sparse forward, backward;
} SparsePair;

/* Takes over the arrays of `matrix`. `backward` stays zeroed unless `with_transpose`. */
SparsePair sparse_pair_make(Sparse matrix, bool with_transpose);
void sparse_pair_free(SparsePair *pair);

#endif
