#include "data/sparse_file.h"

#include <inttypes.h>
#include <math.h>

#include "base/memory.h"
#include "base/numbers.h"

typedef enum { INDPTR, INDICES, DATA, ARRAY_COUNT } Array;

static const char *const NAMES[ARRAY_COUNT] = {"indptr", "indices", "data"};
static const H5Type TYPES[ARRAY_COUNT] = {H5_I64, H5_I32, H5_F32};

/* The caller frees it. */
static char *array_name(const SparseFile *matrix, Array array) {
    return text_format("%s/%s", matrix->group, NAMES[array]);
}

/* Writing */

static Status write_values(const SparseFile *matrix, Array array, int64_t first, int64_t count,
                           const void *values) {
    char *name = array_name(matrix, array);
    Status status =
        h5_write_box(matrix->file, name, TYPES[array], (H5Box){{first}, H5_VECTOR(count)}, values);
    free(name);
    return status;
}

Status sparse_file_declare(const SparseFile *matrix) {
    TRY(h5_create_group(matrix->file, matrix->group));
    for (Array array = 0; array < ARRAY_COUNT; array++) {
        char *name = array_name(matrix, array);
        H5Shape shape = H5_VECTOR(array == INDPTR ? matrix->rows + 1 : matrix->entries);
        Status status = h5_declare(matrix->file, name, TYPES[array], shape);
        free(name);
        TRY(status);
    }
    return write_values(matrix, INDPTR, 0, 1, &(int64_t){0});
}

Status sparse_file_append(SparseFile *matrix, const SparseRows *rows) {
    int64_t first_row = matrix->rows_written, first = matrix->entries_written;
    int64_t entries = sparse_rows_entries(rows);
    matrix->rows_written += rows->count;
    matrix->entries_written += entries;
    if (matrix->rows_written == matrix->rows ? matrix->entries_written != matrix->entries
                                             : matrix->entries_written > matrix->entries)
        return FAIL_INPUT("the features changed while they were being read; try again");
    int64_t *ends = NEW_ARRAY(int64_t, rows->count);
    for (int64_t row = 0; row < rows->count; row++)
        ends[row] = first + rows->offsets[row + 1];
    Status status = write_values(matrix, INDPTR, first_row + 1, rows->count, ends);
    free(ends);
    TRY(status);
    TRY(write_values(matrix, INDICES, first, entries, rows->columns));
    return write_values(matrix, DATA, first, entries, rows->values);
}

/* Reading */

static Status read_values(const SparseFile *matrix, Array array, int64_t first, int64_t count,
                          void *values) {
    char *name = array_name(matrix, array);
    Status status =
        h5_read_box(matrix->file, name, TYPES[array], (H5Box){{first}, H5_VECTOR(count)}, values);
    free(name);
    return status;
}

static Status read_length(const SparseFile *matrix, Array array, int64_t *length) {
    char *name = array_name(matrix, array);
    H5Shape shape = {0};
    Status status = h5_describe(matrix->file, name, NULL, &shape);
    if (status == STATUS_OK && shape.rank != 1)
        status = FAIL_INPUT("%s: %s must have one dimension; store the array of that name of a "
                            "CSR matrix",
                            h5_path(matrix->file), name);
    *length = shape.dims[0];
    free(name);
    return status;
}

static Status refuse_offset(const SparseFile *matrix, int64_t at, int64_t value) {
    return FAIL_INPUT(
        "%s: %s/indptr[%" PRId64 "] is %" PRId64 ", but indptr must rise from 0 to "
        "the %s entries, by at most the %s features at a time; write the matrix again",
        h5_path(matrix->file), matrix->group, at, value, text_count(matrix->entries).text,
        text_count(matrix->width).text);
}

Status sparse_file_open(SparseFile *matrix) {
    int64_t lengths[ARRAY_COUNT], first = 0, last = 0;
    for (Array array = 0; array < ARRAY_COUNT; array++)
        TRY(read_length(matrix, array, &lengths[array]));
    if (lengths[INDPTR] != matrix->rows + 1)
        return FAIL_INPUT("%s: %s/indptr has %s values, but there are %s nodes; it needs one more "
                          "value than there are nodes",
                          h5_path(matrix->file), matrix->group, text_count(lengths[INDPTR]).text,
                          text_count(matrix->rows).text);
    if (lengths[INDICES] != lengths[DATA])
        return FAIL_INPUT("%s: %s/indices has %s values, but data has %s; each needs one per entry",
                          h5_path(matrix->file), matrix->group, text_count(lengths[INDICES]).text,
                          text_count(lengths[DATA]).text);
    matrix->entries = lengths[DATA];
    TRY(read_values(matrix, INDPTR, 0, 1, &first));
    TRY(read_values(matrix, INDPTR, matrix->rows, 1, &last));
    if (first != 0)
        return refuse_offset(matrix, 0, first);
    return last == matrix->entries ? STATUS_OK : refuse_offset(matrix, matrix->rows, last);
}

/* Sets the count and the offsets, and *start to the place of the first entry in the file. */
static Status read_offsets(const SparseFile *matrix, int64_t first, int64_t most, SparseRows *rows,
                           int64_t *start) {
    most = min_i64(most, SPARSE_BLOCK_ROWS);
    sparse_rows_reserve(rows, most, 0);
    int64_t *offsets = rows->offsets;
    TRY(read_values(matrix, INDPTR, first, most + 1, offsets));
    *start = offsets[0];
    if (*start < 0 || *start > matrix->entries)
        return refuse_offset(matrix, first, *start);
    offsets[0] = 0;
    for (; rows->count < most && !sparse_rows_fill_block(rows); rows->count++) {
        int64_t begin = *start + offsets[rows->count], end = offsets[rows->count + 1];
        if (end < begin || end > min_i64(matrix->entries, begin + matrix->width))
            return refuse_offset(matrix, first + rows->count + 1, end);
        offsets[rows->count + 1] = end - *start;
    }
    return STATUS_OK;
}

/* `place` is that of the entry in the file. */
static Status refuse_entry(const SparseFile *matrix, int64_t row, int64_t place, int32_t column,
                           int32_t previous, float value) {
    const char *path = h5_path(matrix->file);
    if (column < 0 || column >= matrix->width)
        return FAIL_INPUT("%s: %s/indices[%" PRId64 "] is %" PRId32 ", out of range for %s "
                          "features; columns count from 0",
                          path, matrix->group, place, column, text_count(matrix->width).text);
    if (column <= previous)
        return FAIL_INPUT("%s: %s/indices[%" PRId64 "] is %" PRId32 " after %" PRId32 " in row "
                          "%" PRId64 ", but must rise within a row; sort them and add repeated "
                          "ones, as SciPy's sum_duplicates does",
                          path, matrix->group, place, column, previous, row);
    return FAIL_INPUT("%s: %s/data[%" PRId64 "], in row %" PRId64 " and column %" PRId32 ", is %s, "
                      "but features must be finite; fill in or remove such values",
                      path, matrix->group, place, row, column, isnan(value) ? "NaN" : "infinite");
}

Status sparse_file_read(const SparseFile *matrix, int64_t first, int64_t most, SparseRows *rows) {
    int64_t start = 0;
    sparse_rows_clear(rows);
    TRY(read_offsets(matrix, first, most, rows, &start));
    sparse_rows_reserve(rows, 0, 0);
    TRY(read_values(matrix, INDICES, start, sparse_rows_entries(rows), rows->columns));
    TRY(read_values(matrix, DATA, start, sparse_rows_entries(rows), rows->values));
    for (int64_t row = 0; row < rows->count; row++) {
        int32_t previous = -1;
        for (int64_t at = rows->offsets[row]; at < rows->offsets[row + 1]; at++) {
            int32_t column = rows->columns[at];
            if (column <= previous || column >= matrix->width || !isfinite(rows->values[at]))
                return refuse_entry(matrix, first + row, start + at, column, previous,
                                    rows->values[at]);
            previous = column;
        }
    }
    sparse_rows_drop_zeros(rows);
    return STATUS_OK;
}
