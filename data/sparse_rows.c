#include "data/sparse_rows.h"

#include <string.h>

#include "base/memory.h"

void sparse_rows_reserve(SparseRows *rows, int64_t more_rows, int64_t more_entries) {
    /* One more, so that the arrays are never NULL and a loop may write before it tests. */
    int64_t needed = sparse_rows_entries(rows) + more_entries + 1;
    rows->offsets = memory_reserve(rows->offsets, &rows->row_room, rows->count + more_rows + 1,
                                   sizeof *rows->offsets);
    rows->offsets[0] = 0;
    if (needed <= rows->entry_room)
        return;
    rows->columns = memory_reserve(rows->columns, &rows->entry_room, needed, sizeof *rows->columns);
    rows->values = memory_resize(rows->values, rows->entry_room, sizeof *rows->values);
}

enum { RUN = 16 }; /* loops of a fixed length are vectorised */

static inline int count_in_run(const float *values) {
    int found = 0;
    for (int i = 0; i < RUN; i++)
        found += values[i] != 0;
    return found;
}

int64_t count_nonzero(const float *values, int64_t count) {
    int64_t found = 0, at = 0;
    for (; at + RUN <= count; at += RUN)
        found += count_in_run(values + at);
    for (; at < count; at++)
        found += values[at] != 0;
    return found;
}

void sparse_rows_append_dense(SparseRows *rows, const float *dense, int64_t count, int64_t width) {
    sparse_rows_reserve(rows, count, 0);
    for (const float *row = dense; row < dense + count * width; row += width) {
        sparse_rows_reserve(rows, 1, width);
        int64_t end = rows->offsets[rows->count];
        for (int64_t first = 0; first < width; first += RUN) {
            if (first + RUN <= width && count_in_run(row + first) == 0)
                continue;
            for (int64_t column = first; column < first + RUN && column < width; column++) {
                rows->columns[end] = (int32_t)column;
                rows->values[end] = row[column];
                end += row[column] != 0;
            }
        }
        rows->offsets[++rows->count] = end;
    }
}

void sparse_rows_append_row(SparseRows *rows, const SparseRows *from, int64_t row) {
    int64_t start = from->offsets[row], length = from->offsets[row + 1] - start;
    sparse_rows_reserve(rows, 1, length);
    int64_t end = rows->offsets[rows->count];
    memcpy(rows->columns + end, from->columns + start, (size_t)length * sizeof *rows->columns);
    memcpy(rows->values + end, from->values + start, (size_t)length * sizeof *rows->values);
    rows->offsets[++rows->count] = end + length;
}

void sparse_rows_add(SparseRows *rows, int32_t column, float value) {
    int64_t at = sparse_rows_entries(rows) + rows->unfinished++;
    if (at >= rows->entry_room)
        sparse_rows_reserve(rows, 1, rows->unfinished);
    rows->columns[at] = column;
    rows->values[at] = value;
}

typedef struct {
    int32_t column;
    float value;
    int64_t place; /* makes the order stable */
} Entry;

static int compare_entries(const void *one, const void *other) {
    const Entry *a = one, *b = other;
    return a->column != b->column ? a->column - b->column
                                  : (a->place > b->place) - (a->place < b->place);
}

static void sort_long_row(int32_t *columns, float *values, int64_t length) {
    Entry *entries = NEW_ARRAY(Entry, length);
    for (int64_t i = 0; i < length; i++)
        entries[i] = (Entry){columns[i], values[i], i};
    qsort(entries, (size_t)length, sizeof *entries, compare_entries);
    for (int64_t i = 0; i < length; i++) {
        columns[i] = entries[i].column;
        values[i] = entries[i].value;
    }
    free(entries);
}

/* By insertion, which costs nothing for a row that is in order. */
static void sort_row(int32_t *columns, float *values, int64_t length) {
    enum { SHORT_ROW = 128 };
    for (int64_t i = 1; i < length; i++) {
        int32_t column = columns[i];
        float value = values[i];
        if (column < columns[i - 1] && length > SHORT_ROW) {
            sort_long_row(columns, values, length);
            return;
        }
        int64_t at = i;
        for (; at > 0 && columns[at - 1] > column; at--) {
            columns[at] = columns[at - 1];
            values[at] = values[at - 1];
        }
        columns[at] = column;
        values[at] = value;
    }
}

void sparse_rows_end_row(SparseRows *rows) {
    sparse_rows_reserve(rows, 1, rows->unfinished);
    int64_t start = rows->offsets[rows->count], kept = 0;
    int32_t *columns = rows->columns + start;
    float *values = rows->values + start;
    sort_row(columns, values, rows->unfinished);
    for (int64_t i = 0; i < rows->unfinished; i++) {
        if (kept > 0 && columns[kept - 1] == columns[i]) {
            values[kept - 1] += values[i];
        } else {
            columns[kept] = columns[i];
            values[kept++] = values[i];
        }
    }
    rows->offsets[++rows->count] = start + kept;
    rows->unfinished = 0;
}

void sparse_rows_drop_zeros(SparseRows *rows) {
    for (int64_t row = 0, at = 0, kept = 0; row < rows->count; row++) {
        for (; at < rows->offsets[row + 1]; at++) {
            float value = rows->values[at];
            rows->columns[kept] = rows->columns[at];
            rows->values[kept] = value;
            kept += value != 0;
        }
        rows->offsets[row + 1] = kept;
    }
}

float sparse_rows_at(const SparseRows *rows, int64_t row, int64_t column) {
    for (int64_t at = rows->offsets[row]; at < rows->offsets[row + 1]; at++)
        if (rows->columns[at] == column)
            return rows->values[at];
    return 0;
}

void sparse_rows_expand(const SparseRows *rows, int64_t first, int64_t count, int64_t width,
                        float *dense) {
    memset(dense, 0, (size_t)(count * width) * sizeof *dense);
    for (int64_t i = 0; i < count; i++)
        for (int64_t at = rows->offsets[first + i]; at < rows->offsets[first + i + 1]; at++)
            dense[i * width + rows->columns[at]] = rows->values[at];
}

void sparse_rows_free(SparseRows *rows) {
    free(rows->offsets);
    free(rows->columns);
    free(rows->values);
    *rows = (SparseRows){0};
}
